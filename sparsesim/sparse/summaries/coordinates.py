"""Coordinates of SY and Z, with the work that several summaries of them share."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesim.noise import Array
from sparsesim.sparse.model import Model, pooling, top_level


def above_levels(bins: NDArray[Any]) -> Array:
    """From totals in the N + 1 bins that the levels cut, lowest first, to those above each one."""
    totals = bins[1:].astype(float)
    for level in range(len(totals) - 2, -1, -1):  # faster than cumsum along the first axis
        totals[level] += totals[level + 1]
    return totals


def row_sums(values: Array) -> Array:
    total: Array = np.einsum("ij->i", values)
    return total


class Binned(NamedTuple):
    """The values that pass the first level: where each is in the flattened array, and its bin."""

    places: NDArray[np.intp]
    bins: NDArray[np.intp]
    """(N + 1)·replicate + the number of levels passed."""
    replicates: int
    levels: int

    def totals(self, weights: Array | None = None) -> Array:
        """The count, or the sum of `weights`, above each level: shape (N, replicates)."""
        totals = np.bincount(self.bins, weights, self.replicates * (self.levels + 1))
        return above_levels(totals.reshape(self.replicates, self.levels + 1).T)


class Coordinates:
    """Some or all of a model's coordinates. `sy` and `z` have shape (replicates, coordinates).

    `sigma` is σ̂ for each replicate, or None where σ is known to be 1. `support` is 1 where a
    coordinate carries signal and 0 elsewhere; None means that none does.
    """

    def __init__(
        self,
        model: Model,
        *,
        sy: Array,
        z: Array,
        sigma: Array | None = None,
        support: Array | None = None,
    ) -> None:
        self.model, self.sy, self.z, self.sigma, self.support = model, sy, z, sigma, support
        self._sy_bins: dict[int, tuple[Binned, Array]] = {}

    @cached_property
    def sz(self) -> Array:
        rho, tau = pooling(self.model.m)
        sz = self.z * (tau / rho)
        sz += self.sy
        sz *= rho
        return sz

    def passing(self, values: Array, level: float) -> NDArray[np.intp]:
        """Where `values` exceed σ̂·level, as places in the flattened array."""
        scaled = level if self.sigma is None else level * self.sigma[:, None]
        return np.flatnonzero(values > scaled)

    def binned(self, values: Array, levels: int) -> Binned:
        """`values` sorted into the bins that σ̂ times the N levels cut."""
        step = top_level(self.model.d) / levels
        places = self.passing(values, step)
        steps = values.take(places)
        rows = places // values.shape[1] if len(values) > 1 else 0
        steps *= 1 / step if self.sigma is None else (1 / (step * self.sigma))[rows]
        bins = steps.clip(1, levels, out=steps).astype(np.intp)
        if len(values) > 1:
            bins += rows * (levels + 1)
        return Binned(places, bins, len(values), levels)

    def binned_sy(self, levels: int) -> tuple[Binned, Array]:
        """SY in bins, and n_Y at each level."""
        if levels not in self._sy_bins:
            binned = self.binned(self.sy, levels)
            self._sy_bins[levels] = binned, binned.totals()
        return self._sy_bins[levels]
