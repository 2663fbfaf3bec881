"""What crosses the levels when σ̂ moves them from where the bins were drawn."""

import numpy as np

from sparsesim.noise import Array, Tail, binomial

_COUNTED = 1e9  # from a fuller bin the mean number crosses; its fluctuation is too small to matter


class Sweep:
    """Levels moving through the values of `mean` + W, each by its own size times `drift`.

    All of a replicate's levels move the same way. Taken from the leading one back, each cuts a
    binomial share from the bin ahead of it, and leaves that to the bin behind.
    """

    def __init__(self, tail: Tail, levels: Array, mean: float, drift: Array) -> None:
        self._rising = drift > 0
        zoom = max(1.0, 1e-7 / np.abs(drift).max(initial=1e-300))  # for what floats cannot resolve
        before = tail.chance(levels - mean)[:, None]
        after = tail.chance((levels - mean)[:, None] + levels[:, None] * (zoom * drift))
        swept, before = self._in_turn(before - after) / zoom, self._in_turn(before)
        ahead = before - np.vstack([1.0 - self._rising, (before - swept)[:-1]])
        shares = np.divide(swept, ahead, out=np.zeros_like(swept), where=ahead != 0)
        self.shares: Array = shares.clip(0.0, 1.0)

    def _in_turn(self, values: Array) -> Array:
        return np.where(self._rising, values[::-1], values)

    def _gains(self, crossed: Array) -> Array:
        return self._in_turn(crossed[1:]) * np.where(self._rising, -1.0, 1.0)

    def together(self, rng: np.random.Generator, other: "Sweep", counts: Array) -> Array:
        """Of the coordinates in the same bin of two sweeps, how many cross in both, and its mean.

        SY and SZ are correlated, so a coordinate that crosses in one mostly does in the other.
        """
        shares, counts = np.minimum(self.shares, other.shares), self._in_turn(counts)
        crossed = _cross(rng, counts, shares)
        return np.array([crossed[1:], (counts + crossed)[:-1] * shares])

    def counts(self, rng: np.random.Generator, counts: Array, joint: Array | None = None) -> Array:
        """The change in the count above each level, given the bins and any draw from `together`."""
        return self._gains(_cross(rng, self._in_turn(counts), self.shares, joint))

    def sums(self, rng: np.random.Generator, counts: Array, sums: Array) -> tuple[Array, Array]:
        """The changes in the count and in the sum of ξ.

        The part of a sum that crosses is exact for Gaussian noise, and else in mean and variance.
        """
        counts, sums = self._in_turn(counts), self._in_turn(sums)
        crossed = _cross(rng, counts, self.shares)
        parts = crossed[1:] / np.maximum(counts + crossed, 1.0)[:-1]
        carried = np.zeros_like(crossed)
        carried[1:] = np.sqrt(crossed[1:] * (1 - parts)) * rng.standard_normal(parts.shape)
        for level, part in enumerate(parts):
            carried[level + 1] += (sums[level] + carried[level]) * part
        return self._gains(crossed), self._gains(carried)


def _cross(
    rng: np.random.Generator, counts: Array, shares: Array, joint: Array | None = None
) -> Array:
    """What enters each bin from the one ahead of it."""
    crossed = np.zeros_like(counts)
    for level, share in enumerate(shares):
        count = counts[level] + crossed[level]
        if joint is not None:
            done, expected = joint[:, level]
            share = ((count * share - expected) / np.maximum(count - expected, 1e-9)).clip(0.0, 1.0)
            crossed[level + 1], count = done, count - done
        counted = count < _COUNTED
        drawn = binomial(rng, np.floor(count) * counted, share)
        crossed[level + 1] += np.where(counted, drawn, count * share)
    return crossed
