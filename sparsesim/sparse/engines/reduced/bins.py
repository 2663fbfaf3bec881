"""The sampler for the rules that select on SY and sum Z, which is independent of it.

Counts of SY between the levels are multinomial, and given them the sum of Z in a bin is a sum of
so many noises.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.special import ndtr

from sparsesim.noise import Array, tail_of
from sparsesim.sparse.engines.reduced.drift import Sweep
from sparsesim.sparse.engines.reduced.occupancy import Occupancy, skewed
from sparsesim.sparse.engines.reduced.sampler import ByPopulation, Constants, Population
from sparsesim.sparse.engines.reduced.sums import centred_squares
from sparsesim.sparse.model import Model, level_grid, top_level
from sparsesim.sparse.summaries import LinearSum, Screening, SelectedSums, Summary
from sparsesim.sparse.summaries.coordinates import above_levels

_ONE_BY_ONE = 32  # up to this many screened coordinates are drawn singly


@dataclass(frozen=True)
class Bins(ByPopulation):
    """Counts of SY and sums of Z above each of so many levels."""

    draws = frozenset({SelectedSums, Screening, LinearSum})
    levels: int

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self:
        b = constants.get(Screening, 2.0 if LinearSum in constants else None)
        return cls(model, levels=constants.get(SelectedSums, 1), b=b)

    @property
    def width(self) -> int:
        return 4 * (self.levels + 3)

    @property
    def seconds(self) -> float:
        per_bin = 3 * self.model.noise.total_seconds + (1.5e-7 if self.model.sigma_known else 6e-7)
        return (self.levels + 1) * per_bin + (0.0 if self.b is None else 1.5e-6)

    def draw(
        self, rng: np.random.Generator, population: Population, extra: Array, scale: float
    ) -> "_BinsDraw":
        d = self.model.d
        screening = [] if self.b is None else [top_level(d, self.b), 3 * top_level(d, self.b)]
        cuts = scale * np.append(level_grid(d, self.levels), screening)
        return _BinsDraw(rng, population, extra, cuts, self.levels)


@lru_cache(maxsize=256)
def _law(population: Population, cuts: tuple[float, ...]) -> tuple[Array, Occupancy]:
    """The score at each bin's lower edge, and the law of the counts."""
    tail = tail_of(population.noise, population.m)
    scores = np.append(-np.inf, tail.exceedance(np.array(cuts), population.sy_mean).score)
    chances = np.maximum(-np.diff(ndtr(-scores), append=0.0), 0.0)
    return scores, Occupancy(population.n, chances)


class _BinsDraw:
    def __init__(
        self,
        rng: np.random.Generator,
        population: Population,
        extra: Array,
        cuts: Array,
        levels: int,
    ) -> None:
        self.rng, self.population, self.cuts, self.levels = rng, population, cuts, levels
        self.tail = tail_of(population.noise, population.m)
        self.n = np.rint(population.n + extra)
        self.scores, self.law = _law(population._replace(z_mean=0.0), tuple(cuts))
        self.deviations = self.law.deviations(rng, extra)
        self.counts = np.rint(self.law.means[:, None] + self.deviations)
        self.noises = population.noise.total(rng, self.counts, self.counts.shape)

    @cached_property
    def squares(self) -> Array:
        noise, z_mean = self.population.noise, self.population.z_mean
        total: Array = self.noises.sum(axis=0)
        return centred_squares(self.rng, noise, 1.0, self.n, total) + 2 * z_mean * total

    def finish(self, drift: Array | None) -> list[Summary]:
        counts, noises = above_levels(self.counts), above_levels(self.noises)
        mean, cuts = self.population.sy_mean, self.cuts[:, None]
        if drift is not None:
            sweep = Sweep(self.tail, self.cuts, mean, drift)
            gained, carried = sweep.sums(self.rng, self.counts, self.noises)
            counts, cuts = np.rint(counts + gained), cuts * (1 + drift)
            noises = np.where(counts > 0, noises + carried, 0.0)
        sums = noises + self.population.z_mean * counts
        summaries: list[Summary] = [
            SelectedSums(count=counts[: self.levels], z_sum=sums[: self.levels])
        ]
        if len(self.cuts) > self.levels:
            shrink = 1 / (2 * math.sqrt(self.population.m))
            screened = self._screened_w(counts[-2], cuts[-2] - mean)
            mean = self.population.linear_mean
            summaries += [
                Screening(
                    total=noises[-2] + mean * counts[-2] - shrink * screened, strong=counts[-1]
                ),
                LinearSum(self.noises.sum(axis=0) + mean * self.n - shrink * self._all_w()),
            ]
        return summaries

    def _screened_w(self, count: Array, edge: Array) -> Array:
        """The sum of `count` values of W, each above `edge`."""
        score = self.tail.score(edge)
        first, second, third = (self.tail.moment(power, score) for power in (1, 2, 3))
        variance, third = second - first**2, third - 3 * first * second + 2 * first**3
        many = count * first + skewed(self.rng, count * variance, count * third)
        few = count <= _ONE_BY_ONE
        owners = np.repeat(np.arange(len(count)), np.where(few, count, 0).astype(np.intp))
        chances = np.broadcast_to(ndtr(-score), count.shape)[owners]
        values = self.tail.beyond(chances * self.rng.random(len(owners)))
        return np.where(few, np.bincount(owners, values, len(count)), many)

    def _all_w(self) -> Array:
        """ΣW: its regression on the counts, and a normal for the spread within the bins."""
        chances = np.where(self.law.chances > 0, self.law.chances, np.inf)
        first, second = (
            -np.diff(ndtr(-self.scores) * self.tail.moment(power, self.scores), append=0.0)
            / chances
            for power in (1, 2)
        )
        variance = np.maximum((second - first**2) @ self.counts, 0.0)
        total: Array = first @ self.deviations
        return total + np.sqrt(variance) * self.rng.standard_normal(len(total))
