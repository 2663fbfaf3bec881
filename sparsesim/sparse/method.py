"""One classifier in one cell: its engine, its threshold and its risks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsesim.config.validate import within
from sparsesim.errors import InputError
from sparsesim.experiment.protocol import Classifier, Settings
from sparsesim.noise import Gaussian, Rademacher
from sparsesim.runner.contracts import Columns, Ledger, Sampler, Tally
from sparsesim.sparse import engines, floor
from sparsesim.sparse.cell import Geometry
from sparsesim.sparse.classifiers import PluginOptions, Setting, settle
from sparsesim.sparse.model import Model
from sparsesim.sparse.plugin import Plugin
from sparsesim.sparse.scorers import Decision, tune
from sparsesim.sparse.vectors import HigherCriticism
from sparsesim.twoclass.risk import Interval, classifier_columns

_PILOT = {"reduced": 10_000, "direct": 2_000}


@dataclass(frozen=True)
class _Quadrature:
    """The Bayes floor as a sampler of one replicate, so that it is parallel and journalled."""

    model: Model
    seconds = 0.02

    @property
    def key(self) -> str:
        return f"sparse quadrature {self.model.key}"

    def simulate(
        self, seeds: np.random.SeedSequence, size: int, scorers: Sequence[Decision[Any]]
    ) -> list[Tally]:
        d, m, k, a = self.model[:4]
        return [floor.error_rates(d, m, k / d, a, scorer.threshold) for scorer in scorers]


class Method:
    """Raises `InputError` if the classifier cannot run in the cell."""

    def __init__(self, place: Geometry, model: Model, classifier: Classifier, settings: Settings):
        self.classifier, self.prior = classifier, settings.prior
        gamma_given = place.cell.gamma is not None
        setting = Setting(model.d, model.m, gamma_given, model.sigma_known, settings.prior)
        # A sum of signs can equal its threshold, and rounding must not decide such a tie.
        ties = isinstance(model.noise, Rademacher) and classifier.name != "max_ratio"
        self._slack = 1e-9 if ties and not isinstance(classifier.options, PluginOptions) else 0.0
        with within(f"classifier {classifier.label}"):
            self.settled = settle(classifier.name, classifier.options, setting)
            self.rule: object = self.settled.rule
            self.engine, self.sampler = self._choose(model, place.cell.sigma, settings)
            if self.engine == "quadrature" and self.tuned:  # the paper's is the best there is
                best = classifier.options.paper(self.settled.rule, setting)
                self.settled = self.settled._replace(threshold=best)
            self.seconds = self._seconds(settings.replicates)

    def _choose(self, model: Model, sigma: float, settings: Settings) -> tuple[str, Sampler]:
        name, options = self.classifier.name, self.classifier.options
        if isinstance(options, PluginOptions):
            chosen = engines.whole_vectors(model, name, options.input == "sample", settings.engine)
            folder = settings.folder
            extra = dict(sorted((options.model_extra or {}).items()))
            self.rule = Plugin(name, options.source(name, folder), extra, sigma, folder)
            return chosen
        if name == "hct":
            self.rule = HigherCriticism(model.m)
            return engines.whole_vectors(model, name, False, settings.engine)
        if name == "likelihood_ratio":
            if not isinstance(model.noise, Gaussian):
                raise InputError(f"it is the rule for Gaussian noise, not {model.noise}; drop one")
            if model.bernoulli and model.sigma_known and settings.engine != "direct":
                return "quadrature", _Quadrature(model)
        return engines.choose(model, self.settled.rule, settings.engine)

    def _seconds(self, replicates: int) -> float:
        if self.engine == "quadrature":
            return self.sampler.seconds
        if not replicates:
            raise InputError("replicates: must be at least 1")
        return self.sampler.seconds * (replicates + self.tuned * _PILOT[self.engine])

    @property
    def tuned(self) -> bool:
        return self.settled.threshold is None

    def columns(self) -> Columns:
        """The classifier as asked for, and the constants that it was given."""
        threshold = self.settled.threshold
        shown = threshold is not None and self.classifier.name != "adaptive"
        return {
            **classifier_columns(self.classifier, self.prior),
            **dict.fromkeys(("levels", "H", "c0", "combine", "b")),
            **self.settled.constants,
            "threshold": self.reported(threshold or 0.0) if shown else None,
            "threshold_rule": self.settled.threshold_rule,
            "engine": self.engine,
        }

    def reported(self, threshold: float) -> float:
        """A threshold on the paper's statistic."""
        if self.settled.threshold_rule == "given":
            return float(self.classifier.options.threshold)
        return threshold + self.settled.rule.origin

    def decision(self, ledger: Ledger) -> Decision[object]:
        threshold = self.settled.threshold
        if threshold is None:
            threshold = tune(ledger, self.sampler, self.rule, _PILOT[self.engine], self.prior)
        return Decision(self.rule, threshold + self._slack)

    def computed(self, ledger: Ledger) -> dict[str, Interval]:
        """Error rates and risks by quadrature, each within its numerical error."""
        first, second, error = ledger.pilot(self.sampler, self.decision(ledger), 1)[0]
        values = {
            "type1": first,
            "type2": second,
            "bayes_risk": self.prior * first + (1 - self.prior) * second,
            "max_risk": max(first, second),
        }
        return {k: (v, max(0.0, v - error), min(1.0, v + error)) for k, v in values.items()}
