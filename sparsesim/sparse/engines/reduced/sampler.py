"""What the reduced samplers share: null and signal coordinates drawn apart, then joined."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from sparsesim.noise import Array, Noise, generator
from sparsesim.runner.contracts import Failure
from sparsesim.sparse.engines.reduced.occupancy import Occupancy
from sparsesim.sparse.model import Model
from sparsesim.sparse.rules.rule import RuleInCell
from sparsesim.sparse.summaries import Summaries, Summary
from sparsesim.twoclass.scores import Scores

Constants = Mapping[type[Summary], Any]
"""The types of summary that some rules need, each with its constant."""

_STRATUM = 0.005  # in log σ̂


class Population(NamedTuple):
    """n coordinates, on average, with SY = a·√m + W and Z = `z_mean` + ξ."""

    noise: Noise
    m: float
    n: float
    a: float
    z_mean: float
    on_support: bool

    @property
    def sy_mean(self) -> float:
        return self.a * math.sqrt(self.m)

    @property
    def linear_mean(self) -> float:
        """The mean of Z − SY/(2√m)."""
        return self.z_mean - self.a / 2


class Draw(Protocol):
    """A batch of replicates of one population, up to where σ̂ is needed."""

    @property
    def squares(self) -> Array:
        """Σ(Z² − 1 − `z_mean`²). Only read where σ is unknown."""

    def finish(self, drift: Array | None) -> list[Summary]:
        """The summaries, once the levels have been multiplied by 1 + `drift`."""


@dataclass(frozen=True)
class Reduced:
    """A way to draw some summaries from their own law. Its fields are all that shapes the draws."""

    name = "reduced"
    draws: ClassVar[frozenset[type[Summary]]]
    """The types of summary that it can draw."""
    model: Model

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self | None:
        """The engine that draws these of its summaries, or None if it cannot in this model."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        settings = " ".join(f"{k}={v}" for k, v in vars(self).items() if k != "model")
        return f"sparse {type(self).__name__} {settings} {self.model.key}"

    @property
    def seconds(self) -> float:
        """Core-seconds a replicate."""
        raise NotImplementedError

    @property
    def accurate_from(self) -> float:
        """The d from which its approximate steps err by under 0.002 in risk; 0 if it has none."""
        raise NotImplementedError

    def summaries(self, rng: np.random.Generator, size: int) -> Sequence[Summaries]:
        """Those of `size` replicates, under H0 and under H1, in units of σ or σ̂."""
        raise NotImplementedError

    def run(
        self, seeds: np.random.SeedSequence, size: int, rules: Sequence[RuleInCell]
    ) -> list[Scores | Failure]:
        null, alternative = self.summaries(generator(seeds), size)
        return [rule.scores(null, alternative, seeds) for rule in rules]


@dataclass(frozen=True)
class ByPopulation(Reduced):
    """Draws the null and the signal coordinates apart, and adds their summaries."""

    b: float | None = field(default=None, kw_only=True)
    """If given, what ψ^pre and `linear` read is drawn too, screening at √(b·log d)."""

    @property
    def exact(self) -> bool:
        """False if a step's error falls only as d grows."""
        return self.model.sigma_known and (self.model.noise.is_normal or self.b is None)

    @property
    def accurate_from(self) -> float:
        """benchmarks/approximation.py measures the errors."""
        kurtosis = abs(self.model.noise.excess_kurtosis)
        return 0.0 if self.exact else 2e4 * (1 + kurtosis) if kurtosis else 5e3

    @property
    def width(self) -> int:
        """About how many numbers a replicate holds at once."""
        return 16

    def draw(
        self, rng: np.random.Generator, population: Population, extra: Array, scale: float
    ) -> Draw:
        """Replicates with n + `extra` coordinates, binned at `scale` times the levels."""
        raise NotImplementedError

    def summaries(self, rng: np.random.Generator, size: int) -> list[Summaries]:
        batch = max(1, (1 << 18) // self.width)
        batches = [self._both(rng, min(batch, size - done)) for done in range(0, size, batch)]
        return [Summaries.concatenate(one) for one in zip(*batches, strict=True)]

    def _populations(self, z_mean: float) -> tuple[Population, Population]:
        model = self.model
        null = Population(
            noise=model.noise, m=model.m, n=model.d - model.k, a=0.0, z_mean=0.0, on_support=False
        )
        return null, null._replace(n=model.k, a=model.a, z_mean=z_mean, on_support=True)

    def _extra(self, rng: np.random.Generator, size: int) -> Array:
        """The size of the support, less its mean."""
        d, k = self.model.d, self.model.k
        if not self.model.bernoulli:
            return np.zeros(size)
        extra: Array = Occupancy(d, np.array([k, d - k]) / d).deviations(rng, np.zeros(size))[0]
        return extra if k > 1e12 else np.rint(k + extra) - k

    def _both(self, rng: np.random.Generator, size: int) -> list[Summaries]:
        """Under H0 and H1. With σ known they share the null coordinates."""
        if not self.model.sigma_known:
            return [self._estimated(rng, size, z_mean) for z_mean in (0.0, self.model.a)]
        extra = self._extra(rng, size)
        null, quiet = self._populations(0.0)
        shared = self.draw(rng, null, -extra, 1.0).finish(None) if null.n else []
        return [
            Summaries([*shared, *self.draw(rng, signal, extra, 1.0).finish(None)])
            for signal in (quiet, quiet._replace(z_mean=self.model.a))
        ]

    def _estimated(self, rng: np.random.Generator, size: int, z_mean: float) -> Summaries:
        """One hypothesis with σ unknown.

        The signal inflates σ̂, by as much as the support is large. Replicates are grouped by that,
        binned at the levels that their group expects, and then moved to their own.
        """
        d, k = self.model.d, self.model.k
        null, signal = self._populations(z_mean)
        extra = self._extra(rng, size)
        expected = 1 + z_mean**2 * (k / d)
        actual = 1 + z_mean**2 * (np.rint(k + extra) / d)
        strata = np.rint(np.log(actual / expected) / (2 * _STRATUM))
        batches = []
        for stratum in np.unique(strata):
            chosen = strata == stratum
            variance = expected * math.exp(2 * _STRATUM * stratum)
            scale = math.sqrt(variance)
            gap = actual[chosen] - variance if stratum else z_mean**2 * (extra[chosen] / d)
            sizes = ((null, -extra[chosen]), (signal, extra[chosen]))
            draws = [self.draw(rng, one, more, scale) for one, more in sizes if one.n]
            squares = sum(draw.squares for draw in draws) / d
            surplus = (gap + squares) / variance
            drift = np.expm1(np.log1p(np.maximum(surplus, 1e-15 - 1)) / 2)
            whole = Summaries(summary for draw in draws for summary in draw.finish(drift))
            batches.append(whole.rescaled(scale * (1 + drift)))
        return Summaries.concatenate(batches)
