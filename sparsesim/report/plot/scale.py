"""Where values lie along an axis, and how its ticks read.

Positions are worked out here and drawn on linear axes: matplotlib's log scale overflows near
1e300, and d from 1e4 to 1e300 needs a logarithm of the logarithm.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sparsesim.report.labels import number, power_of_ten
from sparsesim.report.table import Floats

Spacing = Literal["linear", "log", "loglog"]


@dataclass(frozen=True)
class Scale:
    """An axis for numbers from `low` to `high`."""

    spacing: Spacing
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats, spacing: Spacing | None = None) -> "Scale":
        """The scale for a column. By default, the spacing that spreads its values most evenly."""
        distinct = np.unique(values[np.isfinite(values)])
        if spacing == "log":
            distinct = distinct[distinct > 0]
        if not len(distinct):
            distinct = np.ones(1)
        low, high = float(distinct[0]), float(distinct[-1])
        return cls(spacing or _even_spacing(distinct), low, high)

    def position(self, values: ArrayLike) -> Floats:
        """NaN for a value that a logarithmic scale cannot show."""
        return _position(self.spacing, np.asarray(values, dtype=float))

    def limits(self, margin: float = 0.04) -> tuple[float, float]:
        low, high = self.position([self.low, self.high])
        pad = margin * (high - low) or 0.1 * abs(low) or 0.5
        return low - pad, high + pad

    def apply(self, axis: Axis, limits: tuple[float, float] | None = None) -> None:
        """Set the ticks and limits of `axis`."""
        low, high = limits or self.limits()
        ticks, labels = self._ticks(low, high)
        shown = (ticks >= low - 1e-9 * (high - low)) & (ticks <= high + 1e-9 * (high - low))
        axis.set_ticks(ticks[shown], [labels[i] for i in np.flatnonzero(shown)])
        axes: Any = axis.axes
        (axes.set_xlim if axis is axes.xaxis else axes.set_ylim)(low, high)

    def _ticks(self, low: float, high: float) -> tuple[Floats, list[str]]:
        if self.spacing == "loglog":
            exponents = [e for e in (2, 4, 10, 30, 100, 300) if low <= math.log10(e) <= high]
            return np.log10(exponents), [power_of_ten(e) for e in exponents]
        if self.spacing == "log" and high - low >= 2:
            whole = _round_values(low, high, integer=True)
            plain = low > -3.5 and high < 3.9
            return whole, [number(10**e) if plain else power_of_ten(round(e)) for e in whole]
        if self.spacing == "log" and high - low >= 0.7:
            values = np.outer(10.0 ** np.arange(math.floor(low), high), [1, 2, 5]).ravel()
        elif self.spacing == "log":
            values = _round_values(10**low, 10 ** min(high, 308))
        else:
            values = _round_values(low, high)
        return self.position(values), [number(value, 12) for value in values]


def _round_values(low: float, high: float, integer: bool = False) -> Floats:
    locator = MaxNLocator(nbins=6, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=3 - integer)
    return np.asarray(locator.tick_values(low, high) + np.zeros(1))  # no −0


def _position(spacing: Spacing, values: Floats) -> Floats:
    for _ in range(("linear", "log", "loglog").index(spacing)):
        values = np.log10(np.where(values > 0, values, np.nan))
    return values


def _even_spacing(distinct: Floats) -> Spacing:
    low, high = distinct[0], distinct[-1]
    if low <= 0 or high / 4 <= low:
        return "linear"
    options: list[Spacing] = ["log"] if high / 1000 > low else ["linear", "log"]
    if low >= 100 and math.log10(high) >= 8 * math.log10(low):
        options.insert(0, "loglog")

    def widest_gap(spacing: Spacing) -> float:
        positions = _position(spacing, distinct)
        handicap = 0.6 if spacing == "linear" else 1  # logarithms have to be clearly better
        return handicap * float(np.diff(positions).max() / np.ptp(positions))

    return min(options, key=widest_gap)
