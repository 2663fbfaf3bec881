"""The random source, and draws that stay right at sizes where NumPy's own go wrong."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Shape = int | tuple[int, ...]

LARGEST_COUNT = 1e12
"""NumPy's binomial and Poisson samplers go wrong, silently, not far above this."""


def generator(seeds: np.random.SeedSequence) -> np.random.Generator:
    """The random source of every engine. SFC64 is NumPy's fastest bit generator."""
    return np.random.Generator(np.random.SFC64(seeds))


def centred_gamma(rng: np.random.Generator, shape: ArrayLike, size: Shape) -> Array:
    """Gamma(shape) minus its mean. Past 1e18, where floats lose the fluctuation, it is normal."""
    shape = np.asarray(shape, dtype=float)
    huge = shape > 1e18
    drawn: Array = rng.standard_gamma(np.where(huge, 0.0, shape), size) - shape
    return (
        np.where(huge, np.sqrt(shape) * rng.standard_normal(size), drawn) if huge.any() else drawn
    )


def sum_of_signs(rng: np.random.Generator, n: Array, size: Shape) -> Array:
    """Sums of n fair signs: 2·Binomial(n, ½) − n, or a normal where n is too large for that."""
    huge = n > LARGEST_COUNT
    drawn = 2.0 * rng.binomial(np.where(huge, 0, n).astype(np.int64), 0.5, size) - n
    return np.where(huge, np.sqrt(n) * rng.standard_normal(size), drawn) if huge.any() else drawn
