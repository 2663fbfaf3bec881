"""The built-in weight rules, a file each."""

from sparsesim.weights.rules.base import WeightRule
from sparsesim.weights.rules.diagonal import Diagonal
from sparsesim.weights.rules.empirical_bayes import EmpiricalBayes
from sparsesim.weights.rules.fdr import FalseDiscoveryRate
from sparsesim.weights.rules.hct import HigherCriticism
from sparsesim.weights.rules.soft import Soft
from sparsesim.weights.rules.top_k import TopK

__all__ = [
    "RULES",
    "Diagonal",
    "EmpiricalBayes",
    "FalseDiscoveryRate",
    "HigherCriticism",
    "Soft",
    "TopK",
]

RULES: dict[str, type[WeightRule]] = {
    rule.name: rule
    for rule in (HigherCriticism, FalseDiscoveryRate, TopK, Soft, Diagonal, EmpiricalBayes)
}
