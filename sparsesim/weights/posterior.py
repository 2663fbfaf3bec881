"""Posterior means of the z-scores' means, under the model (1 − ε)·N(0, 1) + ε·N(μ, 1).

With two sides the second part is N(±μ, 1). The unknown (ε, μ) is averaged over a grid, whose
likelihoods are one matrix product with a coarse histogram of the evidence.

No one grid could cover ε from 1e-300 to 1. So a grid point is given by μ and its *distance* from
the null, 2·√Σ(√expected − √null)² over the histogram's cells, which is about the number of
standard errors at which the signal shows. The histogram's own distance picks the grid.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sparsesim.noise import Array

if TYPE_CHECKING:
    from sparsesim.weights.scores import ZScores

_STEP = 0.25  # the width of the histogram's cells
_NEAR = 16.0  # one grid serves every distance up to this
_RUNG = 1.1  # beyond it, there is a grid for each such factor


class _Cells(NamedTuple):
    """The histogram's cells: above the first knot, between knots, and below the last."""

    knots: Array
    """Descending. Beyond the first, a feature is surely no null one."""
    sides: int

    def chances(self, mu: Array) -> Array:
        """Of each cell, for a z-score with mean `mu`; of shape (len(mu), cells)."""
        bounds = np.concatenate([[np.inf], self.knots, [-np.inf if self.sides == 1 else 0.0]])
        total = np.zeros((len(mu), len(bounds) - 1))
        for sign in (1, -1)[: self.sides]:
            x = bounds - sign * mu[:, None]
            tail = np.copysign(ndtr(-np.abs(x)), x)  # P(above x), less 1 where x is negative
            total += np.diff(tail) + np.diff(np.signbit(x))
        return total


@lru_cache(maxsize=64)
def _cells(d: float, two_sided: bool) -> tuple[_Cells, Array]:
    """The cells, and their chances under the null."""
    top = min(math.sqrt(2 * math.log(d) + 25), 37.25)
    steps = np.arange(math.ceil(top / _STEP), 0 if two_sided else -9, -1)
    cells = _Cells(knots=steps * _STEP, sides=1 + two_sided)
    return cells, cells.chances(np.zeros(1))[0]


def _squared_distance(null: Array, surplus: Array) -> Array:
    """4·Σ(√(null + surplus) − √null)², without the cancellation."""
    gaps = surplus / (np.sqrt(np.maximum(null + surplus, 0.0)) + np.sqrt(null))
    squared: Array = 4 * np.einsum("ij,ij->i", gaps, gaps)
    return squared


def _signal_counts(d: float, null: Array, change: Array, distance: Array) -> Array:
    """For each row of `change`, the k = ε·d at which k·change lies at that distance from `null`."""
    k = np.minimum(distance**2 / 4, d)  # as if no null feature hid a signal; never too many
    for _ in range(12):
        surplus = k[:, None] * change
        root = np.sqrt(np.maximum(null + surplus, 1e-9 * null))
        gaps = surplus / (root + np.sqrt(null))
        squared = np.maximum(4 * (gaps * gaps).sum(axis=1), 1e-305)
        slope = np.clip(4 * (gaps * (surplus / root)).sum(axis=1) / squared, 1.0, 2.0)
        step = (2 * np.log(distance) - np.log(squared)) / slope  # Newton's, on log scales
        k, before = np.exp(np.minimum(np.log(k) + step, math.log(d))), k
        if np.allclose(k, before, rtol=1e-3):
            break
    return k


class _Grid(NamedTuple):
    log_ratios: Array
    """Each cell's log likelihood ratio against the null, of shape (cells, points)."""
    offsets: Array
    """The log posterior, given a histogram with no surplus. The prior goes as 1/(1 + μ)."""
    means: Array
    """The posterior mean at each knot, over the knot if two-sided; of shape (points, knots)."""


