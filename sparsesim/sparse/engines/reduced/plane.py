"""The sampler for the rules that read SY and SZ together: `count_ratio`, `max_ratio`, `adaptive`.

Counts in the cells of the (SY, Z) plane are multinomial. The few coordinates that can hold a
maximum are drawn one by one, and sums over the others follow from the counts.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sparsesim.noise import Array, Gaussian, Noise, tail_of
from sparsesim.sparse.engines.reduced.drift import Sweep
from sparsesim.sparse.engines.reduced.margins import Axis, PlaneLaw, plane_law
from sparsesim.sparse.engines.reduced.occupancy import skewed
from sparsesim.sparse.engines.reduced.quadrature import Cuts, Extremes, sz_mean, terms
from sparsesim.sparse.engines.reduced.sampler import ByPopulation, Constants, Population
from sparsesim.sparse.model import Model, level_grid, pooling_gain, top_level
from sparsesim.sparse.summaries import LevelCounts, LinearSum, Maxima, Screening, Summary
from sparsesim.sparse.summaries.coordinates import above_levels
from sparsesim.sparse.summaries.maxima import NO_MAXIMUM

_EXTREMES = 10.0
"""How many coordinates are expected past each bound; a maximum misses it with chance e⁻¹⁰."""
_WHOLE = 1e9  # counts below this are rounded to whole numbers


@dataclass(frozen=True)
class Plane(ByPopulation):
    """Counts at the levels and, if asked, the maxima."""

    draws = frozenset({LevelCounts, Maxima, Screening, LinearSum})
    levels: int
    maxima: bool

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self:
        b = constants.get(Screening, 2.0 if LinearSum in constants else None)
        maxima = Maxima in constants or b is not None
        return cls(model, levels=constants.get(LevelCounts, 0), maxima=maxima, b=b)

    @property
    def accurate_from(self) -> float:
        return max(super().accurate_from, 2e4 if self.levels and not self.exact else 0.0)

    @property
    def width(self) -> int:
        return 6 * self.levels + 40

    @property
    def seconds(self) -> float:
        cells = 3e-8 * self.levels**2 + 1e-6 * self.maxima + (0.0 if self.b is None else 2e-6)
        return cells if self.model.sigma_known else 3 * cells + 2e-6 * self.levels

    def draw(
        self, rng: np.random.Generator, population: Population, extra: Array, scale: float
    ) -> "_PlaneDraw":
        d, known = self.model.d, self.model.sigma_known
        levels = tuple(scale * level_grid(d, self.levels))
        screening = () if self.b is None else (scale * top_level(d, self.b),)
        cuts = Cuts(levels + screening, levels, () if known else levels)
        extremes = self._extremes(population) if self.maxima else None
        return _PlaneDraw(rng, plane_law(population, cuts, extremes, not known), extra)

    def _extremes(self, population: Population) -> Extremes:
        noise, m, n = population[:3]
        w, chance = _bound(noise, m, n), min(1.0, _EXTREMES / n)
        least = top_level(self.model.d) - population.sy_mean  # no rule reads max SY below c_N
        if self.model.sigma_known and least > max(w, 0.0):
            w, chance = least, float(tail_of(noise, m).chance(np.array([least]))[0])
        own, nulls = _bound(noise, m + 1, n), _bound(noise, m + 1, self.model.d - self.model.k)
        return Extremes(w, chance, max(own, nulls - sz_mean(population)), own)


def _bound(noise: Noise, m: float, n: float) -> float:
    """The point that the largest of n values of W all but surely reaches."""
    if n <= _EXTREMES:
        return NO_MAXIMUM
    return float(tail_of(noise, m).beyond(np.array([_EXTREMES / n]))[0])


class _PlaneDraw:
    def __init__(self, rng: np.random.Generator, law: PlaneLaw, extra: Array) -> None:
        self.rng, self.law, self.population, self.size = rng, law, law.population, len(extra)
        self.n = np.rint(law.population.n + extra)
        self.drawn = law.deviations(rng, extra)
        singles = self._total("singles").round().astype(np.intp)
        self.owners = np.repeat(np.arange(self.size), singles)
        slots = rng.integers(max(law.slots.shape[1], 1), size=len(self.owners), dtype=np.uint16)
        self.xi, chances = law.slots.take(slots, axis=1)
        tail = tail_of(law.population.noise, law.population.m)
        self.w = tail.beyond(chances * rng.random(len(chances)))
        self.squares = np.zeros(0)
        if "q" in self.drawn:
            self.unscreened, self.screened, self.squares = self._sums()

    def _total(self, name: str) -> Array:
        total: Array = self.law.means[name][0] + self.drawn[name][0]
        return total

    def _sums(self) -> tuple[Array, Array, Array]:
        """Σt below and above the screening level, and Σ(Z² − 1 − `z_mean`²), less their means."""
        t, q = terms(self.population, self.w, self.xi)
        screened = self.w > self.law.screening - self.population.sy_mean

        def between_cells(name: str, singles: Array) -> Array:
            drawn: Array = self.drawn[name][0] + np.bincount(self.owners, singles, self.size)
            drawn -= self.law.of_extremes[name][0]
            return drawn

        variances = self._total("tt_below"), self._total("tt_above")
        below = skewed(self.rng, variances[0], self._total("ttt_below"))
        beyond = skewed(self.rng, variances[1], self._total("ttt_above"))
        covariance = self._total("tq")
        slope = covariance / np.maximum(sum(variances), 1e-9)
        spread = np.sqrt(np.maximum(self._total("qq") - slope * covariance, 0.0))
        squares = slope * (below + beyond) + spread * self.rng.standard_normal(self.size)
        return (
            below + between_cells("t_below", t * ~screened),
            beyond + between_cells("t_above", t * screened),
            (squares + between_cells("q", q)) * (1 + self.population.z_mean),
        )

    def finish(self, drift: Array | None) -> list[Summary]:
        law = self.law
        summaries: list[Summary] = []
        if law.extremes is not None:
            summaries.append(maxima := self._maxima(law.extremes))
            if "screen" in law.axes:
                level = law.screening * (1.0 if drift is None else 1 + drift)
                strong = (maxima.max_sy > 3 * level).astype(float)
                mean = self.population.linear_mean * self.n
                summaries += [
                    LinearSum(self.unscreened + self.screened + mean),
                    Screening(total=self._screened(law.axes["screen"], drift), strong=strong),
                ]
        if "sy" in law.axes:
            summaries.append(self._counts(drift))
        return summaries

    def _maxima(self, extremes: Extremes) -> Maxima:
        population = self.population
        top = np.full(self.size, extremes.w)
        np.maximum.at(top, self.owners, self.w)
        lead = np.full(self.size, NO_MAXIMUM)
        if extremes.least_pooled > NO_MAXIMUM:
            means = np.array([population.sy_mean, population.z_mean])
            lead = (extremes.least_pooled - top) + pooling_gain(population.m, *means)
        rises = pooling_gain(population.m, self.w + population.sy_mean, self.xi + population.z_mean)
        np.maximum.at(lead, self.owners, (self.w - top[self.owners]) + rises)
        return Maxima(max_sy=top + population.sy_mean, gap=lead)

    def _single_bins(self, axis: Axis) -> NDArray[np.intp]:
        values: Array = axis.of_w * self.w + axis.of_xi * self.xi
        return np.searchsorted(axis.levels - axis.mean, values)

    def _histogram(self, bins: NDArray[np.intp], owners: NDArray[np.intp], count: int) -> Array:
        counts = np.bincount(bins * self.size + owners, minlength=count * self.size)
        return counts.reshape(count, self.size).astype(float)

    def _deviations(self, name: str) -> Array:
        """The counts above an axis's levels, less their means."""
        bins = self.drawn[name]
        if self.law.extremes is not None:
            singles = self._histogram(
                self._single_bins(self.law.axes[name]), self.owners, len(bins)
            )
            bins = bins + (singles - self.law.of_extremes[name])
        return above_levels(bins)

    def _whole(self, axis: Axis, deviations: Array) -> Array:
        """The counts above the levels. Large ones have lost their fluctuation."""
        counts: Array = np.rint(self.population.n * axis.exceedance.chance[:, None] + deviations)
        return counts

    def _bins(self, axis: Axis, deviations: Array) -> Array:
        return -np.diff(self._whole(axis, deviations), axis=0, prepend=self.n[None], append=0.0)

    def _screened(self, axis: Axis, drift: Array | None) -> Array:
        population, deviations = self.population, self._deviations("screen")
        shrink = 1 / (2 * math.sqrt(population.m))
        each = population.linear_mean - shrink * axis.tail.moment(1, axis.exceedance.score)
        expected = population.n * axis.exceedance.chance * each
        total: Array = expected + (self.screened + population.linear_mean * deviations[0])
        if drift is not None:
            sweep = Sweep(axis.tail, axis.levels, axis.mean, drift)
            gained = sweep.counts(self.rng, self._bins(axis, deviations))[0]
            total += gained * (population.z_mean - shrink * axis.levels)
        return total

    def _counts(self, drift: Array | None) -> LevelCounts:
        """n_Y(c) and n_SZ(c), less this population's part of e(c), or less its n_Z(c)."""
        axes = {name: axis for name, axis in self.law.axes.items() if name != "screen"}
        deviations = {name: self._deviations(name) for name in axes}
        n = self.population.n
        if drift is None:
            base = tail_of(Gaussian(), 1.0).exceedance(axes["sy"].levels, 0.0)
            base_deviations, base_counts = np.zeros((1, 1)), n * base.chance[:, None]
        else:
            sweeps = {name: Sweep(a.tail, a.levels, a.mean, drift) for name, a in axes.items()}
            joint = sweeps["sy"].together(self.rng, sweeps["sz"], self._diagonal())
            for name, axis in axes.items():
                bins = self._bins(axis, deviations[name])
                deviations[name] += sweeps[name].counts(
                    self.rng, bins, None if name == "z" else joint
                )
            base, base_deviations = axes["z"].exceedance, deviations["z"]
            base_counts = self._whole(axes["z"], base_deviations)
        excesses = {}
        for name in ("sy", "sz"):
            own = axes[name].exceedance
            excess = (deviations[name] - base_deviations) + n * own.minus(base)[:, None]
            small = n * np.maximum(own.chance, base.chance) < _WHOLE
            excess[small] = (self._whole(axes[name], deviations[name]) - base_counts)[small]
            excesses[name] = excess
        return LevelCounts(sy_excess=excesses["sy"], sz_excess=excesses["sz"])

    def _diagonal(self) -> Array:
        """How many coordinates are in the same bin along SY and SZ."""
        law = self.law
        counts = np.rint(law.means["diagonal"] + self.drawn["diagonal"])
        sy, sz = self._single_bins(law.axes["sy"]), self._single_bins(law.axes["sz"])
        both: Array = counts + self._histogram(sy[sy == sz], self.owners[sy == sz], len(counts))
        return both
