"""Running the first replicates of a block, to see how fast a plug-in is or what it returns."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from typing import NamedTuple

import numpy as np

from sparsesim.runner.blocks import Block, Outcome
from sparsesim.runner.contracts import Failure, Searching
from sparsesim.runner.failures import DIED, Failures
from sparsesim.runner.ledger import Missing, Request, RowLedger, Tallies
from sparsesim.runner.planner import Entry, Group
from sparsesim.runner.traces import ENOUGH, Limit, PluginId, Trace
from sparsesim.runner.workers.local import Task, Workers

_BLOCKS_IN_TASK = 16
_CELLS_TIMED = 4
_TIMING = Limit(replicates=32, seconds=0.05)


class Trial(NamedTuple):
    """What one scorer's plug-ins did on the first replicates of a block."""

    traces: dict[PluginId, Trace]
    failure: Failure | None
    other_seconds: float
    """For each replicate, outside the plug-ins. Set-up and unused draws can only raise it."""


def run_trials(blocks: Sequence[Block], workers: Workers, least: int = 1) -> list[Trial]:
    """Each block has one scorer and a limit. A worker takes at least `least` blocks in a row."""
    outcomes: dict[int, dict[str, Outcome]] = {}
    size = max(least, min(_BLOCKS_IN_TASK, math.ceil(len(blocks) / workers.capacity())))
    places = range(len(blocks))
    queue = deque(places[start : start + size] for start in places[::size])
    flying: dict[Task, range] = {}
    suspects: list[int] = []
    while queue or flying:
        while queue and len(flying) < workers.capacity():
            share = queue.popleft()
            flying[workers.submit([blocks[place] for place in share])] = share
        for task in wait(flying, timeout=1, return_when=FIRST_COMPLETED).done:
            share, results = flying.pop(task), workers.collect(task)
            if results is None:
                suspects += share
                continue
            outcomes.update(zip(share, results, strict=False))
            if rest := share[len(results) :]:
                queue.append(rest)
    for place in suspects:  # a worker died, so each of these is run alone
        task = workers.submit([blocks[place]])
        wait([task])
        outcomes[place] = (workers.collect(task) or [{"": Outcome(tally=DIED)}])[0]
    return [_trial(*outcomes[place].values()) for place in places]


def _trial(outcome: Outcome) -> Trial:
    tally, traces = outcome.tally, outcome.traces.values()
    seconds = outcome.seconds - sum(trace.total_seconds for trace in traces)
    return Trial(
        traces=dict(outcome.traces),
        failure=tally if isinstance(tally, Failure) and tally != ENOUGH else None,
        other_seconds=seconds / max([1, *(trace.replicates for trace in traces)]),
    )


def _typical_request(entry: Entry) -> Request | None:
    """What the row waits for, unless it is a search: that starts far from its costly stages."""
    if isinstance(entry.row, Searching):
        try:
            entry.row.ask_typical(RowLedger(Tallies(), entry.ledger.seed))
        except Missing as missing:
            return missing.request
    return entry.waiting_for


def time_plugins(
    groups: Sequence[Group], workers: Callable[[], Workers], failures: Failures | None
) -> None:
    """Fill in the groups' `calling` and `drawing`, which serve estimates and never size a block.

    A plug-in is timed in the cheapest and costliest of its cells and in two between, and its time
    in the others is interpolated. One that fails there is reported before any other work starts.
    """
    cells: dict[PluginId, list[tuple[Group, Request]]] = {}
    for group in groups:
        for entry in group.waiting:
            if entry.waiting_for and entry.waiting_for.plugins:
                request = _typical_request(entry) or entry.waiting_for
                for plugin in request.plugins:
                    cells.setdefault(plugin, []).append((group, request))
    chosen = [(plugin, *cell) for plugin in cells for cell in _spread(cells[plugin])]
    blocks = [request.block(*next(request.blocks())[:2], _TIMING) for *_, request in chosen]
    timed: dict[PluginId, list[tuple[float, float, float]]] = {}
    trials = run_trials(blocks, workers()) if blocks else []
    for (plugin, group, request), trial in zip(chosen, trials, strict=True):
        if failures and trial.failure and trial.failure is not DIED:
            failures.report(group, trial.failure)
        calling = trial.traces[plugin].seconds if plugin in trial.traces else 0.0
        formula = request.sampler.seconds
        timed.setdefault(plugin, []).append((formula, calling, min(formula, trial.other_seconds)))
    for plugin, times in timed.items():
        formulas, callings, drawings = zip(*times, strict=True)
        for group, request in cells[plugin]:
            formula = request.sampler.seconds
            group.calling[plugin] = float(np.interp(formula, formulas, callings)) / formula
            drawing = float(np.interp(formula, formulas, drawings)) / formula
            group.drawing = min(group.drawing, drawing)


def _spread(cells: list[tuple[Group, Request]]) -> list[tuple[Group, Request]]:
    """A few of the cells, from the cheapest by formula to the costliest."""
    by_cost = {request.sampler.seconds: (group, request) for group, request in reversed(cells)}
    costs = np.quantile([*by_cost], np.linspace(0, 1, _CELLS_TIMED), method="nearest")
    return [by_cost[cost] for cost in np.unique(costs)]
