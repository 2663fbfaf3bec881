"""Donoho and Jin (2008), "Higher criticism thresholding", PNAS 105."""

import numpy as np

from sparsesim.noise import Array
from sparsesim.weights.rules.base import WeightRule, at, leading
from sparsesim.weights.scores import ZScores


class HigherCriticism(WeightRule):
    """Higher criticism thresholding: keeps the features whose p-values are most in excess."""

    name = "hct"

    def weights(self, scores: ZScores) -> Array:
        """1 for the first i, where i ≤ d/10 maximises (i/d − p₍ᵢ₎)/√((i/d)(1 − i/d))."""
        most = max(1.0, scores.d // 10)
        last = np.argmax(scores.rank >= most, axis=-1, keepdims=True)
        width = int(last.max()) + 1
        rank, excess = scores.rank[..., :width], scores.excess[..., :width].copy()
        # Where d/10 falls within a group, the excess there is interpolated. Within a tie, p is one.
        before = np.maximum(last - 1, 0)
        beyond = at(rank, last) - most
        spread = at(scores.edge, last) < at(scores.evidence, last)
        gained = at(excess, last) - at(excess, before)
        per_feature = np.where(spread, gained / np.maximum(at(scores.count, last), 1.0), 1.0)
        np.put_along_axis(excess, last, at(excess, last) - beyond * per_feature, axis=-1)

        i = np.clip(rank, 1.0, most)
        criticism = excess / np.sqrt(i * (1 - i / max(scores.d, 2.0)))
        criticism[(np.arange(width) > last) | (rank == 0)] = -np.inf
        best = np.argmax(criticism, axis=-1, keepdims=True)
        edge = at(scores.edge, best)
        tied = scores.edge >= edge - 1e-9 * np.abs(edge)  # rounding must not split a tie
        number = at(scores.running_count, np.count_nonzero(tied, axis=-1, keepdims=True) - 1)
        return leading(scores, np.where(spread & (best == last), most, number))
