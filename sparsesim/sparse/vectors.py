"""The direct engine for classifiers that hold whole vectors: `hct` and users' own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from sparsesim.noise import Array, generator
from sparsesim.runner.contracts import Failure, Tally
from sparsesim.sparse.direct import Direct, support_sizes
from sparsesim.sparse.model import Model
from sparsesim.sparse.scorers import Scorer


class ClassifierError(Exception):
    """A classifier gave no score for a replicate."""


class VectorRule(Protocol):
    def score(self, train: Array, z: Array, sigma_known: bool, rng: np.random.Generator) -> float:
        """For one replicate in units of σ. It leaves the arrays as they are."""


class HigherCriticism(NamedTuple):
    """Donoho and Jin's rule: S(c)/√n_Y(c), at the c that higher criticism picks from SY."""

    m: float

    def score(self, train: Array, z: Array, sigma_known: bool, rng: np.random.Generator) -> float:
        sigma = 1.0 if sigma_known else math.sqrt(max(float(z @ z) / len(z), 1e-15))
        return self.statistic(train, z, sigma)

    def statistic(self, train: Array, z: Array, sigma: float) -> float:
        """`train` is the training sample's mean."""
        d = len(z)
        most = max(1, d // 10)
        largest = np.sort(np.partition(train, d - most)[d - most :])[::-1]
        share = np.arange(1, most + 1) / d
        p_values = ndtr(-largest * (math.sqrt(self.m) / sigma))
        chosen = z[train >= largest[np.argmax((share - p_values) / np.sqrt(share * (1 - share)))]]
        return float(chosen.sum()) / (sigma * math.sqrt(len(chosen)))


@dataclass(frozen=True)
class Vectors:
    """Draws Z and the training sample: all m `rows`, or only their mean."""

    model: Model
    rows: bool
    least_seconds: float
    """Allowed for the classifier itself. It keeps blocks short, so that a kill loses little."""

    @property
    def key(self) -> str:
        return f"sparse Vectors rows={self.rows} {self.least_seconds} {self.model.key}"

    @property
    def seconds(self) -> float:
        d, m = self.model[:2]
        rows = d * m * (self.model.noise.draw_seconds + 4e-9) if self.rows else 0.0
        return self.least_seconds + 2 * Direct(self.model).seconds + rows

    @property
    def memory(self) -> float:
        """Bytes for one replicate, with the copies that a classifier is handed."""
        return 8 * self.model.d * (8 + (3 * self.model.m if self.rows else 0))

    def simulate(
        self, seeds: np.random.SeedSequence, size: int, scorers: Sequence[Scorer[VectorRule]]
    ) -> list[Tally | Failure]:
        rng, model = generator(seeds), self.model
        own_seeds = np.random.SeedSequence(rng.integers(1 << 63, size=2).tolist())
        streams = [generator(own_seeds) for _ in scorers]
        scores = np.empty((len(scorers), 2, size))
        failures: dict[int, Failure] = {}
        for replicate, k in enumerate(support_sizes(rng, model, size)):
            train, *both = self._replicate(rng, int(k))
            for index, (scorer, stream) in enumerate(zip(scorers, streams, strict=True)):
                if index not in failures:
                    try:
                        scores[index, :, replicate] = [
                            scorer.rule.score(train, z, model.sigma_known, stream) for z in both
                        ]
                    except ClassifierError as error:
                        failures[index] = Failure(str(error))
            if len(failures) == len(scorers):
                break
        return [failures.get(i) or one.tally(*scores[i]) for i, one in enumerate(scorers)]

    def _replicate(self, rng: np.random.Generator, k: int) -> tuple[Array, Array, Array]:
        """The training data, and Z under H0 and H1, on a support placed at random."""
        d, m, noise = int(self.model.d), self.model.m, self.model.noise
        u = np.zeros(d)
        u[rng.choice(d, k, replace=False)] = self.model.a
        train = noise.draw(rng, (int(m), d)) if self.rows else noise.total(rng, m, d) / m
        train += u
        z = noise.draw(rng, d)
        return train, z, z + u
