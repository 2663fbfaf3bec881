"""An experiment from end to end: read the journal, run what is missing, write the table."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from sparsesim.experiment.grid import Experiment
from sparsesim.runner import shards
from sparsesim.runner.ledger import Tallies
from sparsesim.runner.planner import Group, Plan, pending
from sparsesim.runner.progress import Progress
from sparsesim.runner.scheduler import Runner
from sparsesim.runner.workers.local import LocalWorkers, Workers
from sparsesim.storage import provenance, table
from sparsesim.storage.journal import Contents, Journal, files_in


@dataclass(frozen=True)
class Execution:
    """How to run. None of it changes the table."""

    jobs: int | None = None
    dask: str | None = None
    shard: tuple[int, int] | None = None
    fresh: bool = False
    progress: bool = True


def survey(
    experiment: Experiment, journal: Journal | None, paths: Sequence[Path], *, failures: bool
) -> tuple[Plan, list[Contents]]:
    """The state of every row, given these journal files."""
    tallies = Tallies()
    contents = journal.read(paths, tallies, failures=failures) if journal else []
    return Plan(experiment, tallies), contents


def prepare(
    experiment: Experiment, output: Path | None, how: Execution
) -> tuple[Plan, list[Group], Journal | None]:
    """The plan and the groups left for this process to run. Writes nothing."""
    journal = None
    if output:
        table.check_output(output)
        journal = Journal(output, experiment.config, how.shard)
    paths = files_in(journal.folder) if journal and not how.fresh else []
    plan, contents = survey(experiment, journal, paths, failures=False)
    foreign = [file.foreign for file in contents if file.foreign]
    if how.progress and foreign and not plan.tallies.streams:
        print(f"Not reusing earlier work, which has {foreign[0]}.", file=sys.stderr)
    groups = shards.divide(plan, how.shard[1])[how.shard[0]] if how.shard else plan.groups
    return plan, pending(groups), journal


def run(experiment: Experiment, output: Path | None, how: Execution) -> Plan:
    """Run what is missing. With an `output`, keep a journal and (shards aside) write the table."""
    started = time.monotonic()
    plan, groups, journal = prepare(experiment, output, how)
    with ExitStack() as stack:
        workers = stack.enter_context(closing(_workers(plan, groups, how)))
        if journal:
            stack.callback(journal.close)
            if how.fresh:
                journal.clear()
            if groups or how.shard:
                journal.append([])
        progress = stack.enter_context(closing(Progress(groups, how.progress)))
        save = journal.append if journal else lambda records: None
        Runner(plan.tallies, workers, save, progress).run(groups)
    if how.shard:
        for group in pending(groups):
            group.note_failures()
    elif output:
        publish(plan, output, time.monotonic() - started)
    return plan


def publish(plan: Plan, output: Path, seconds: float | None) -> None:
    table.write_table(output, plan.records())
    provenance.write(output, plan.config, seconds)


def _workers(plan: Plan, groups: Sequence[Group], how: Execution) -> Workers:
    if how.dask and groups:
        from sparsesim.runner.workers.cluster import DaskWorkers

        return DaskWorkers(how.dask, plan.config.module)
    # A plug-in's cost is unknown, and it may crash its process.
    seconds = math.inf if plan.config.has_plugins else sum(group.seconds_left for group in groups)
    return LocalWorkers(how.jobs, seconds)
