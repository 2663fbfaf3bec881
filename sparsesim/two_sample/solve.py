"""What `solve` can find with two samples: the groups' sizes, or the effect size."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sparsesim.errors import InputError
from sparsesim.experiment.protocol import Classifier, Goal, Settings
from sparsesim.noise import Array
from sparsesim.runner.contracts import WORKER_MEMORY, Columns, Ledger, Total
from sparsesim.two_sample.cell import LARGEST_EFFECT, SIZES, Cell
from sparsesim.two_sample.engines.direct import SAMPLE_BYTES
from sparsesim.two_sample.method import TwoSampleMethod, rule_of
from sparsesim.two_sample.rules import Oracle
from sparsesim.twoclass.method import Method
from sparsesim.twoclass.risk import Interval, RiskTally
from sparsesim.twoclass.search import Crossing
from sparsesim.twoclass.solve import Unknown

_ORACLE = Classifier(name="oracle", label="oracle", options=Oracle())


class _CellKey(Unknown):
    """A key that the cell leaves out."""

    key: str
    conflicts: tuple[str, ...]
    """The keys that would set it."""

    def __init__(self, cell: Cell, classifier: Classifier, settings: Settings, goal: Goal) -> None:
        if given := cell.given(*self.conflicts):
            raise InputError(f"{given[0]}: leave it out when solving for {goal.key}")
        self.cell, self.classifier, self.settings, self.goal = cell, classifier, settings, goal
        self.keys = cell.asked()

    def at(self, point: float) -> Cell:
        return self.cell.model_copy(update={self.key: point})

    def columns(self, first: Method) -> Columns:
        ends = dict.fromkeys((f"{self.key}_low", f"{self.key}_high", "oracle_risk"))
        return self.cell.columns() | first.columns | ends

    def method(self, point: float) -> TwoSampleMethod:
        return TwoSampleMethod(self.at(point).model(), self.classifier, self.settings)

    def oracle(self, point: float) -> TwoSampleMethod:
        """Its max risk is least when it takes the classes to be equally likely."""
        prior = 0.5 if self.goal.metric == "max_risk" else self.settings.prior
        return TwoSampleMethod(self.at(point).model(), _ORACLE, replace(self.settings, prior=prior))

    def oracle_risk(self, point: float, ledger: Ledger) -> float:
        """To a twentieth of itself, or of the target."""
        method = self.oracle(point)

        def risk(total: Total[RiskTally]) -> Interval:
            return total.tally.risks(total.replicates, method.settings.prior).bayes_risk

        def shortfall(total: Total[RiskTally]) -> float:
            estimate, low, high = risk(total)
            return (10 * (high - low) / max(estimate, self.goal.risk)) ** 2

        return risk(method.measure(ledger, shortfall)).estimate

    def answer(self, crossing: Crossing, ledger: Ledger) -> Columns:
        columns: Columns = {}
        if (found := crossing.estimate) is not None:
            columns = self.at(found).columns() | self.method(found).columns
        return columns | {f"{self.key}_low": crossing.low, f"{self.key}_high": crossing.high}

    def _needed(self) -> float:
        """Roughly the t-score that a rule needs of the k features, to stand out or to add up."""
        d, k = self.cell.d, self.cell.signal_features
        return math.sqrt(1 + 2 * math.log(d / k)) * min(1.0, 3 * (d / k**2) ** 0.25)


class SampleSize(_CellKey):
    """n, the size of class 1; that of class 2 is `ratio` times as large."""

    key, conflicts, whole = "n", SIZES, True

    def scan(self) -> tuple[float, float, Array]:
        """From 3 in the smaller group. Where each sample must be drawn, it gives up sooner."""
        cell, ratio = self.cell, self.cell.ratio or 1.0
        low, total = max(3, math.ceil(2.5 / ratio + 1e-9)), 2e5 if cell.noise.is_normal else 1e4
        if rule_of(self.classifier, self.settings).needs_samples:
            total = min(2e3, 0.5 * WORKER_MEMORY / (SAMPLE_BYTES * cell.d))
        high = float(f"{total / (1 + ratio):.1g}")
        return low, max(2 * low, high), np.rint(np.exp2(np.arange(60) / 2))

    def guess(self) -> float:
        return (1 + 1 / (self.cell.ratio or 1)) * (
            self._needed() / max(self.cell.effect_size or 0, 1e-3)
        ) ** 2

    def answer(self, crossing: Crossing, ledger: Ledger) -> Columns:
        best = self.oracle_risk(self.scan()[0], ledger)
        return super().answer(crossing, ledger) | {"oracle_risk": best}


class EffectSize(_CellKey):
    key, conflicts, whole = "effect_size", ("effect_size",), False

    def scan(self) -> tuple[float, float, Array]:
        """From a tenth of what the oracle needs of independent features."""
        distance = max(0.1, -2 * float(ndtri(self.goal.risk)))
        low = float(f"{0.1 * distance / math.sqrt(self.cell.signal_features):.1g}")
        return low, LARGEST_EFFECT, np.exp2(np.arange(-60, 28) / 2).round(12)

    def guess(self) -> float:
        return self._needed() / self.cell.groups().scale

    def answer(self, crossing: Crossing, ledger: Ledger) -> Columns:
        columns = super().answer(crossing, ledger)
        if crossing.estimate is not None:
            columns["oracle_risk"] = self.oracle_risk(float(f"{crossing.estimate:.7g}"), ledger)
        return columns


UNKNOWNS: dict[str, type[_CellKey]] = {"n": SampleSize, "signal": EffectSize}
