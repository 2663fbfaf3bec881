"""Dividing an experiment among shards that never talk to each other."""

import heapq
import math
from collections.abc import Iterable
from itertools import groupby

from sparsesim.runner.planner import Group, Plan, pending

_PIECES_PER_SHARD = 16


def divide(plan: Plan, shards: int) -> list[list[Group]]:
    """Each shard's groups: the costliest first, each to the shard that has least so far.

    This depends on the config alone. A large group is cut by block, except for rows whose later
    blocks depend on earlier ones.
    """
    grain = sum(group.seconds for group in plan.groups) / (shards * _PIECES_PER_SHARD)
    units = [unit for group in plan.groups for unit in _cut(group, grain, shards)]
    shares: list[list[Group]] = [[] for _ in range(shards)]
    loads = [(0.0, shard) for shard in range(shards)]
    for unit in sorted(units, key=lambda unit: -unit.seconds):
        load, shard = loads[0]
        shares[shard].append(unit)
        heapq.heapreplace(loads, (load + unit.seconds, shard))
    return shares


def _cut(group: Group, grain: float, shards: int) -> list[Group]:
    if group.seconds <= grain:
        return [group]
    staged = [entry for entry in group.entries if entry.row.staged]
    free = [entry for entry in group.entries if not entry.row.staged]
    units = [Group(staged)] if staged else []
    if free:
        pieces = min(shards, math.ceil(Group(free).seconds / grain))
        units += [Group(free, piece, pieces) for piece in range(pieces)]
    return units


def unfinished(plan: Plan, shards: int) -> list[int]:
    """The shards that still have blocks to run."""
    shares = enumerate(divide(plan, shards))
    return [shard for shard, groups in shares if any(group.missing() for group in pending(groups))]


def spans(numbers: Iterable[int]) -> str:
    """Increasing numbers as sbatch takes them: 3,17-19."""
    runs = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    members = [[number for _, number in run] for _, run in runs]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in members)
