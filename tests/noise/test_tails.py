"""The law of a sum of m noises against exact values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, special, stats

from sparsesim.noise import (
    LAWS,
    Exponential,
    Gamma,
    Laplace,
    Logistic,
    Rademacher,
    Uniform,
    tail_of,
)


def irwin_hall(m, x):
    gap = Fraction(m / 2 - x * math.sqrt(m / 12))
    terms = ((-1) ** j * math.comb(m, j) * (gap - j) ** m for j in range(int(gap) + 1))
    return float(sum(terms) / math.factorial(m))


def laplace(m, x):
    """A normal whose variance is a gamma."""
    v = np.linspace(1e-6, 30 + 60 * x / m**0.5, 400_001)
    logs = stats.gamma.logpdf(v, m, scale=1 / m) + special.log_ndtr(-x / np.sqrt(v))
    return np.exp(special.logsumexp(logs)) * (v[1] - v[0])


def logistic(m, x):
    """Gil-Pelaez's inversion."""

    def integrand(t):
        s = math.sqrt(3 / m) * t
        return (s / math.sinh(s)) ** m * math.sin(t * x) / t

    return 0.5 - integrate.quad(integrand, 0, 40, limit=400, epsabs=1e-14)[0] / math.pi


def signs(m, x):
    return stats.binom.sf(math.floor((x * math.sqrt(m) + m) / 2), m, 0.5)


def exponential(m, x):
    """By Poisson arrivals, with Stirling's error taken out by normalising."""
    mean = m + x * math.sqrt(m)
    counts = np.arange(max(0, int(mean - 45 * mean**0.5)), int(mean + 45 * mean**0.5 + 50))
    logs = np.cumsum(np.log(mean / np.maximum(counts, 1)))
    return np.exp(special.logsumexp(logs[counts < m]) - special.logsumexp(logs))


@pytest.mark.parametrize(
    ("noise", "exact", "sizes", "points"),
    [
        (Uniform(), irwin_hall, [1, 2], [-1.2, 0.3, 1.7]),
        (Uniform(), irwin_hall, [64, 65, 300], [-2, 0.3, 5, 13]),
        (Laplace(), laplace, [2, 64, 65, 5000], [0.3, 5, 30]),
        (Logistic(), logistic, [1, 2, 64, 65, 1e6, 1.1e6], [-1, 0.3, 4]),
        (Rademacher(), signs, [1, 2, 7, 10**4, 10**7 + 1], [-0.9, 0.3, 0.99, 5.111, 25.111]),
        (Exponential(), exponential, [1, 30, 10**6, 2 * 10**8], [-0.5, 0.3, 5, 30]),
    ],
)
def test_tails_match_exact_values(noise, exact, sizes, points):
    for m in sizes:
        tail, expected = tail_of(noise, float(m)), [exact(m, x) for x in points]
        x = np.array(points, dtype=float)
        assert tail.exceedance(x, 0.0).chance == pytest.approx(expected, rel=1e-4, abs=0)
        assert tail.chance(x) == pytest.approx(expected, rel=2e-3, abs=0)


@pytest.mark.parametrize("name", LAWS)
@pytest.mark.parametrize("m", [1, 3, 40, 1e10, 1e300])
def test_sums_drawn_in_one_step_have_the_law_of_their_tail(name, m):
    noise = Gamma(shape=0.5) if name == "gamma" else LAWS[name]()
    size, points = 100_000, np.array([-1.31, -0.41, 0.23, 1.11, 2.43])
    sums = noise.total(np.random.default_rng(0), np.full(size, m), size) / math.sqrt(m)
    expected = tail_of(noise, m).chance(points)
    errors = np.sqrt(expected * (1 - expected) / size)
    assert np.all(np.abs((sums > points[:, None]).mean(axis=1) - expected) <= 4.5 * errors)
