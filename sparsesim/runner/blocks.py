"""The unit of work. Its size and its random stream come from fixed formulas, never from timing."""

import hashlib
import itertools
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparsesim.runner.contracts import Failure, Sampler, Scorer, Tally

BLOCK_SECONDS = 0.25
_OVERHEAD_SECONDS = 5e-4
_SIZES = (250, 250, 500, 1000, 1000, 2000, 2000, 3000, 5000, 5000, 10_000, 10_000, 20_000)
"""Small at first, so that rows can stop early. The running totals are round numbers."""

Outcomes = dict[str, Tally | Failure]
"""What one block gave, by the digest of each scorer's key."""


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def stream_of(key: str, seed: int | None) -> str:
    """The name of a sampler's sequence of blocks. Pilots have no seed."""
    return digest(f"{seed} {key}")


def layout(seconds: float, replicates: int) -> Iterator[tuple[int, int]]:
    """Each block's index and size. Only the last one's size depends on `replicates`."""
    largest = max(1, int(BLOCK_SECONDS / max(seconds, 1e-9)))
    for index, size in enumerate(itertools.chain(_SIZES, itertools.repeat(_SIZES[-1]))):
        if replicates <= 0:
            return
        size = min(size, largest, replicates)
        yield index, size
        replicates -= size


@dataclass(slots=True)
class Block:
    """`size` replicates of one sampler, to be scored by each of `scorers`."""

    sampler: Sampler
    stream: str
    index: int
    size: int
    scorers: dict[str, Scorer[Any]]

    @property
    def seconds(self) -> float:
        return _OVERHEAD_SECONDS + self.size * self.sampler.seconds

    def simulate(self) -> Outcomes:
        """An error here fails this block's rows, and leaves the rest of the run to go on."""
        seeds = np.random.SeedSequence(int(self.stream, 16), spawn_key=(self.index,))
        try:
            tallies = self.sampler.simulate(seeds, self.size, list(self.scorers.values()))
            return dict(zip(self.scorers, map(_portable, tallies), strict=True))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            return dict.fromkeys(self.scorers, Failure(f"{error!r} in {place}"))


def _portable(tally: Any) -> Any:
    """Python's own lists and numbers, so that a fresh tally equals one read from the journal."""
    if isinstance(tally, Failure):
        return tally
    if isinstance(tally, list | tuple):
        return list(map(_portable, tally))
    return tally.tolist() if isinstance(tally, np.generic | np.ndarray) else tally
