"""The engine for the rules that read SY and SZ together: `count_ratio`, `max_ratio`, `adaptive`.

The levels along SY, SZ and Z cut the (SY, Z) plane into cells (cells.py), whose counts are
multinomial (law.py). Summing them along each variable gives its counts at the levels (axis.py). The
few coordinates that can hold a maximum are drawn one by one (extremes.py).
"""

from sparsesim.sparse.engines.reduced.plane.engine import Plane

__all__ = ["Plane"]