@lru_cache(maxsize=32)
def _grid(d: float, two_sided: bool, rung: int) -> _Grid:
    cells, chances = _cells(d, two_sided)
    furthest, top = _NEAR * _RUNG**rung, cells.knots[0] + 1
    coarse = np.arange(0.15, top, 0.3)
    fine = np.append(np.geomspace(1e-4, 0.2, 36), np.arange(0.24, top, 0.04)) if rung else coarse
    ladder = furthest * 0.65 ** np.arange(1, 4 if rung else 9)
    mu = np.append(fine, np.tile(coarse, len(ladder)))
    distance = np.append(np.full(len(fine), furthest), np.repeat(ladder, len(coarse)))
    null, change = d * chances, cells.chances(mu) - chances
    share = np.minimum(_signal_counts(d, null, change, distance) / d, 1 - 1e-9)[:, None]
    relative = share * change / chances
    log_ratios = np.log1p(relative)
    # Σ null·relative is 0. Taking it out term by term keeps the precision at any d.
    small = np.clip(relative, -1e-4, 1e-4)
    remainder = np.where(small == relative, small**2 * (small / 3 - 0.5), log_ratios - relative)
    offsets = remainder @ null - np.log1p(mu)

    x, mu = cells.knots, mu[:, None]
    log_odds = np.log(share) - np.log1p(-share) + mu * x - mu**2 / 2
    if two_sided:
        log_odds += np.log1p(np.exp(-2 * mu * x)) - math.log(2)
    means = mu / (1 + np.exp(np.minimum(-log_odds, 650.0)))
    if two_sided:
        means *= np.tanh(mu * x) / x
    return _Grid(log_ratios=log_ratios.T.copy(), offsets=offsets, means=means)


def _surplus(scores: "ZScores", cells: _Cells, chances: Array) -> Array:
    """Each cell's count less its null mean, of shape (replicates, cells)."""
    edge = np.atleast_2d(scores.edge)
    (size, entries), width, d = edge.shape, len(chances), scores.d
    rows = np.arange(size)[:, None]
    if size * width < entries:
        above = np.array([np.searchsorted(-row, -cells.knots, side="right") for row in edge])
    else:
        cell = np.clip(np.ceil((cells.knots[0] - edge) / _STEP), 0, width - 1).astype(np.intp)
        members = np.bincount((cell + rows * width).ravel(), minlength=size * width)
        above = members.reshape(size, width)[:, :-1].cumsum(axis=1)
    # Each knot lies between the edges of two entries, `last` and `following`.
    last = np.maximum(above - 1, 0) + rows * entries
    following = np.minimum(above, entries - 1) + rows * entries
    started, knot_p = above > 0, cells.sides * ndtr(-cells.knots)
    p, excess = scores.p.take(last) * started, scores.excess.take(last) * started
    part = (knot_p - p) / np.maximum(scores.p.take(following) - p, 1e-308)
    within_group = excess + np.clip(part, 0.0, 1.0) * (scores.excess.take(following) - excess)
    spread = (edge.take(following) < scores.evidence.take(following)) & (above < entries)
    at_knots = np.where(spread, within_group, excess - d * (knot_p - p))
    return np.diff(at_knots, prepend=0.0, append=0.0)


def _interpolate(at_knots: Array, knots: Array, evidence: Array) -> Array:
    """Linearly in the logarithm, row by row, and straight on past the last knot."""
    logs = np.log(at_knots)
    slopes = np.diff(logs, append=0.0)
    position = np.clip((knots[0] - evidence) / _STEP, 0.0, len(knots) + 40.0)
    index: NDArray[np.intp] = np.minimum(position.astype(np.intp), len(knots) - 2)
    position -= index
    index += np.arange(0, logs.size, len(knots))[:, None]
    position *= slopes.take(index)
    position += logs.take(index)
    values: Array = np.exp(position, out=position)
    return values


def posterior_means(scores: "ZScores") -> Array:
    """E[mean of z | all the z-scores], in the shape of `scores.z`."""
    cells, chances = _cells(scores.d, scores.two_sided)
    null, surplus = scores.d * chances, _surplus(scores, cells, chances)
    squared = _squared_distance(null, surplus) - np.count_nonzero(null > 0.3)  # less the noise
    rungs = np.rint(np.log(np.maximum(squared / _NEAR**2, 1.0)) / (2 * math.log(_RUNG)))
    at_knots = np.empty((len(surplus), len(cells.knots)))
    for rung in np.unique(rungs):
        grid, rows = _grid(scores.d, scores.two_sided, int(rung)), rungs == rung
        posterior = surplus[rows] @ grid.log_ratios
        posterior += grid.offsets
        posterior -= posterior.max(axis=1, keepdims=True)
        np.exp(np.maximum(posterior, -40.0, out=posterior), out=posterior)
        posterior -= math.exp(-40.0)  # so that a point ruled out adds nothing, however large
        np.maximum(posterior, 0.0, out=posterior)
        at_knots[rows] = posterior @ grid.means / posterior.sum(axis=1, keepdims=True)
    means = _interpolate(at_knots, cells.knots, np.atleast_2d(scores.evidence))
    means = means.reshape(scores.z.shape)
    if scores.two_sided:
        means *= scores.z
    np.copyto(means, scores.z, where=scores.evidence > cells.knots[0] + 1)
    return means
