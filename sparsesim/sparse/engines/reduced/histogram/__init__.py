"""The reduced engine for weight rules: the extremes of SY one by one, and the rest in bins."""

from sparsesim.sparse.engines.reduced.histogram.engine import Histogram

__all__ = ["Histogram"]
