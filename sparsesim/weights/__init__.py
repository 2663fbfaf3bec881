"""Weight rules: each gives a feature a weight from the training z-scores. They know no study."""

from sparsesim.weights.rules import RULES
from sparsesim.weights.rules.base import WeightRule
from sparsesim.weights.scores import ZScores

__all__ = ["RULES", "WeightRule", "ZScores"]
