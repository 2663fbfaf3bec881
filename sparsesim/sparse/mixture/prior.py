"""The prior over sparsity and strength. It depends on d and m alone.

A component says that each coordinate carries the signal a with chance p. One that is too weak to
classify leaves L near 1 and makes the decision a coin toss. So each a starts at the p that gives
a risk of about 10%, and goes on to a few multiples of that p.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import exprel, logit, logsumexp

from sparsesim.noise import Array
from sparsesim.sparse.model import top_level

_SEPARATION = 2.8
"""Of the weakest components. Two normal laws that lie 2.56 apart give a risk of 10%."""
_MULTIPLES = np.array([1.0, 1.35, 1.9, 2.9, 5.0, 12.0])
_MULTIPLE_WEIGHTS = np.array([1.0, 0.3, 0.1, 0.03, 0.01, 0.003])
_FEWEST = 2.0  # signal coordinates that a component expects
_DENSEST = 0.9
_STRONGEST = 12.0  # one coordinate with this a gives a risk of 1e-9
_MOST_STRENGTHS = 400


class Prior(NamedTuple):
    """One entry for each component."""

    p: Array
    a: Array
    log_weight: Array


def default_prior(d: float, m: float) -> Prior:
    """The components for d coordinates and m training rows. Their weights sum to 1."""
    mu = _strengths(d, m)
    a = mu / math.sqrt(m)
    p = _least_chance(d, m, a)[:, None] * _MULTIPLES
    # Where the training sample shows the support plainly, p has no bearing on the decision.
    useful = (p < _DENSEST) & (mu < 2 * top_level(d) + 4)[:, None]
    useful[:, 0] = True
    strength, multiple = np.nonzero(useful)
    weight = _MULTIPLE_WEIGHTS[multiple] / (1 + np.minimum(mu, 4.0) ** 2)[strength]
    return Prior(p=p[useful], a=a[strength], log_weight=np.log(weight / weight.sum()))


def _strengths(d: float, m: float) -> Array:
    """The values of μ = a√m, the mean of SY on the support.

    Below 0.1 only the product pμ matters, so that value stands for all the smaller ones.
    """
    mu = [max(0.1, _SEPARATION * math.sqrt(m / d))]
    last = max(_STRONGEST * math.sqrt(m), 2 * top_level(d))
    ratio = max(1.22, (last / mu[0]) ** (1 / _MOST_STRENGTHS))
    while mu[-1] < last:
        mu.append(max(mu[-1] + 0.25, mu[-1] * (ratio if mu[-1] > 100 else 1.22)))
    return np.array(mu)


def _least_chance(d: float, m: float, a: Array) -> Array:
    """For each a, the p whose separation is `_SEPARATION`."""
    log_p = np.full(len(a), -math.log(d) / 2)
    for _ in range(12):  # log S² has a slope from 1 to 2 in log p, so each step gains threefold
        log_p += (2 * math.log(_SEPARATION) - log_squared_separation(d, m, log_p, a)) / 1.5
        log_p = np.minimum(np.maximum(log_p, math.log(_FEWEST / d)), math.log(_DENSEST))
    return np.exp(log_p)


def log_squared_separation(d: float, m: float, log_p: Array, a: Array) -> Array:
    """log S², where S² is twice the Kullback–Leibler divergence of H1 from H0.

    For two normal laws S is the distance between their means. Here S² = d·p·∫ E(w) dμ², from
    μ² = m·a² to (m + 1)·a², where w is the posterior chance of a signal at a coordinate that has
    one of strength μ. The logarithm of E(w) is taken as linear on each quarter of that range.
    """
    mu = a * np.sqrt(m + np.linspace(0.0, 1.0, 5))[:, None]
    log_w = _log_mean_posterior(logit(np.exp(log_p)), np.minimum(mu, 1e3))
    quarters = log_w[1:] + np.log(exprel(log_w[:-1] - log_w[1:]) / 4)
    total: Array = math.log(d) + log_p + 2 * np.log(a) + logsumexp(quarters, axis=0)
    return total


def _log_mean_posterior(log_odds: Array, mu: Array) -> Array:
    """log E expit(log_odds + μ²/2 + μξ) for a standard normal ξ, on nodes around the peak."""
    centre = log_odds + mu**2 / 2
    steps = np.linspace(-5.0, 5.0, 31)[:, None, None]
    xi = np.clip(-centre / mu, 0.0, mu) + np.sinh(steps) / 15
    log_widths = np.log(np.cosh(steps) / 45 / math.sqrt(2 * math.pi))
    mean: Array = logsumexp(log_widths - xi**2 / 2 - np.logaddexp(0.0, -centre - mu * xi), axis=0)
    return mean
