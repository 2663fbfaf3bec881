"""Sparse classification boundaries (Ingster, Pouet, Tsybakov)."""

from sparsesim.sparse.arrays import classify
from sparsesim.sparse.rules.rule import Verdict
from sparsesim.sparse.theory import phi

__all__ = ["Verdict", "classify", "phi"]
