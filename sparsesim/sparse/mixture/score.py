"""The mixture rule's score, log L. The data are in units of σ.

With f(s; p, μ) = log(1 − p + p·exp(μs − μ²/2)), component g = (p, a) has

    A_g = Σ_j f(SY_j; p, a√m), the log likelihood of the training sample, and
    D_g = Σ_j f(SZ_j; p, a√(m+1)) − A_g, the log L of a rule that knows p and a.

Then L = Σ_g posterior_g·exp(D_g), where the posterior is proportional to weight_g·exp(A_g).
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from sparsesim.noise import Array
from sparsesim.sparse.mixture.prior import Prior
from sparsesim.sparse.mixture.quadrature import normal_density, panels
from sparsesim.sparse.mixture.spline import Knots, total
from sparsesim.sparse.model import top_level

_LARGEST_Z = 1e3
_CACHED = 1 << 13  # coordinates whose temporaries stay in the cache
_TIE = 1e-9  # a smaller log L is rounding error: no component sees anything


class Histogram(NamedTuple):
    """Some coordinates, as their excess over what pure noise would give on average.

    At d = 1e300 the fluctuations would be lost in the totals.
    """

    excess: Array
    """Weights on the knots: channels × rows × replicates."""
    share: Array
    """For each replicate, the share of the d coordinates whose average was taken away."""

    def plus(self, other: "Histogram") -> "Histogram":
        return Histogram(excess=self.excess + other.excess, share=self.share + other.share)


class Channel(NamedTuple):
    """A coordinate adds `mass` at `position`."""

    position: Array
    mass: Array | float = 1.0


class Score(ABC):
    """The tables that turn a histogram into log L. They do not depend on the true signal."""

    noise_masses: tuple[float, ...]
    """The mean mass of a coordinate of pure noise, in each channel."""

    def __init__(self, d: float, m: float, prior: Prior) -> None:
        self.d, self.m, self.prior = d, m, prior
        self._p, self._a = self.prior.p[:, None], self.prior.a[:, None]
        top = top_level(d)
        self._largest_sy = 2 * self.prior.a.max() * math.sqrt(m) + top + 12
        self.knots = Knots(min(0.22, 1.9 / top), top + 12, self._largest_sy + _LARGEST_Z)
        self._training, self._training_mean = self._log_likelihoods(self._a * math.sqrt(m))
        self._unit = min(max(1.0, d * (m / 1e295)), 1e300)  # A_g can reach 1000·d·m

        nodes, widths = panels(self.knots.even)
        self._noise = np.zeros((self.knots.rows, 1))
        self.knots.add(self._noise, nodes, widths * normal_density(nodes), np.zeros(1, np.intp))

    @abstractmethod
    def _channels(self, sy: Array, z: Array, z_excess_variance: Array | float) -> list[Channel]: ...

    @abstractmethod
    def sums(self, histogram: Histogram) -> tuple[Array, Array]:
        """A_g, scaled down where it might overflow, and D_g: each components × replicates."""

    def channels(
        self, sy: Array, z: Array, z_excess_variance: Array | float = -1.0
    ) -> list[Channel]:
        """What a coordinate adds; given Var(Z) − 1, what it adds on average around these means.

        Values far beyond the strongest component's are cut back. They decide as they did before.
        """
        sy, z = sy.clip(-_LARGEST_Z, self._largest_sy), z.clip(-_LARGEST_Z, _LARGEST_Z)
        return self._channels(sy, z, z_excess_variance)

    def empty(self, size: int) -> Histogram:
        shape = len(self.noise_masses), self.knots.rows, size
        return Histogram(excess=np.zeros(shape), share=np.zeros(size))

    def add(
        self,
        to: Histogram,
        sy: Array,
        z: Array,
        counts: Array | float,
        replicates: NDArray[np.intp],
    ) -> None:
        """Add `counts` coordinates at each (SY, Z). The arguments broadcast together."""
        for weights, channel in zip(to.excess, self.channels(sy, z), strict=True):
            self.knots.add(weights, channel.position, channel.mass * counts, replicates)

    def histogram(self, sy: Array, z: Array) -> Histogram:
        """Of arrays that are replicates × coordinates."""
        size, count = sy.shape
        histogram = self.empty(size)
        for start in range(0, count, width := max(1, _CACHED // size)):
            some = slice(start, start + width)
            self.add(histogram, sy[:, some], z[:, some], 1.0, np.arange(size)[:, None])
        histogram.excess[:] -= np.multiply.outer(self.noise_masses, count * self._noise)
        histogram.share[:] = count / self.d
        return histogram

    def log_ratio(self, training: Array, test: Array) -> Array:
        """log L for each replicate, from the `sums` over all the coordinates."""
        log_posterior = training - training.max(axis=0)
        if self._unit > 1:
            log_posterior = np.maximum(log_posterior, -1e306 / self._unit) * self._unit
        log_posterior += self.prior.log_weight[:, None]
        log_ratio = _log_sum_exp(log_posterior + test) - _log_sum_exp(log_posterior)
        return np.where(np.abs(log_ratio) < _TIE, 0.0, log_ratio)

    def _scaled_total(self, table: Array, mean: Array, excess: Array, share: Array) -> Array:
        """Σf in units of `_unit`, given f's table and the mean of its sum over pure noise."""
        if self._unit > 1:
            excess, share = excess / self._unit, share / self._unit
        return total(table, excess) + np.outer(mean, share)

    def _log_odds(self, mu: Array) -> Array:
        """That a coordinate is on the support, given its value: components × knots."""
        log_odds: Array = logit(self._p) + mu * (self.knots.positions - mu / 2)
        return log_odds

    def _table(self, values: Array, slopes: Array) -> Array:
        table = self.knots.table(values, slopes)
        table[np.abs(table) < max(1e-15 / self.d, 1e-307)] = 0.0  # subnormal numbers are slow
        return table

    def _log_likelihoods(self, mu: Array) -> tuple[Array, Array]:
        """The table of f(·; p, μ), and the mean of its sum over d coordinates of pure noise.

        That mean is a tiny difference of large parts, so x = e^f − 1, whose mean is 0, is taken
        from f first. That is needless, and the knots too few, where μ is far out.
        """
        log_odds = self._log_odds(mu)
        exponent = mu * (self.knots.positions - mu / 2)
        f = np.log1p(self._p * np.expm1(np.minimum(exponent, 700.0)))
        f = np.where(exponent < 700, f, np.log1p(-self._p) + np.logaddexp(0.0, log_odds))
        s, even = self.knots.even, f[:, self.knots.even_knots]
        counts = normal_density(s, self.d) * self.knots.step
        near = np.minimum(mu, s[-1])
        counted_x = self._p * (normal_density(s - near, self.d) * self.knots.step - counts)
        small = np.clip(even, -1e-3, 1e-3)
        series = -(counts * small) * small * (1 / 2 + small * (1 / 6 + small / 24))
        centred = np.where(small == even, series, counts * even - counted_x)
        mean = np.where(mu[:, 0] < s[-1] - 8, centred.sum(axis=1), even @ counts)
        return self._table(f, mu * expit(log_odds)), mean


def _log_sum_exp(terms: Array) -> Array:
    """Along the first axis; several times faster than SciPy's."""
    largest = terms.max(axis=0)
    log_sum: Array = largest + np.log(np.exp(np.maximum(terms - largest, -50.0)).sum(axis=0))
    return log_sum
