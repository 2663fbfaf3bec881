"""From a block's scores to its tally: error counts, or what `oracle_tuned` needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from sparsesim.noise import Array
from sparsesim.runner.contracts import Failure, Ledger, Sampler, Tally
from sparsesim.twoclass.risk import count_errors

AnyRule = TypeVar("AnyRule", covariant=True)
_ONE_TASK = 2.0  # seconds: a quicker pilot runs as one block, which keeps only its cut-off


class Scorer(Protocol[AnyRule]):
    """A rule, and what to keep of its scores under H0 and H1."""

    @property
    def rule(self) -> AnyRule: ...

    def tally(self, null: Array, alternative: Array) -> Tally: ...


@dataclass(frozen=True)
class Decision(Generic[AnyRule]):
    """The risk tally, then how many scores were infinite: that is how ψ^pre's decisions show."""

    rule: AnyRule
    threshold: float

    @property
    def key(self) -> str:
        return f"{self.rule!r} > {self.threshold!r}"

    def tally(self, null: Array, alternative: Array) -> Tally:
        if np.isnan(null).any() or np.isnan(alternative).any():
            raise FloatingPointError(f"{self.rule!r} scored NaN")
        infinite = np.count_nonzero(np.isinf(null)) + np.count_nonzero(np.isinf(alternative))
        errors = count_errors(null > self.threshold, alternative <= self.threshold)
        return [*errors, int(infinite)]


@dataclass(frozen=True)
class Pilot(Generic[AnyRule]):
    """Every score, or with a `prior` only the best cut-off."""

    rule: AnyRule
    prior: float | None = None

    @property
    def key(self) -> str:
        return f"{self.rule!r} pilot {self.prior!r}"

    def tally(self, null: Array, alternative: Array) -> Tally:
        scores = np.clip([null, alternative], -1e307, 1e307)
        if self.prior is not None:
            return [best_cutoff(scores, self.prior)]
        flat: list[float] = scores.ravel().tolist()
        return flat


def best_cutoff(scores: Array, prior: float) -> float:
    """The threshold of least Bayes risk on scores under H0 (row 0) and H1 (row 1).

    It lies midway between scores that differ by more than rounding.
    """
    values = np.unique(scores)
    apart = np.diff(values) > 1e-12 * np.maximum(np.abs(values[1:]), np.median(np.abs(scores)))
    margin = np.maximum(1.0, np.abs(values[[0, -1]]))
    middles = (values[:-1] / 2 + values[1:] / 2)[apart]
    cuts = np.concatenate([[values[0] - margin[0]], middles, [values[-1] + margin[1]]])
    accepted = [np.searchsorted(np.sort(one), cuts, side="right") for one in scores]
    loss = (1 - prior) * accepted[1] - prior * accepted[0]
    best = np.flatnonzero(loss <= loss.min() + 1e-9)
    return float(cuts[best[len(best) // 2]])


@dataclass(frozen=True)
class _WholePilot:
    """A sampler whose one replicate is a whole pilot."""

    sampler: Sampler
    replicates: int

    @property
    def key(self) -> str:
        return f"{self.replicates} of {self.sampler.key}"

    @property
    def seconds(self) -> float:
        return self.replicates * self.sampler.seconds

    def simulate(
        self, seeds: np.random.SeedSequence, size: int, scorers: Sequence[Any]
    ) -> Sequence[Tally | Failure]:
        return self.sampler.simulate(seeds, self.replicates, scorers)


def tune(ledger: Ledger, sampler: Sampler, rule: object, replicates: int, prior: float) -> float:
    """The `oracle_tuned` threshold."""
    whole = _WholePilot(sampler, replicates)
    if whole.seconds <= _ONE_TASK:
        return float(ledger.pilot(whole, Pilot(rule, prior), 1)[0][0])
    blocks = ledger.pilot(sampler, Pilot(rule), replicates)
    return best_cutoff(np.hstack([np.reshape(block, (2, -1)) for block in blocks]), prior)
