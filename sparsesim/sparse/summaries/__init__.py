"""What the rules read in place of the coordinates. Every engine produces these same types."""

from sparsesim.sparse.summaries.coordinates import Coordinates
from sparsesim.sparse.summaries.levels import LevelCounts, SelectedSums
from sparsesim.sparse.summaries.likelihood import LogLikelihoodRatio
from sparsesim.sparse.summaries.maxima import Maxima
from sparsesim.sparse.summaries.summary import Need, Summaries, Summary
from sparsesim.sparse.summaries.sums import CentroidSum, LinearSum, Screening, SupportSum

__all__ = [
    "CentroidSum",
    "Coordinates",
    "LevelCounts",
    "LinearSum",
    "LogLikelihoodRatio",
    "Maxima",
    "Need",
    "Screening",
    "SelectedSums",
    "Summaries",
    "Summary",
    "SupportSum",
]
