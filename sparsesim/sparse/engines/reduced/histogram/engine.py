"""The engine that feeds one draw of the histogram to every weight rule."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from sparsesim.noise import Gaussian, generator
from sparsesim.runner.contracts import Failure
from sparsesim.sparse.engines.reduced.histogram.edges import SINGLES
from sparsesim.sparse.engines.reduced.histogram.layout import layout_of
from sparsesim.sparse.engines.reduced.histogram.sampler import draw
from sparsesim.sparse.engines.reduced.sampler import Constants, Reduced
from sparsesim.sparse.model import Model, top_level
from sparsesim.sparse.rules.rule import RuleInCell
from sparsesim.sparse.rules.weighing import Weighted, WeightFunction
from sparsesim.sparse.summaries.features import Features, FineBins
from sparsesim.twoclass.plugins import Plugin
from sparsesim.twoclass.scores import Scores
from sparsesim.weights.trial import check_heeds_count, check_samples

_BATCH = 40_000  # entries drawn at once, which keeps the arrays in the processor's cache


@lru_cache(maxsize=256)
def _check_at(plugin: Plugin, d: float) -> None:
    """Try the function on histograms of d z-scores, with signals on either side of detection."""
    rng, samples = generator(np.random.SeedSequence(0)), []
    for x in (0.3, 0.5, 0.6, 0.8):
        a, k = x * math.sqrt(math.log(d)), float(round(d**0.4))
        model = Model(d=d, m=1.0, k=k, a=a, bernoulli=False, noise=Gaussian(), sigma_known=True)
        scores = draw(rng, model, layout_of(model, True), 1)[0].scores
        samples.append(scores.take((0, np.flatnonzero(scores.count))))
    check_samples(plugin, samples)


@dataclass(frozen=True)
class Histogram(Reduced):
    draws = frozenset({Features, FineBins})
    fine: bool

    @classmethod
    def serving(cls, model: Model, constants: Constants) -> Self | None:
        return cls(model, fine=FineBins in constants) if Features in constants else None

    @property
    def seconds(self) -> float:
        level = top_level(self.model.d)
        bins = min(1500.0, 80 * level) if self.fine else min(500.0, 18 * level)
        each = (7e-8 if self.model.sigma_known else 1.3e-7) + self.model.noise.total_seconds
        return (SINGLES + bins) * each + 2e-5 * self.fine

    @property
    def accurate_from(self) -> float:
        return 0.0 if self.model.sigma_known or self.model.noise.is_normal else 1e3

    def check(self, rule: RuleInCell) -> None:
        """Refuse a user's function whose weights would be wrong on a histogram."""
        if isinstance(rule, WeightFunction):
            check_heeds_count(rule.plugin, two_sided=False)
            _check_at(rule.plugin, self.model.d)

    def run(
        self, seeds: np.random.SeedSequence, size: int, rules: Sequence[RuleInCell]
    ) -> list[Scores | Failure]:
        rng, layout = generator(seeds), layout_of(self.model, self.fine)
        batch = _BATCH // (len(layout.edge) + 2 * int(SINGLES)) + 32
        with ExitStack() as stack:
            weighings = [
                stack.enter_context(rule.weighing(seeds))
                for rule in rules
                if isinstance(rule, Weighted)
            ]
            for done in range(0, size, batch):
                if not (going := [one for one in weighings if one.failure is None]):
                    break
                null, alternative = draw(rng, self.model, layout, min(batch, size - done))
                for weighing in going:
                    weighing.add(null, alternative)
        return [weighing.result() for weighing in weighings]
