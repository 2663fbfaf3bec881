"""Sums of many smooth functions over the same points, as one matrix product.

Each function is replaced by the cubic that has its values and slopes at the knots on either side.
Its sum over any points is then a weighted sum of those values and slopes, and the weights are the
same for every function. They are a histogram that also records where in its bin each point fell.
"""

import math

import numpy as np
from numpy.typing import NDArray

from sparsesim.noise import Array

_LOWEST_EVEN = -7.5
_GROWTH = 1.3


class Knots:
    """Evenly spaced from −7.5 to `highest_even`, and ever wider apart from there to `highest`.

    Weights and tables have two rows for each knot: its value, then its slope.
    """

    def __init__(self, step: float, highest_even: float, highest: float) -> None:
        self.step = step
        self.even = even = step * np.arange(round(_LOWEST_EVEN / step), highest_even / step)
        below = even[0] * 2.0 ** np.arange(8, 0, -1)
        above = even[-1] * _GROWTH ** np.arange(1, math.log(highest / even[-1], _GROWTH) + 2)
        self.positions = np.concatenate([below, even, above])
        self.rows = 2 * len(self.positions)
        self.even_knots = slice(len(below), len(below) + len(even))
        self.even_rows = slice(2 * len(below), 2 * (len(below) + len(even)), 2)
        """The rows of the even knots' values, on which the trapezoid rule integrates."""
        self._widths = np.diff(self.positions, append=_GROWTH * self.positions[-1])
        self._narrowing = self._widths[:-1] / self._widths[1:]

    def table(self, values: Array, slopes: Array) -> Array:
        """Functions × rows, from their values and slopes, each functions × knots."""
        return np.stack([values, slopes * self._widths], axis=-1).reshape(len(values), self.rows)

    def add(
        self, weights: Array, points: Array, masses: Array | float, replicates: NDArray[np.intp]
    ) -> None:
        """Add points to `weights` (rows × replicates). The other arguments broadcast together."""
        points = np.maximum(points, self.positions[0])
        left = self._knot_before(points)
        t = (points - self.positions.take(left)) / self._widths.take(left)
        rest = 1 - t
        bend = t * rest
        right_value = t + bend * (t - rest)
        shares = 1 - right_value, bend * rest, right_value, -bend * t * self._narrowing.take(left)
        size = weights.shape[1]
        places = left * (2 * size) + replicates
        amounts = np.empty(places.shape)
        for row, share in enumerate(shares):
            np.multiply(share, masses, out=amounts)
            np.add.at(weights.reshape(-1)[row * size :], places.ravel(), amounts.ravel())

    def _knot_before(self, points: Array) -> NDArray[np.intp]:
        inside = points.clip(self.even[0], self.even[-1])
        left: NDArray[np.intp] = ((inside - self.even[0]) / self.step).astype(np.intp)
        left += self.even_knots.start
        outside = inside != points
        if outside.any():
            left[outside] = np.searchsorted(self.positions, points[outside], side="right") - 1
        return left


def total(table: Array, weights: Array) -> Array:
    """Each function's sum, functions × replicates. The empty rows at either end are skipped."""
    filled = np.flatnonzero(weights.any(axis=1))
    rows = slice(filled.min(initial=len(weights)), filled.max(initial=0) + 1)
    sums: Array = table[:, rows] @ weights[rows]
    return sums
