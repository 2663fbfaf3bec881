"""n independent pairs of standard normals (X, Z), as a few hundred points with counts.

X is the noise in SY, and X′ = ρX + τZ that in SZ. The few pairs with X or X′ above a level are the
extremes, and are drawn one by one. The rest are the bulk, where any sum is close to normal. Its
fluctuation is drawn as normal counts at the nodes of a quadrature rule, which gives every smooth
sum its right variance, and any two their right covariance.

A mirror swaps X and X′. So both parts are built on the side where X > X′, and reflected.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sparsesim.noise import LARGEST_COUNT, Array, binomial
from sparsesim.sparse.mixture.quadrature import gauss_rule, normal_below, normal_density, panels
from sparsesim.sparse.model import pooling

MOST_DRAWN_WHOLE = 100
"""A population up to this size has no bulk."""
_EXTREMES = 24.0  # the mean number with X above the level


class Points(NamedTuple):
    """`counts` pairs at each (x, z), in the given replicates. The fields broadcast together."""

    x: Array
    z: Array
    counts: Array | float
    replicates: NDArray[np.intp]


def whole(rng: np.random.Generator, sizes: Array) -> Points:
    """Every pair of a population that has `sizes` members, by replicate."""
    replicates = np.repeat(np.arange(len(sizes)), np.rint(sizes).astype(np.intp))
    x, z = rng.standard_normal((2, len(replicates)))
    return Points(x=x, z=z, counts=1.0, replicates=replicates)


class Population:
    """A sum over it is the sum over `draw`'s points, plus n means, less the extremes' mean."""

    def __init__(self, n: float, m: float) -> None:
        self.n = n
        self._rho, self._tau = rho, tau = pooling(m)
        self._mirror_slope = tau / (1 + rho)  # X > X′ where Z is below this times X
        self._level = level = -float(ndtri(_EXTREMES / n))

        x, widths = panels(self._bulk_edges(m))
        z, chances = normal_below(self._mirror_slope * x, 4 if tau * level > 0.3 else 3)
        counts = (normal_density(x, n) * widths)[:, None] * chances
        x, z = np.repeat(x, z.shape[1]), z.ravel()
        self._x, self._z = np.hstack([(x, z), self._reflect(x, z)])[..., None]
        self._counts = np.tile(counts.ravel(), 2)[:, None]

        self.extreme_x, self.extreme_counts = self._extremes_law()
        """A quadrature rule for X among the extremes. It serves X′ too."""
        at_mirror = np.array(self._mirror_slope * level)
        flux = tau * normal_density(np.array(level), n)
        self.extreme_z_sum = float(flux * ndtr(at_mirror))
        self.extreme_z_squares = float(
            flux * (tau * level * ndtr(at_mirror) + rho * normal_density(at_mirror))
        )
        """The means of ΣZ and of Σ(Z² − 1) over the extremes, by Stein's identity."""

    def _reflect(self, x: Array, z: Array) -> tuple[Array, Array]:
        return self._rho * x + self._tau * z, self._tau * x - self._rho * z

    def _bulk_edges(self, m: float) -> Array:
        """Panels along X, narrow where few enough pairs lie for a component's f to bend there."""
        edges = [self._level]
        while (x := edges[-1]) > -4.5:
            bends = x < 4 or (self._level**2 - x**2) / 2 < math.log(100 * m)
            edges.append(x - (4 / max(x, 2.5) if bends else 2.5))
        return np.array(edges[::-1])

    def _extremes_law(self) -> tuple[Array, Array]:
        level, rho, tau = self._level, self._rho, self._tau
        above, widths = panels(np.sqrt(level**2 + 2 * np.array([0.0, 1.5, 4.5, 9.0, 17.0])))
        # Below the level, a pair is an extreme if X′ is above it. Distances are in units of τ.
        centre = self._mirror_slope * level
        gaps, gap_widths = panels(np.linspace(0.0, centre + 6, 13))
        below = level - tau * gaps
        below_counts = normal_density(below, self.n) * ndtr(-centre - rho * gaps) * gap_widths
        gaps, below_counts = gauss_rule(gaps, below_counts, 6)
        counts = np.append(normal_density(above, self.n) * widths, tau * below_counts)
        return np.append(above, level - tau * gaps), counts

    def draw(self, rng: np.random.Generator, surplus: Array) -> tuple[Points, Points]:
        """The extremes, and the bulk's deviations. Each replicate has n + `surplus` pairs."""
        size, chance = len(surplus), _EXTREMES / self.n
        if self.n > LARGEST_COUNT:
            tries = rng.poisson(2 * _EXTREMES, size)
        else:
            tries = binomial(rng, self.n + surplus, 2 * chance).astype(np.intp)
        z = rng.standard_normal(tries.sum())
        x = -ndtri(chance * (1 - rng.random(len(z))))
        kept = z < self._mirror_slope * x
        x, z, replicates = x[kept], z[kept], np.repeat(np.arange(size), tries)[kept]
        x, z = np.where(rng.random(len(x)) < 0.5, (x, z), self._reflect(x, z))

        bulk_surplus = surplus - (
            np.bincount(replicates, minlength=size) - self.extreme_counts.sum()
        )
        deviations = np.sqrt(self._counts) * rng.standard_normal((len(self._counts), size))
        deviations += self._counts / self._counts.sum() * (bulk_surplus - deviations.sum(axis=0))
        return (
            Points(x=x, z=z, counts=1.0, replicates=replicates),
            Points(x=self._x, z=self._z, counts=deviations, replicates=np.arange(size)),
        )
