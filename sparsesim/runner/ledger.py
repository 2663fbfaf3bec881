"""The finished blocks, and one row's view of them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sparsesim.runner.blocks import Outcomes, digest, layout, stream_of
from sparsesim.runner.contracts import AnyTally, Failed, Failure, Sampler, Scorer, Tally, Total

_NOTHING: dict[Any, Any] = {}
_LOOKAHEAD = 2000


class Tallies:
    """What every finished block gave, by stream and then by index and size."""

    def __init__(self) -> None:
        self.streams: dict[str, dict[tuple[int, int], Outcomes]] = {}
        self.asked: set[str] = set()
        """The streams that some row has looked at."""

    def at(self, stream: str, index: int, size: int) -> Outcomes:
        """One block's outcomes, to read or add to."""
        return self.streams.setdefault(stream, {}).setdefault((index, size), {})


@dataclass(slots=True)
class Request:
    """One scorer's tallies over the first `replicates` of one stream."""

    tallies: Tallies
    sampler: Sampler
    stream: str
    scorer: Scorer[Any]
    name: str
    replicates: int
    pilot: bool
    enough: float = math.inf
    """Where the row may stop early, a low guess at the replicates that it needs."""
    reached: int = 0
    """The replicates that `finished` has found."""

    def walk(self) -> Iterator[tuple[int, int, Tally | Failure | None]]:
        done = self.tallies.streams.get(self.stream, _NOTHING)
        for place in layout(self.sampler.seconds, self.replicates):
            yield *place, done.get(place, _NOTHING).get(self.name)

    def finished(self) -> Iterator[tuple[int, Tally]]:
        """Sizes and tallies in order, raising at the first block that has none."""
        for _, size, tally in self.walk():
            if tally is None:
                raise Missing(self)
            if isinstance(tally, Failure):
                raise Failed(tally.reason)
            self.reached += size
            yield size, tally

    def gaps(self, piece: int = 0, pieces: int = 1, least: int = 1) -> Iterator[tuple[int, int]]:
        """The next blocks to run among every `pieces`-th; at least `least` if that many remain."""
        reached = found = done = 0
        for index, size, tally in self.walk():
            if isinstance(tally, Failure) or found > _LOOKAHEAD + done:
                return
            if reached >= self.enough and found >= least:
                return
            reached += size
            if tally is not None:
                done += 1
            elif index % pieces == piece:
                found += 1
                yield index, size


class Missing(Exception):
    """A row asked for blocks that have not been run."""

    def __init__(self, request: Request) -> None:
        self.request = request


class RowLedger:
    """The `Ledger` of one row. Answers are kept, so asking a many-staged row again is cheap."""

    __slots__ = ("answers", "first", "position", "seed", "tallies")

    def __init__(self, tallies: Tallies, seed: int) -> None:
        self.tallies, self.seed = tallies, seed
        self.answers: dict[tuple[int, str, str, int], Total[Any]] = {}
        self.position = 0
        self.first = ""
        """The key of the first sampler that the row asked about."""

    def _request(
        self, sampler: Sampler, scorer: Scorer[Any], replicates: int, pilot: bool
    ) -> Request:
        key = sampler.key
        self.first = self.first or key
        stream = stream_of(key, None if pilot else self.seed)
        self.tallies.asked.add(stream)
        return Request(self.tallies, sampler, stream, scorer, digest(scorer.key), replicates, pilot)

    def total(
        self,
        sampler: Sampler,
        scorer: Scorer[AnyTally],
        replicates: int,
        shortfall: Callable[[Total[AnyTally]], float] | None = None,
    ) -> Total[AnyTally]:
        self.position += 1
        question = self.position, sampler.key, scorer.key, replicates
        if question not in self.answers:
            request = self._request(sampler, scorer, replicates, pilot=False)
            self.answers[question] = _sum(request, shortfall)
        return self.answers[question]

    def pilot(self, sampler: Sampler, scorer: Scorer[AnyTally], replicates: int) -> list[AnyTally]:
        request = self._request(sampler, scorer, replicates, pilot=True)
        return [scorer.read(tally) for _, tally in request.finished()]


def _add(first: Any, second: Any) -> Any:
    """The sum of two tallies, or of two of their fields."""
    if isinstance(first, list):
        return list(map(_add, first, second))
    if isinstance(first, dict):
        return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}
    return first + second


def _sum(request: Request, shortfall: Callable[[Total[Any]], float] | None) -> Total[Any]:
    """Added in block order, so that sums of floats do not depend on who ran what when."""
    count, read = 0, request.scorer.read
    summed: Tally = []
    if shortfall:
        request.enough = 0
    for size, tally in request.finished():
        summed = _add(summed, tally) if count else tally
        count += size
        if shortfall:
            factor = shortfall(Total(count, read(summed)))
            if factor <= 1:
                break
            # Where errors are rare an interval shrinks like 1/n, so the root does not overshoot.
            request.enough = count * min(8.0, math.sqrt(factor))
    return Total(count, read(summed))
