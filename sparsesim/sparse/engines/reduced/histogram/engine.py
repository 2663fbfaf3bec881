"""The engine that feeds one draw of the histogram to every weight rule."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

import numpy as np

from sparsesim.noise import generator
from sparsesim.runner.contracts import Failure
from sparsesim.sparse.engines.reduced.histogram.edges import SINGLES
from sparsesim.sparse.engines.reduced.histogram.layout import layout_of
from sparsesim.sparse.engines.reduced.histogram.sampler import draw
from sparsesim.sparse.engines.reduced.sampler import Constants, Reduced
from sparsesim.sparse.model import Model, top_level
from sparsesim.sparse.rules.rule import RuleInCell
from sparsesim.sparse.rules.weighing import Weighted
from sparsesim.sparse.summaries.features import Features, FineBins
from sparsesim.twoclass.scores import Scores

_BATCH = 40_000  # entries drawn at once, which keeps the arrays in the processor's cache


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
