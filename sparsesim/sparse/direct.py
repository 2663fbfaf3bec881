"""The direct engine: draws every coordinate, a tile at a time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sparsesim.noise import Array, generator
from sparsesim.runner.contracts import Tally
from sparsesim.sparse.coordinates import Request, Tile, requests
from sparsesim.sparse.model import Model
from sparsesim.sparse.rules import Rule
from sparsesim.sparse.scorers import Scorer
from sparsesim.sparse.statistics import Statistics, combine, concatenate, standardise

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


@dataclass(frozen=True)
class Direct:
    """One pair (SY, Z) serves both hypotheses and every built-in rule."""

    model: Model

    @property
    def key(self) -> str:
        return f"sparse Direct {self.model.key}"

    @property
    def seconds(self) -> float:
        d, m, k, _, _, noise, sigma_known = self.model
        drawing = noise.draw_seconds + min(m * noise.draw_seconds, noise.total_seconds)
        return 1e-6 + d * drawing + (d + k) * (4e-9 if sigma_known else 1.2e-8)

    def simulate(
        self, seeds: np.random.SeedSequence, size: int, scorers: Sequence[Scorer[Rule]]
    ) -> list[Tally]:
        wanted = list(dict.fromkeys(one for scorer in scorers for one in requests(scorer.rule)))
        measured = _Block(self.model, seeds, size).measure(wanted)

        def scores(rule: Rule) -> list[Array]:
            read = requests(rule)
            return [rule.score({k: v for one in read for k, v in h[one].items()}) for h in measured]

        return [scorer.tally(*scores(scorer.rule)) for scorer in scorers]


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
        return np.sqrt(np.maximum(squares / self.model.d, 1e-15))

    def _tiles(self, window: _Window, z: Array, sigmas: Array | None) -> list[Tile]:
        """Under H0 and H1, or one for both where they are alike."""
        model = self.model
        sy = model.noise.total(self.rng, model.m, z.shape)
        if model.m > 1:
            sy *= 1 / math.sqrt(model.m)
        sigma = [None, None] if sigmas is None else list(sigmas[:, window.rows])
        if not window.head:
            return [Tile(model, sy, z, one) for one in sigma[: 1 if sigmas is None else 2]]
        support = self._support(window)
        sy += model.a * math.sqrt(model.m) * support
        shifted = z + model.a * support
        return [Tile(model, sy, z, sigma[0], support), Tile(model, sy, shifted, sigma[1], support)]

    def measure(self, wanted: Sequence[Request]) -> list[dict[Request, Statistics]]:
        """Each request's statistics under H0 and H1."""
        noise: Iterable[tuple[_Window, Array]] = self._noise()
        sigmas = None
        if not self.model.sigma_known:
            kept = list(noise) if self.size * self.model.d <= _KEPT else []
            sigmas, noise = self._sigmas(kept or self._noise()), kept or noise

        segments: dict[bool, list[list[list[Statistics]]]] = {}
        for (head, _), band in groupby(noise, key=lambda item: item[0][:2]):
            totals: list[list[Statistics]] = [[{} for _ in wanted] for _ in range(2)]
            for window, z in band:
                for total, tile in zip(totals, self._tiles(window, z, sigmas), strict=False):
                    total[:] = [
                        combine([so_far, tile.measure(one)])
                        for so_far, one in zip(total, wanted, strict=True)
                    ]
            shared = not head and sigmas is None
            segments.setdefault(head, []).append([totals[0], totals[0 if shared else 1]])

        def whole(h: int, index: int) -> Statistics:
            parts = (concatenate([band[h][index] for band in bands]) for bands in segments.values())
            return combine(parts) if sigmas is None else standardise(combine(parts), sigmas[h])

        return [{one: whole(h, index) for index, one in enumerate(wanted)} for h in range(2)]
