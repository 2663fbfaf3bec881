"""The sampler for `oracle`, `linear` and `centroid`: sums over whole populations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesim.noise import Array, Noise, centred_gamma
from sparsesim.sparse.engines.reduced.sampler import ByPopulation, Constants, Population
from sparsesim.sparse.model import Model
from sparsesim.sparse.summaries import CentroidSum, LinearSum, Summary, SupportSum


def centred_squares(
    rng: np.random.Generator, noise: Noise, m: float, n: Array, total: Array, *normals: Array
) -> Array:
    """Σ(W² − 1) over n sums of m noises, given ΣW and W's components in further directions.

    For Gaussian noise this is Cochran's theorem. Otherwise the mean, the variance and the
    covariance with ΣW are exact.
    """
    skewness = noise.skewness / math.sqrt(m)
    variance = 2 + noise.excess_kurtosis / m - skewness**2
    if not variance:  # one sign
        return np.zeros_like(total)
    components: Sequence[Array] = (total / np.sqrt(np.maximum(n, 1.0)), *normals)
    known = sum((n > j) * (one**2 - 1) for j, one in enumerate(components))
    rest = centred_gamma(rng, np.maximum(n - len(components), 0.0) / variance, len(n))
    squares: Array = skewness * total + variance * (known / 2 + rest)
    return squares


@dataclass(frozen=True)
class Sums(ByPopulation):
    """`quadratic` adds the sums that `centroid` needs."""

    draws = frozenset({SupportSum, LinearSum, CentroidSum})
    quadratic: bool

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self:
        return cls(model, quadratic=CentroidSum in constants)

    @property
    def seconds(self) -> float:
        return 6 * self.model.noise.total_seconds + (4e-7 if self.quadratic else 1e-7)

    @property
    def exact(self) -> bool:
        linear = self.model.sigma_known and not self.quadratic
        return linear or self.model.noise.is_normal

    def draw(
        self, rng: np.random.Generator, population: Population, extra: Array, scale: float
    ) -> "_SumsDraw":
        noise, m, _, a, z_mean, on_support = population
        n = np.rint(population.n + extra)
        terms = min(m, 1e300 / max(population.n, 1.0))  # so many are as normal as any more
        xi = noise.total(rng, n, len(n))
        w = noise.total(rng, n * terms, len(n)) / math.sqrt(terms)
        signal = xi + n * population.linear_mean
        summaries: list[Summary] = [LinearSum(signal - w / (2 * math.sqrt(m)))]
        if on_support:
            summaries.append(SupportSum(signal))
        across = [rng.standard_normal(len(n))] if self.quadratic else []
        squares = np.zeros(len(n))
        if not self.model.sigma_known:
            squares = centred_squares(rng, noise, 1.0, n, xi, *across) + 2 * z_mean * xi
        if self.quadratic:
            w_squares = centred_squares(rng, noise, m, n, w)
            w_mean = w / np.maximum(n, 1.0)
            spread = np.sqrt(np.maximum(n + w_squares - w * w_mean, 0.0))
            products = xi * w_mean + spread * across[0] + (z_mean - a) * w
            variances = 0.0 if self.model.sigma_known else squares + n * z_mean**2
            centroid = a * signal + products / math.sqrt(m) + (variances - w_squares) / (2 * m)
            summaries.append(CentroidSum(centroid))
        return _SumsDraw(summaries, squares)


@dataclass
class _SumsDraw:
    summaries: list[Summary]
    squares: Array

    def finish(self, drift: Array | None) -> list[Summary]:
        return self.summaries
