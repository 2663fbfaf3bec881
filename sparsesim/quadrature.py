"""The composite Gauss–Legendre rule, which the sparse and bridge studies integrate by."""

from functools import cache

import numpy as np

from sparsesim.noise import Array

_legendre = cache(np.polynomial.legendre.leggauss)


def panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights, `order` of each between consecutive edges on the last axis."""
    nodes, weights = _legendre(order)
    half = np.diff(edges)[..., None] / 2
    points, shape = edges[..., :-1, None] + half * (nodes + 1), (*edges.shape[:-1], -1)
    return points.reshape(shape), (half * weights).reshape(shape)
