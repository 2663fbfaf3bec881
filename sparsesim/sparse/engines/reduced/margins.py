"""A population's cells of the (SY, Z) plane, arranged for drawing them and summing along axes."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from sparsesim.noise import Array, Exceedance, Tail, tail_of
from sparsesim.sparse.engines.reduced.occupancy import Occupancy
from sparsesim.sparse.engines.reduced.quadrature import Cuts, Extremes, sz_mean, tabulate
from sparsesim.sparse.engines.reduced.sampler import Population
from sparsesim.sparse.model import pooling


class Axis(NamedTuple):
    """The variable `mean` + `of_w`·W + `of_xi`·ξ, cut at `levels`."""

    tail: Tail
    mean: float
    of_w: float
    of_xi: float
    levels: Array
    exceedance: Exceedance


class PlaneLaw:
    """A draw keeps only sums over the cells, by name.

    Each axis has its bins, `diagonal` the bins that SY and SZ share, and each moment of the
    `terms` its total; for t, apart `_below` and `_above` the screening level. All leave out the
    extremes, which are only counted, as `singles`.
    """

    def __init__(
        self, population: Population, cuts: Cuts, extremes: Extremes | None, estimated: bool
    ) -> None:
        self.population, self.extremes = population, extremes
        noise, m, n = population[:3]
        count = len(cuts.sz)
        self.screening = cuts.sy[-1] if len(cuts.sy) > count else math.inf
        cells = tabulate(population, cuts, extremes, estimated or len(cuts.sy) > count)
        self.slots = cells.slots
        sy, sz, z = cells.bins
        screened, sy = sy > count, np.minimum(sy, count)
        rho, tau = pooling(m)
        along_sy = (tail_of(noise, m), population.sy_mean, 1.0, 0.0)
        layouts = {
            "sy": (along_sy, cuts.sy[:count], sy),
            "screen": (along_sy, cuts.sy[count:], screened.astype(np.intp)),
            "sz": ((tail_of(noise, m + 1), sz_mean(population), rho, tau), cuts.sz, sz),
            "z": ((tail_of(noise, 1.0), population.z_mean, 0.0, 1.0), cuts.z, z),
        }
        first, ones = np.zeros_like(sy), np.ones(len(sy))
        self.axes, sums = {}, {}
        for name, ((tail, mean, of_w, of_xi), at, bins) in layouts.items():
            if at:
                levels = np.array(at)
                self.axes[name] = Axis(
                    tail, mean, of_w, of_xi, levels, tail.exceedance(levels, mean)
                )
                sums[name] = _Sum(len(at) + 1, bins, ones)
        if estimated:
            sums["diagonal"] = _Sum(count + 1, sy, ones * (sy == sz))
        for name, values in cells.moments.items():
            parts = {"": ones} if "q" in name else {"_below": ~screened, "_above": screened}
            sums |= {name + part: _Sum(1, first, values * mask) for part, mask in parts.items()}

        extreme = np.flatnonzero(cells.extreme)
        means = n * cells.chances[extreme]
        self.of_extremes = {
            name: np.bincount(one.rows[extreme], one.weights[extreme] * means, one.height)[:, None]
            for name, one in sums.items()
        }
        """What the extremes are expected to add, so that their draws too become deviations."""
        plain = np.flatnonzero(~cells.extreme)
        starts = np.cumsum([0, *(one.height for one in sums.values())]).tolist()
        self._rows = {name: slice(*starts[i : i + 2]) for i, name in enumerate(sums)}
        self._rows["singles"] = slice(-1, None)
        chances = np.append(cells.chances[plain], cells.chances[extreme].sum())
        self._occupancy = Occupancy(n, chances, _matrix(list(sums.values()), starts, plain))
        self.means = {name: self._occupancy.means[rows, None] for name, rows in self._rows.items()}

    def deviations(self, rng: np.random.Generator, extra: Array) -> dict[str, Array]:
        drawn = self._occupancy.deviations(rng, extra)
        return {name: drawn[rows] for name, rows in self._rows.items()}


class _Sum(NamedTuple):
    """Each cell adds its weight, for each member, to one of `height` rows."""

    height: int
    rows: NDArray[np.intp]
    weights: Array


def _matrix(sums: list[_Sum], starts: list[int], cells: NDArray[np.intp]) -> Any:
    """The sums over `cells`, with a last row and column that pass the extremes' count through."""
    shape = (starts[-1] + 1, len(cells) + 1)
    rows = [one.rows[cells] + start for one, start in zip(sums, starts, strict=False)]
    places = np.append(rows, starts[-1]).astype(np.intp)
    columns = np.append(np.tile(np.arange(len(cells)), len(sums)), len(cells))
    weights = np.append([one.weights[cells] for one in sums], 1.0)
    if shape[0] > 64:
        return csc_array((weights, (places, columns)), shape)
    matrix = np.zeros(shape)
    matrix[places, columns] = weights
    return matrix


plane_law = lru_cache(maxsize=32)(PlaneLaw)
