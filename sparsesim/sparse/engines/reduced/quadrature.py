"""The law of one coordinate's (SY, Z), as chances and moments of the cells that the levels cut.

Z is integrated out: given Z, every cut is a cut on W, so each cell is a union of strips with one
value of Z and an interval of W. That stays accurate at large m, where SZ hugs SY.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sparsesim.noise import Array, tail_of
from sparsesim.sparse.engines.reduced.sampler import Population
from sparsesim.sparse.model import pooling

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)
_PANELS = np.append(np.arange(-6.5, 6.0, 0.5), np.sqrt(36 + 6 * np.arange(250.0)))
"""Edges on the normal score of Z; the density falls by at most e³ across a panel."""
_SLOTS = 8192


class Cuts(NamedTuple):
    """Where the plane is cut, along SY, SZ and Z."""

    sy: tuple[float, ...]
    sz: tuple[float, ...]
    z: tuple[float, ...]


class Extremes(NamedTuple):
    """The coordinates that are drawn one by one: those with W > `w`, or ρW + τξ > `pooled`."""

    w: float
    w_chance: float
    """P(W > `w`), or the part of it to take where the law has an atom or ends at `w`."""
    pooled: float
    least_pooled: float
    """What the largest ρW + τξ is taken to be if none of them is larger."""

    def chance(self, population: Population, xi: Array) -> Array:
        """The chance of being among them, given ξ."""
        rho, tau = pooling(population.m)
        tail = tail_of(population.noise, population.m)
        return np.maximum(self.w_chance, tail.chance((self.pooled + 1e-9 - tau * xi) / rho))


class Cells(NamedTuple):
    """Each cell's chance, its bin along SY, SZ and Z, and whether it is among the extremes."""

    chances: Array
    bins: NDArray[np.intp]
    extreme: NDArray[np.bool_]
    moments: dict[str, Array]
    """Of the `terms`: the means `t` and `q`, and the central `tt`, `ttt`, `tq` and `qq`."""
    slots: Array
    """Equally likely values of ξ among the extremes, and under them `Extremes.chance` at each."""


def sz_mean(population: Population) -> float:
    rho, tau = pooling(population.m)
    return rho * population.sy_mean + tau * population.z_mean


def _resolved(scores: Array) -> Array:
    """Rounded to 1e-7, so that cuts which differ only by rounding error enclose no cell."""
    return np.round(scores, 7)


def _nodes(population: Population, corners: Array) -> tuple[Array, Array, Array]:
    """Gauss–Legendre over ξ: values, chances, and the edges of the scores that each stands for."""
    single = tail_of(population.noise, 1.0)
    reach = math.sqrt(2 * (math.log(max(population.n, 1.0)) + 22))
    edges = np.union1d(_PANELS, _resolved(single.score(corners)))
    edges = edges[(edges >= _PANELS[0]) & (edges <= reach)]
    half = np.diff(edges)[:, None] / 2
    scores, widths = (edges[:-1, None] + half * (1 + _NODES)).ravel(), (half * _WEIGHTS).ravel()
    chances = widths * np.exp(-(scores**2) / 2)
    return single.quantile(scores), chances / chances.sum(), np.cumsum(np.append(edges[0], widths))


def tabulate(population: Population, cuts: Cuts, extremes: Extremes | None, moments: bool) -> Cells:
    rho, tau = pooling(population.m)
    tail = tail_of(population.noise, population.m)
    sy, z = np.array(cuts.sy) - population.sy_mean, np.array(cuts.z) - population.z_mean
    sz = np.array(cuts.sz) - sz_mean(population)
    slanted = sz if extremes is None else np.append(sz, extremes.pooled)
    corners = np.clip(slanted[:, None] - rho * tail.ends, -1e5, 1e5) / tau
    xi, weights, edges = _nodes(population, np.append(z, corners))
    reach = np.zeros_like(xi) if extremes is None else extremes.chance(population, xi)

    scores = np.column_stack([
        np.broadcast_to(tail.score(sy), (len(xi), len(sy))),
        tail.score((sz - tau * xi[:, None]) / rho),
        -ndtri(reach),
        np.full_like(xi, -np.inf),
    ])  # fmt: skip
    scores = _resolved(scores)
    order = np.argsort(scores, axis=1, kind="stable")
    scores = np.take_along_axis(scores, order, axis=1)
    strips = weights[:, None] * -np.diff(ndtr(-scores), append=0.0)
    tails = weights[:, None] * ndtr(-scores)
    node, column = np.nonzero(strips > 1e-12 / max(population.n, 1.0))
    kinds = np.repeat(np.arange(4), [len(sy), len(sz), 1, 1])[order]
    passed = [np.cumsum(kinds == kind, axis=1)[node, column] for kind in range(3)]
    shape = (2, len(sy) + 1, len(sz) + 1, len(z) + 1)
    names = np.ravel_multi_index((passed[2], *passed[:2], np.searchsorted(z, xi)[node]), shape)
    names, cell = np.unique(names, return_inverse=True)
    extreme, *bins = np.unravel_index(names, shape)
    strips = strips[node, column]
    chances = np.bincount(cell, strips).astype(float)

    table: dict[str, Array] = {}
    if moments:
        first, second = (
            -np.diff(tails * tail.moment(power, scores), append=0.0)[node, column] / strips
            for power in (1, 2)
        )
        table = _moments(population, cell, strips / chances[cell], xi[node], first, second)
    slots = np.empty((2, 0))
    if extremes is not None and extreme.any():
        mass = np.cumsum(np.append(0.0, weights * reach))
        even = np.interp((np.arange(_SLOTS) + 0.5) / _SLOTS, mass / mass[-1], edges)
        values = tail_of(population.noise, 1.0).quantile(even)
        slots = np.array([values, extremes.chance(population, values)])
    return Cells(chances, np.array(bins), extreme == 1, table, slots)


def terms(population: Population, w: Array, xi: Array) -> tuple[Array, Array]:
    """t = ξ − W/(2√m), and q = Z² − 1 − `z_mean`², over 1 + `z_mean` so that q² stays finite."""
    q = (xi * (xi + 2 * population.z_mean) - 1) / (1 + population.z_mean)
    return xi - w / (2 * math.sqrt(population.m)), q


def _moments(
    population: Population, cell: NDArray[np.intp], share: Array, xi: Array, w: Array, ww: Array
) -> dict[str, Array]:
    """From each strip's ξ, E[W] and E[W²]."""

    def mean(values: Array) -> Array:
        return np.bincount(cell, share * values).astype(float)

    t, q = terms(population, w, xi)
    means = {"t": mean(t), "q": mean(q)}
    t, q = t - means["t"][cell], q - means["q"][cell]
    within = np.maximum(ww - w**2, 0.0) / (4 * population.m)
    central = {"tt": t**2 + within, "ttt": t**3, "tq": t * q, "qq": q**2}
    return means | {name: mean(values) for name, values in central.items()}
