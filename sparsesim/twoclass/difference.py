"""The difference in Bayes risk between two classifiers, with a 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from sparsesim.twoclass.risk import Interval, RiskTally
from sparsesim.twoclass.simulation import Judge


class Differences(NamedTuple):
    """Sums over replicates of D, D² and D⁴, where D is one rule's loss less another's.

    A replicate's loss is π·(error under H0) + (1−π)·(error under H1); its mean is the Bayes risk.
    """

    total: float
    squares: float
    fourths: float

    def interval(self, replicates: int, prior: float) -> Interval:
        """Student's interval, after adding one made-up replicate on each side of 0.

        Without those it fails where the rules seldom disagree. For decisions at π = 1/2 this is
        the interval of Bonett and Price (2012). Their size is √(ΣD⁴/ΣD²), that of the differences
        which make up the variance; until a few decisions have differed it is that of a whole one.
        """
        step = math.sqrt(self.fourths / self.squares) if self.fourths else 1.0
        if step > min(prior, 1 - prior) * (1 - 1e-9):
            step = max(step, prior, 1 - prior)
        n = replicates + 2
        centre = self.total / n
        variance = (self.squares + 2 * step**2) / n - centre**2
        margin = float(stdtrit(n - 1, 0.975)) * math.sqrt(variance / (n - 1))
        estimate = self.total / replicates
        return Interval(
            estimate=estimate,
            low=max(-1.0, min(estimate, centre - margin)),
            high=min(1.0, max(estimate, centre + margin)),
        )


class PairedTally(NamedTuple):
    own: RiskTally
    differences: Differences


@dataclass(frozen=True)
class Pair:
    """Tallies one rule, and its differences from a reference on the same replicates."""

    own: Judge
    reference: Judge
    prior: float

    @property
    def rules(self) -> tuple[Any, Any]:
        return *self.own.rules, *self.reference.rules

    @property
    def key(self) -> str:
        return f"{self.own.key} less {self.reference.key} at {self.prior!r}"

    def tally(self, own: Any, reference: Any) -> PairedTally:
        errors = np.array([self.own.errors(own), self.reference.errors(reference)], dtype=float)
        under_h0, under_h1 = errors[0] - errors[1]
        gaps = self.prior * under_h0 + (1 - self.prior) * under_h1
        squares = gaps * gaps
        sums = Differences(gaps.sum(), squares.sum(), (squares * squares).sum())
        return PairedTally(self.own.tally(own), sums)

    def read(self, fields: Sequence[Any]) -> PairedTally:
        own, differences = fields
        return PairedTally(self.own.read(own), Differences(*differences))


def unpaired(own: Interval, reference: Interval) -> Interval:
    """From the two risks' own intervals, for independent draws (Newcombe's method)."""
    estimate = own.estimate - reference.estimate
    below = math.hypot(own.estimate - own.low, reference.high - reference.estimate)
    above = math.hypot(own.high - own.estimate, reference.estimate - reference.low)
    return Interval(estimate=estimate, low=estimate - below, high=estimate + above)
