"""The built-in rules on your own data."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsesim.config.validate import build, within
from sparsesim.errors import InputError
from sparsesim.fields import parse_number, suggest
from sparsesim.noise import Array, Gaussian
from sparsesim.sparse.classifiers import CLASSIFIERS, Setting, settle
from sparsesim.sparse.coordinates import Tile, requests
from sparsesim.sparse.model import Model
from sparsesim.sparse.vectors import HigherCriticism


class Verdict(NamedTuple):
    """`h1` is whether `score`, the paper's statistic, exceeds `threshold`."""

    h1: bool
    score: float
    threshold: float


def classify(
    name: str,
    train: ArrayLike,
    z: ArrayLike,
    *,
    sigma: float | None = None,
    u: ArrayLike | None = None,
    prior: float = 0.5,
    **options: Any,
) -> Verdict:
    """Decide whether z comes from the population of `train` (m × d) or is noise.

    Without `sigma` it is estimated from z. `options` are the classifier's, as in a config.
    `oracle` and `likelihood_ratio` need `u`, the true mean, whose entries are 0 or a.
    """
    name, prior = name.lower(), parse_number(prior)
    if not 0 < prior < 1:
        raise InputError("prior must lie between 0 and 1")
    if name not in CLASSIFIERS:
        raise InputError(f"unknown classifier {name!r}; {suggest(name, CLASSIFIERS)}")
    rows, point = np.atleast_2d(np.asarray(train, dtype=float)), np.asarray(z, dtype=float)
    if rows.ndim != 2 or point.shape != rows.shape[1:] or not len(rows) or len(point) < 2:
        raise InputError(f"train must be m × d and z of length d ≥ 2: {rows.shape}, {point.shape}")
    if not (np.isfinite(rows).all() and np.isfinite(point).all()):
        raise InputError("train and z must hold no NaN or infinity")
    (m, d), known = rows.shape, sigma is not None
    unit = math.sqrt(point @ point / d) if sigma is None else parse_number(sigma)
    if not 0 < unit < math.inf:
        raise InputError("sigma must be positive; without it, z must not be all zero")
    with within(name):
        setting = Setting(d, m, False, known, prior)
        settled = settle(name, build(CLASSIFIERS[name], options), setting)
    if settled.threshold is None:
        raise InputError("threshold: oracle_tuned needs a simulated cell; give a number")
    mean, point, rule = rows.mean(axis=0) / unit, point / unit, settled.rule
    if name == "hct":
        score = HigherCriticism(m).statistic(mean, point, 1.0)
    else:
        a, support = _signal(name, u, d)
        model = Model(d, m, float(support.sum()), a / unit, False, Gaussian(), known)
        estimate = None if known else np.ones(1)  # the data are already in units of σ̂
        tile = Tile(model, mean[None] * math.sqrt(m), point[None], estimate, support)
        measured = {k: v for one in requests(rule) for k, v in tile.measure(one).items()}
        score = float(rule.score(measured)[0])
    return Verdict(score > settled.threshold, score + rule.origin, settled.threshold + rule.origin)


def _signal(name: str, u: ArrayLike | None, d: int) -> tuple[float, Array]:
    """a and the support."""
    if name not in ("oracle", "likelihood_ratio"):
        return 0.0, np.zeros(d)
    mean = np.asarray(u, dtype=float)
    if mean.shape != (d,) or not 0 < mean.max() < math.inf or len(set(mean[mean != 0])) > 1:
        raise InputError(f"{name} needs u: {d} entries, each 0 or the same a > 0")
    return float(mean.max()), (mean > 0).astype(float)
