"""The reduced engine of the `mixture` rule. Its sampler is in `sparse/mixture/`."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesim.noise import Array
from sparsesim.sparse.engines.reduced.occupancy import Occupancy
from sparsesim.sparse.engines.reduced.sampler import Constants, Reduced
from sparsesim.sparse.mixture.forms import default_score
from sparsesim.sparse.mixture.sampler import draw_scores
from sparsesim.sparse.mixture.score import Score
from sparsesim.sparse.mixture.summary import MixtureSums
from sparsesim.sparse.model import Model
from sparsesim.sparse.summaries import Summaries


@dataclass(frozen=True)
class ExtremesAndBulk(Reduced):
    """Draws the most extreme coordinates one by one, and the sums over the rest as normal."""

    draws = frozenset({MixtureSums})

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self | None:
        return cls(model) if model.noise.is_normal else None

    @property
    def seconds(self) -> float:
        known = 2e-5 + 1.6e-7 * math.log(self.model.d) + 1e-6 * math.log1p(self.model.m / 1e7)
        return known if self.model.sigma_known else 2.5 * known

    @property
    def accurate_from(self) -> float:
        return 0.0

    def summaries(self, rng: np.random.Generator, size: int) -> list[Summaries]:
        both = self.log_ratios(default_score(self.model.d, self.model.m), rng, size)
        return [Summaries([MixtureSums(log_ratio)]) for log_ratio in both]

    def log_ratios(self, score: Score, rng: np.random.Generator, size: int) -> Array:
        """For any prior's score, under H0 and H1: 2 × `size`."""
        d, k, surplus = self.model.d, self.model.k, np.zeros(size)
        if self.model.bernoulli:
            surplus = Occupancy(d, np.array([k, d - k]) / d).deviations(rng, surplus)[0]
        return draw_scores(score, self.model, rng, surplus)
