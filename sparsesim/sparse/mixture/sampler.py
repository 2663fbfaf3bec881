"""Draws of the mixture rule's score under both hypotheses, without drawing d coordinates.

The coordinates off the support and those on it are two populations of the same noise, shifted by
different means. Each adds its mean to the histogram by quadrature, and its fluctuation as points.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sparsesim.noise import Array, steady
from sparsesim.sparse.mixture.population import MOST_DRAWN_WHOLE, Points, Population, whole
from sparsesim.sparse.mixture.quadrature import normal_density
from sparsesim.sparse.mixture.score import Histogram, Score
from sparsesim.sparse.model import Model

_BATCH = 125
_LARGEST_A = 1e100  # a stronger signal gives the same decisions
_NODES = np.linspace(-6.0, 6.0, 25)[:, None]
_NODE_CHANCES = normal_density(_NODES) / normal_density(_NODES).sum()
_population = lru_cache(maxsize=16)(Population)


class _Noise(NamedTuple):
    """One population's noise in a batch. `law` is None if every member is among the points."""

    points: tuple[Points, ...]
    law: Population | None


def draw_scores(score: Score, model: Model, rng: np.random.Generator, surplus: Array) -> Array:
    """log L under H0 and under H1, which share their noise: 2 × replicates.

    `surplus` is the size of each replicate's support, less k.
    """
    starts = range(0, len(surplus), _BATCH)
    return np.hstack([_batch(score, model, rng, surplus[at : at + _BATCH]) for at in starts])


def _batch(score: Score, model: Model, rng: np.random.Generator, surplus: Array) -> Array:
    size, a = len(surplus), min(model.a, _LARGEST_A)
    nulls = _draw_noise(rng, model.d - model.k, -surplus, model.m)
    signals = _draw_noise(rng, model.k, surplus, model.m)

    def histogram(noise: _Noise, sy_mean: float, z_mean: float, variance: Array) -> Histogram:
        return _histogram(score, size, noise, sy_mean, z_mean, variance)

    variances = np.zeros((2, 1))  # σ̂² − 1 under each hypothesis
    if not model.sigma_known:
        (_, null_squares), (total, squares) = _z_sums(nulls, size), _z_sums(signals, size)
        noise = (null_squares + squares) / model.d
        shift = a * (2 * total / model.d + a * ((model.k + surplus) / model.d))
        variances = np.maximum([noise, noise + shift], 1e-15 - 1)
    null_h0 = histogram(nulls, 0.0, 0.0, variances[0])
    null_h1 = null_h0 if model.sigma_known else histogram(nulls, 0.0, 0.0, variances[1])
    mu = a * math.sqrt(model.m)
    h0 = null_h0.plus(histogram(signals, mu, 0.0, variances[0]))
    h1 = null_h1.plus(histogram(signals, mu, a, variances[1]))
    return np.array([score.log_ratio(*score.sums(one)) for one in (h0, h1)])


def _draw_noise(rng: np.random.Generator, n: float, surplus: Array, m: float) -> _Noise:
    if steady(n) <= MOST_DRAWN_WHOLE:
        return _Noise(points=(whole(rng, n + surplus),), law=None)
    law = _population(n, m)
    return _Noise(points=law.draw(rng, surplus), law=law)


def _z_sums(noise: _Noise, size: int) -> Array:
    """ΣZ and Σ(Z² − 1) of the noise: 2 × replicates."""
    singles, *bulk = noise.points
    terms = singles.z, singles.z**2 - 1
    sums = np.array([np.bincount(singles.replicates, one, size) for one in terms], dtype=float)
    if noise.law is not None:
        z = bulk[0].z[:, 0]
        sums += np.array([z, z**2 - 1]) @ bulk[0].counts
        sums -= [[noise.law.extreme_z_sum], [noise.law.extreme_z_squares]]
    return sums


def _histogram(
    score: Score, size: int, noise: _Noise, sy_mean: float, z_mean: float, variance: Array
) -> Histogram:
    """Of a population with these means, divided by σ̂. `variance` is σ̂² − 1, for all or for each."""
    histogram, sigma = score.empty(size), np.sqrt(1 + variance)
    for x, z, counts, replicates in noise.points:
        unit = sigma if len(sigma) == 1 else sigma[replicates]
        score.add(histogram, (sy_mean + x) / unit, (z_mean + z) / unit, counts, replicates)
    if noise.law is not None:
        mean = _mean_histogram(score, noise.law, sy_mean, z_mean, variance)
        histogram.excess[:] += mean.excess
        histogram.share[:] += mean.share
    return histogram


def _mean_histogram(
    score: Score, law: Population, sy_mean: float, z_mean: float, variance: Array
) -> Histogram:
    """The mean of the bulk: that of the whole population, less that of its extremes.

    A normal law that the even knots resolve is integrated on them, as an excess over pure noise.
    Any other is a very strong signal, for which a few nodes of its own are enough.
    """
    knots, sigma, replicates = score.knots, np.sqrt(1 + variance), np.arange(len(variance))
    mean = score.empty(len(variance))
    channels = score.channels(sy_mean / sigma, z_mean / sigma, -variance / (1 + variance))
    farthest = np.max([channel.position for channel in channels], axis=0)
    resolved = (farthest + 6.5 / sigma < knots.even[-1]) & (sigma * knots.step < 0.7)
    mean.share[:] = resolved * (law.n / score.d)
    s = knots.even[:, None]
    for index, (centre, mass) in enumerate(channels):
        weights = mean.excess[index]
        if resolved.any():
            density = _excess_density(s, centre * resolved, variance * resolved, law.n)
            if not score.noise_masses[index]:  # no average is taken away in this channel
                density += normal_density(s, law.n)
            weights[knots.even_rows] = density * (knots.step * mass * resolved)
        if not resolved.all():
            counts = law.n * _NODE_CHANCES * (mass * ~resolved)
            knots.add(weights, centre + _NODES / sigma, counts, replicates)
        extremes = centre + law.extreme_x[:, None] / sigma
        knots.add(weights, extremes, -law.extreme_counts[:, None] * mass, replicates)
    return mean


def _excess_density(s: Array, centre: Array, variance: Array, n: float) -> Array:
    """n times the density of N(centre, 1/σ̂²) less that of N(0, 1), however close the two are."""
    sigma = np.sqrt(1 + variance)
    gap = s * (variance / (1 + sigma)) - centre * sigma
    log_ratio = np.log1p(variance) / 2 - gap * (s + gap / 2)
    larger = np.exp(math.log(n / math.sqrt(2 * math.pi)) - s**2 / 2 + np.maximum(log_ratio, 0.0))
    excess: Array = np.copysign(larger * np.expm1(-np.abs(log_ratio)), log_ratio)
    return excess
