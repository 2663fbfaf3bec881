"""From error counts to Bayes and max risks with 95% intervals, for any two-class study.

A risk tally starts (errors under H0, errors under H1, replicates wrong under both).
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from sparsesim.experiment.protocol import Classifier, Settings
from sparsesim.fields import spell
from sparsesim.runner.contracts import Columns, Ledger, Sampler, Scorer, Total

Interval = tuple[float, float, float]
"""Estimate, lower limit, upper limit."""


def count_errors(wrong0: NDArray[np.bool_], wrong1: NDArray[np.bool_]) -> list[int]:
    """The tally of a block, from which replicates were wrong under each hypothesis."""
    return [int(np.count_nonzero(wrong)) for wrong in (wrong0, wrong1, wrong0 & wrong1)]


@lru_cache(maxsize=1 << 16)
def clopper_pearson(errors: int, n: int, alpha: float = 0.05) -> Interval:
    """The exact binomial interval, which keeps its coverage at 0 and 1."""
    low = float(betaincinv(errors, n - errors + 1, alpha / 2)) if errors else 0.0
    high = float(betaincinv(errors + 1, n - errors, 1 - alpha / 2)) if errors < n else 1.0
    return errors / n, low, high


def risks(total: Total, prior: float, alpha: float = 0.05) -> dict[str, Interval]:
    """Both risks with their intervals.

    The Bayes risk combines the two exact intervals as variances combine (Newcombe's method for
    paired proportions). The hypotheses may share draws, so their correlation is estimated and
    then raised by its standard error: it is never taken below 0, and is 1 when errors are rare.
    """
    n = total.replicates
    errors0, errors1, both = (int(count) for count in total.tally[:3])
    first, second = clopper_pearson(errors0, n, alpha), clopper_pearson(errors1, n, alpha)
    spread = math.sqrt(errors0 * (n - errors0) * errors1 * (n - errors1))
    rarest = min(errors0, errors1, n - errors0, n - errors1)
    measured = (n * both - errors0 * errors1) / spread if spread else 0.0
    correlation = min(1.0, max(0.0, measured + 1 / math.sqrt(rarest + 1)))

    def reach(side: int) -> float:
        a, b = prior * (first[side] - first[0]), (1 - prior) * (second[side] - second[0])
        return math.sqrt(a * a + b * b + 2 * correlation * a * b)

    bayes = prior * first[0] + (1 - prior) * second[0]
    return {
        "bayes_risk": (bayes, max(0.0, bayes - reach(1)), min(1.0, bayes + reach(2))),
        "max_risk": (max(first[0], second[0]), max(first[1], second[1]), max(first[2], second[2])),
    }


def measure(ledger: Ledger, sampler: Sampler, scorer: Scorer, settings: Settings) -> Total:
    """The row's total: all its replicates, or as many as `half_width` needs."""
    target = settings.half_width
    if target is None:
        return ledger.total(sampler, scorer, settings.replicates)

    def shortfall(total: Total) -> float:
        widest = max(high - low for _, low, high in risks(total, settings.prior).values())
        return min(widest / (2 * target), 1e9) ** 2

    return ledger.total(sampler, scorer, settings.replicates, shortfall)


def interval_columns(intervals: dict[str, Interval]) -> Columns:
    """Each interval as three columns: `name`, `name_low` and `name_high`."""
    return {
        name + suffix: value
        for name, interval in intervals.items()
        for suffix, value in zip(("", "_low", "_high"), interval, strict=True)
    }


def classifier_columns(classifier: Classifier, prior: float) -> Columns:
    """What every two-class table says of the classifier that was asked for."""
    options = dict(classifier.options)
    asked = sorted(classifier.options.model_fields_set, key=str.lower)
    return {
        "prior": prior,
        "classifier": classifier.label,
        "rule": classifier.name,
        "options": " ".join(f"{key}={spell(options[key])}" for key in asked),
    }


def risk_columns(total: Total, prior: float) -> Columns:
    """The result columns that every two-class table has."""
    n = total.replicates
    errors0, errors1, both = (int(count) for count in total.tally[:3])
    return {
        "replicates": n,
        "errors0": errors0,
        "errors1": errors1,
        "errors_both": both,
        "type1": errors0 / n,
        "type2": errors1 / n,
        **interval_columns(risks(total, prior)),
        **({"note": "never fires"} if errors0 == 0 and errors1 == n else {}),
    }
