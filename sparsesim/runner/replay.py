"""Checking that a plug-in still gives what the journal says, before its work is reused.

Each row replays the start of its work in each journal file that holds some. A file is one process's
work, so one difference discards all of that plug-in's work in the file.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from sparsesim.runner.blocks import Block
from sparsesim.runner.ledger import Request, Tallies
from sparsesim.runner.planner import Group
from sparsesim.runner.traces import Limit, PluginId
from sparsesim.runner.trials import Trial, run_trials
from sparsesim.runner.workers.local import Workers

_SECONDS = 1.0
"""For all the replays of a run together, beyond the two replicates that each always runs."""
_SHARE, _LEAST_REPLICATES = 1 / 8, 16
"""Within that time, a replay runs this share of the replicates that it vouches for."""


class Doubt(Enum):
    """Why a replay did not confirm a plug-in's work."""

    CHANGED = "it now gives other results"
    FAILS = "it now fails"
    UNREPEATABLE = (
        "it gives other results each time. Draw only from `rng`, `np.random` or `random`, and "
        "keep nothing between calls"
    )


class _Work(NamedTuple):
    """The blocks that one file holds for one request, and how much of them to replay."""

    request: Request
    file: Path
    places: list[tuple[int, int]]
    """Each block's index and size."""
    limit: Limit

    def further(self, first: Trial) -> Iterator[tuple[int, int]]:
        """The blocks after the first that fit within the limit, at the speed of that trial."""
        seconds = first.other_seconds + sum(trace.seconds for trace in first.traces.values())
        most = min(self.limit.replicates, self.limit.seconds / max(seconds, 1e-9))
        replicates = self.places[0][1]
        for index, size in self.places[1:]:
            if (replicates := replicates + size) > most:
                return
            yield index, size


def _work(groups: Sequence[Group]) -> Iterator[_Work]:
    requests = {
        (request.stream, request.name, group.piece, group.pieces): request
        for group in groups
        for entry in group.entries
        for request in entry.ledger.to_replay
    }
    for (stream, name, piece, pieces), request in requests.items():
        traced = request.tallies.traced[stream, name]
        by_file: dict[Path, list[tuple[int, int]]] = {}
        for index, size in sorted(traced):
            if index % pieces == piece:
                by_file.setdefault(traced[index, size].file, []).append((index, size))
        for file, places in by_file.items():
            limit = Limit(
                replicates=max(_LEAST_REPLICATES, _SHARE * sum(size for _, size in places)),
                seconds=_SECONDS / len(requests) / len(by_file),
            )
            yield _Work(request=request, file=file, places=places, limit=limit)


def _doubts(
    tallies: Tallies, work: Sequence[_Work], workers: Workers
) -> dict[tuple[Path, PluginId], Doubt]:
    blocks = [one.request.block(*one.places[0], one.limit) for one in work]
    trials = run_trials(blocks, workers)
    further = [
        one.request.block(*place, Limit(replicates=math.inf, seconds=math.inf))
        for one, first in zip(work, trials, strict=True)
        for place in one.further(first)
    ]
    doubts: dict[tuple[Path, PluginId], Doubt] = {}
    differing: dict[PluginId, Block] = {}
    for block, trial in zip(blocks + further, trials + run_trials(further, workers), strict=True):
        (name,) = block.scorers
        file, recorded = tallies.traced[block.stream, name][block.index, block.size]
        for plugin, sums in recorded.items():
            if trial.failure or plugin not in trial.traces:
                doubts.setdefault((file, plugin), Doubt.FAILS)
            elif not trial.traces[plugin].matches(sums):
                doubts[file, plugin] = Doubt.CHANGED
                differing.setdefault(plugin, block)
    for plugin, block in differing.items():
        once, again = (trial.traces.get(plugin) for trial in run_trials([block] * 2, workers, 2))
        if once and again and not once.matches(again.sums):
            doubts |= {key: Doubt.UNREPEATABLE for key in doubts if key[1] == plugin}
    return doubts


def replay(
    tallies: Tallies, groups: Sequence[Group], workers: Callable[[], Workers], *, strict: bool
) -> dict[str, Doubt]:
    """Remove from `tallies` the plug-in work that these groups' replays do not confirm.

    Unless `strict`, work stays where a plug-in fails or does not repeat, which shows no change.
    Returns the doubts by plug-in name. If there are any, the rows must be planned again.
    """
    work = list(_work(groups))
    doubts = _doubts(tallies, work, workers()) if work else {}
    stale = {key for key, doubt in doubts.items() if strict or doubt is Doubt.CHANGED}
    replayed = {(one.request.stream, one.request.name, one.file) for one in work}
    for (stream, name), blocks in tallies.traced.items():
        for place, (file, sums) in blocks.items():
            if (stream, name, file) not in replayed or any((file, one) in stale for one in sums):
                del tallies.streams[stream][place][name]
    tallies.traced.clear()
    return {plugin.name: doubt for (_, plugin), doubt in doubts.items()}
