"""What the mixture rule reads, in the form that the engines hand over."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesim.noise import Array
from sparsesim.sparse.mixture.forms import default_score
from sparsesim.sparse.mixture.score import Score
from sparsesim.sparse.summaries import Coordinates, Summary

_BATCH = 256  # replicates whose histograms are held at once


@dataclass(frozen=True)
class MixtureSums(Summary):
    """A_g and D_g of `score.py`, each components × replicates, for data already divided by σ̂."""

    training: Array
    test: Array

    @classmethod
    def of(cls, data: Coordinates, constant: None) -> Self:
        score, sy, z = default_score(data.model.d, data.model.m), data.sy, data.z
        if data.sigma is not None:
            sy, z = sy / data.sigma[:, None], z / data.sigma[:, None]
        batches = (slice(at, at + _BATCH) for at in range(0, len(z), _BATCH))
        histograms = (score.histogram(sy[batch], z[batch]) for batch in batches)
        return cls.concatenate([cls(*score.sums(histogram)) for histogram in histograms])

    @classmethod
    def averaged(cls, log_ratio: Array) -> Self:
        """Of all the coordinates, with one row for the whole mixture, which saves memory."""
        return cls(training=np.zeros((1, len(log_ratio))), test=log_ratio[None])

    def rescaled(self, sigma: Array) -> Self:
        return self

    def log_ratio(self, score: Score) -> Array:
        """log L, shape (replicates,)."""
        return self.test[0] if len(self.test) == 1 else score.log_ratio(self.training, self.test)
