"""The direct engine: draws every coordinate, a tile at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sparsesim.noise import Array, generator
from sparsesim.runner.contracts import Failure
from sparsesim.sparse.model import Model
from sparsesim.sparse.rules.rule import RuleInCell
from sparsesim.sparse.summaries import Coordinates, Need, Summaries, Summary
from sparsesim.twoclass.scores import Scores

_TILE = 1 << 17
_KEPT = 1 << 24  # with σ unknown Z is read twice: up to this many values are kept, more are redrawn


class _Window(NamedTuple):
    """A tile's replicates and coordinates. The support comes first, within the head."""

    head: bool
    rows: slice
    start: int
    stop: int


def _windows(size: int, head: int, d: int) -> Iterator[_Window]:
    for in_head, first, last in ((True, 0, head), (False, head, d)):
        if last > first:
            height = max(1, _TILE // (last - first))
            for row in range(0, size, height):
                rows = slice(row, min(row + height, size))
                for start in range(first, last, _TILE):
                    yield _Window(in_head, rows, start, min(start + _TILE, last))


def support_sizes(rng: np.random.Generator, model: Model, size: int) -> Array:
    if model.bernoulli:
        return rng.binomial(int(model.d), model.k / model.d, size).astype(float)
    return np.full(size, model.k)


def estimated_sigma(squares: Array, d: float) -> Array:
    """σ̂ = √(ΣZ²/d), kept above 0."""
    return np.sqrt(np.maximum(squares / d, 1e-15))


@dataclass(frozen=True)
class Direct:
    """One pair (SY, Z) serves both hypotheses and every built-in rule."""

    model: Model
    name = "direct"

    @property
    def key(self) -> str:
        return f"sparse Direct {self.model.key}"

    @property
    def seconds(self) -> float:
        model, noise = self.model, self.model.noise
        drawing = noise.draw_seconds + min(model.m * noise.draw_seconds, noise.total_seconds)
        summarising = 4e-9 if model.sigma_known else 1.2e-8
        return 1e-6 + model.d * drawing + (model.d + model.k) * summarising

    def run(
        self, seeds: np.random.SeedSequence, size: int, rules: Sequence[RuleInCell]
    ) -> list[Scores | Failure]:
        needs = list(dict.fromkeys(need for rule in rules for need in rule.needs))
        measured = _Block(self.model, seeds, size).measure(needs)
        results = []
        for rule in rules:
            null, alternative = (Summaries(one[need] for need in rule.needs) for one in measured)
            results.append(rule.scores(null, alternative, seeds))
        return results


class _Block:
    def __init__(self, model: Model, seeds: np.random.SeedSequence, size: int) -> None:
        self.model, self.size = model, size
        self.rng = generator(seeds)
        self.z_seeds = np.random.SeedSequence(self.rng.integers(1 << 63, size=2).tolist())
        self.sizes = support_sizes(self.rng, model, size)

    def _noise(self) -> Iterator[tuple[_Window, Array]]:
        """Z under H0; the same on every call."""
        rng = generator(self.z_seeds)
        for window in _windows(self.size, int(self.sizes.max()), int(self.model.d)):
            shape = (window.rows.stop - window.rows.start, window.stop - window.start)
            yield window, self.model.noise.draw(rng, shape)

    def _support(self, window: _Window) -> Array:
        return (np.arange(window.start, window.stop) < self.sizes[window.rows, None]).astype(float)

    def _sigmas(self, noise: Iterable[tuple[_Window, Array]]) -> Array:
        """σ̂ under H0 and H1."""
        squares = np.zeros((2, self.size))
        for window, z in noise:
            if window.head:
                both = np.array([z, z + self.model.a * self._support(window)])
                squares[:, window.rows] += np.vecdot(both, both)
            else:
                squares[:, window.rows] += np.vecdot(z, z)
        return estimated_sigma(squares, self.model.d)

    def _tiles(self, window: _Window, z: Array, sigmas: Array | None) -> list[Coordinates]:
        """Under H0 and H1, or one for both where they are alike."""
        model = self.model
        sy = model.noise.total(self.rng, model.m, z.shape)
        if model.m > 1:
            sy *= 1 / math.sqrt(model.m)
        sigma = [None, None] if sigmas is None else list(sigmas[:, window.rows])
        if not window.head:
            return [
                Coordinates(model, sy=sy, z=z, sigma=one)
                for one in sigma[: 1 if sigmas is None else 2]
            ]
        support = self._support(window)
        sy += model.a * math.sqrt(model.m) * support
        return [
            Coordinates(model, sy=sy, z=point, sigma=one, support=support)
            for point, one in zip((z, z + model.a * support), sigma, strict=True)
        ]

    def measure(self, needs: Sequence[Need]) -> list[dict[Need, Summary]]:
        """The summary for each need, under H0 and under H1."""
        noise: Iterable[tuple[_Window, Array]] = self._noise()
        sigmas = None
        if not self.model.sigma_known:
            kept = list(noise) if self.size * self.model.d <= _KEPT else []
            sigmas, noise = self._sigmas(kept or self._noise()), kept or noise

        # For the head and for the rest: each band of replicates, by hypothesis and need.
        segments: dict[bool, list[list[dict[Need, Summary]]]] = {}
        for (head, _), band in groupby(noise, key=lambda item: (item[0].head, item[0].rows)):
            totals: list[dict[Need, Summary]] = [{}, {}]
            for window, z in band:
                for total, tile in zip(totals, self._tiles(window, z, sigmas), strict=False):
                    for need in needs:
                        part = need.of(tile)
                        total[need] = total[need] + part if need in total else part
            shared = not head and sigmas is None
            segments.setdefault(head, []).append([totals[0], totals[0 if shared else 1]])

        def whole(hypothesis: int, need: Need) -> Summary:
            first, *rest = (
                need.kind.concatenate([band[hypothesis][need] for band in bands])
                for bands in segments.values()
            )
            summary = sum(rest, first)
            return summary if sigmas is None else summary.rescaled(sigmas[hypothesis])

        return [{need: whole(hypothesis, need) for need in needs} for hypothesis in (0, 1)]
