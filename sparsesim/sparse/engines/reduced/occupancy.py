"""How n independent coordinates fall into cells, for n up to 1e300."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from sparsesim.noise import LARGEST_COUNT, Array, centred_gamma

_FEW = 10.0
"""Cells that expect fewer coordinates are filled one coordinate at a time."""


class _Split:
    """Binomial draws, for several pairs of cells, of how many of a pair fall in its smaller one.

    It is the Cornish–Fisher expansion of the quantile, rounded down: several times faster than
    NumPy's sampler, and good for any n. With a mean of 10 its distribution function errs by 3e-4.
    """

    def __init__(self, smaller: Array, both: Array) -> None:
        self.smaller, self.both = smaller[:, None], both[:, None]
        self.p = p = self.smaller / self.both
        self.variance = variance = p * (1 - p)
        spread = 72 * np.sqrt(self.both * variance)
        self.fraction = self.smaller % 1
        self.powers = (
            self.fraction + (1 + p) / 3,
            (14 * variance - 2) / spread,
            (1 - 2 * p) / 6,
            -(1 + 2 * variance) / spread,
        )

    def draw(self, rng: np.random.Generator, surplus: Array) -> Array:
        """Deviations of the smaller cells, given those of the pairs."""
        n = np.maximum(self.both + surplus, 0.0)
        w = rng.standard_normal(n.shape)
        x: Array = w * self.powers[3]
        x += self.powers[2]
        x *= w
        x += self.powers[1]
        x += np.sqrt(n * self.variance)
        x *= w
        x += self.powers[0]
        x += self.p * surplus
        np.floor(x, out=x)
        x -= self.fraction
        np.maximum(x, -self.smaller, out=x)
        n -= self.smaller
        return np.minimum(x, n, out=x)


class _Pool:
    """Deals coordinates into many rare cells. A guide table settles most without a search."""

    def __init__(self, means: Array, sums: Any) -> None:
        self.mean, self._sums, self._count = float(means.sum()), sums, len(means)
        self._expected = (sums @ means)[:, None]
        slots = 1 << (12 if len(means) < 256 else 16)
        self._edges = np.cumsum(means)[:-1] * (slots / max(self.mean, 1e-300))
        guide = np.cumsum(np.bincount(np.ceil(self._edges).astype(np.intp), minlength=slots + 1))
        self._guide = np.where(guide[1 : slots + 1] == guide[:slots], guide[:slots], -1)

    def deal(self, rng: np.random.Generator, members: NDArray[np.intp]) -> Array:
        """The deviations of the sums over these cells."""
        size = len(members)
        slots = rng.integers(len(self._guide), size=members.sum(), dtype=np.uint16)
        picks = self._guide.take(slots)
        unsettled = np.flatnonzero(picks < 0)
        positions = slots[unsettled] + rng.random(len(unsettled))
        picks[unsettled] = np.searchsorted(self._edges, positions, side="right")
        if self._count > 200 + 4 * self.mean:  # nearly every cell stays empty
            starts = np.append(0, np.cumsum(members))
            sums = self._sums @ csc_array((np.ones(len(picks)), picks, starts), (self._count, size))
            sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
        else:
            picks *= size
            picks += np.repeat(np.arange(size), members)
            counts = np.bincount(picks, minlength=self._count * size).reshape(-1, size)
            sums = self._sums @ counts.astype(float)
        deviations: Array = sums - self._expected
        return deviations


class Occupancy:
    """A multinomial law, whose draws are deviations from the means.

    Past 1e30 a count held as a float has lost its fluctuation; its deviation has not. The emptier
    cells are pooled, and the others are halved again and again, so that a draw takes few steps.
    With a matrix `sums`, dense or sparse, only its products with the counts are kept.
    """

    def __init__(self, n: float, chances: Array, sums: Any = None) -> None:
        sums = np.eye(len(chances)) if sums is None else sums
        self.n, self.chances, means = n, chances, n * chances
        self.means: Array = sums @ means
        few = means < _FEW
        self._pool = _Pool(means[few], sums[:, few])
        self._sums, means = sums[:, ~few], means[~few]
        self._pool_apart = self._pool.mean < _FEW and len(means) > 0
        if not self._pool_apart:
            means = np.append(means, self._pool.mean)
        order = np.argsort(-means, kind="stable")
        self._places, means = np.argsort(order), means[order]
        self._splits: list[_Split] = []
        while pairs := len(means) // 2:
            smaller, means = means[-pairs:], means[:-pairs].copy()
            means[:pairs] += smaller
            self._splits.insert(0, _Split(smaller, means[:pairs]))

    def deviations(self, rng: np.random.Generator, extra: Array) -> Array:
        """By replicate, on the last axis; each has n + extra coordinates."""
        step = max(8, int(4e5 / (len(self._places) + self._pool.mean)))
        parts = [self._draw(rng, extra[at : at + step]) for at in range(0, len(extra), step)]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def _draw(self, rng: np.random.Generator, extra: Array) -> Array:
        pool, tree = np.zeros(len(extra)), np.empty((len(self._places), len(extra)))
        if self._pool_apart:
            n, chance = self.n + extra, self._pool.mean / self.n
            huge = self.n > LARGEST_COUNT
            pool += rng.poisson(n * chance) if huge else rng.binomial(_whole(n), chance)
            pool -= self._pool.mean
        tree[0], filled = extra - pool, 1
        for split in self._splits:
            pairs = len(split.p)
            tree[filled : filled + pairs] = smaller = split.draw(rng, tree[:pairs])
            tree[:pairs] -= smaller
            filled += pairs
        tree = tree[self._places]
        if not self._pool_apart:
            tree, pool = tree[:-1], tree[-1]
        deviations: Array = self._sums @ tree + self._pool.deal(rng, _whole(self._pool.mean + pool))
        return deviations


def _whole(counts: Array) -> NDArray[np.intp]:
    return np.rint(counts).astype(np.intp)


def skewed(rng: np.random.Generator, variance: Array, third: Array) -> Array:
    """A sum of many terms, with mean 0 and these cumulants: a shifted gamma."""
    variance = np.maximum(variance, 1e-30)
    skewness = np.clip(third / variance / np.sqrt(variance), -10.0, 10.0)
    skewness = np.where(np.abs(skewness) < 1e-5, 1e-5, skewness)
    drawn = centred_gamma(rng, 4 / skewness**2, len(variance))
    total: Array = np.sqrt(variance) * skewness / 2 * drawn
    return total
