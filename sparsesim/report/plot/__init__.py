"""From a result table to the picture that suits it."""

from sparsesim.report.plot import backend  # noqa: F401 (it must be the first to import matplotlib)
from sparsesim.report.plot.figure import draw, plot

__all__ = ["draw", "plot"]
