"""An experiment from end to end: read the journal, run what is missing, write the table."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sparsesim.config.loading import Config
from sparsesim.experiment import recap
from sparsesim.experiment.grid import Experiment
from sparsesim.runner import shards
from sparsesim.runner.failures import Failures
from sparsesim.runner.ledger import Tallies
from sparsesim.runner.planner import Group, Plan, pending
from sparsesim.runner.progress import Progress
from sparsesim.runner.replay import replay
from sparsesim.runner.scheduler import Runner
from sparsesim.runner.trials import time_plugins
from sparsesim.runner.workers.local import LocalWorkers, Workers, worker_count
from sparsesim.storage import outputs, table
from sparsesim.storage.journal import Contents, Journal, files_in


@dataclass(frozen=True)
class Execution:
    """How to run. None of it changes the table."""

    jobs: int | None = None
    dask: str | None = None
    shard: tuple[int, int] | None = None
    fresh: bool = False
    progress: bool = True

    def share(self, plan: Plan) -> list[Group]:
        """The groups that are this process's to run."""
        return shards.divide(plan, self.shard[1])[self.shard[0]] if self.shard else plan.groups

    def say(self, lines: Sequence[str]) -> None:
        for line in lines if self.progress else ():
            print(line, file=sys.stderr)


def run(experiment: Experiment, output: Path | None, how: Execution) -> Plan:
    """Run what is missing. With an `output`, keep a journal and (shards aside) write the table."""
    started = time.monotonic()
    with ExitStack() as stack:

        @cache
        def workers() -> Workers:
            """Started when first needed: by a replay, or once the groups are known."""
            return stack.enter_context(closing(_workers(experiment.config, groups, how)))

        groups: list[Group] = []
        plan, journal = _resume(experiment, output, how, workers, strict=True)
        groups = pending(how.share(plan))
        if groups:
            workers()  # a cluster that does not answer must not cost the journal
        if journal:
            stack.callback(journal.close)
            if how.fresh:
                journal.clear()
            if groups or how.shard:
                journal.append([])
        if groups:
            failures = Failures(plan, journal.folder if journal else None)
            if not how.dask:  # where a plug-in that crashes would cost more of the workers
                time_plugins(groups, workers, failures)
            progress = stack.enter_context(closing(Progress(groups, how.progress)))
            save = journal.append if journal else lambda records: None
            Runner(plan.tallies, workers(), save, progress, failures).run(groups)
    if how.shard:
        for group in pending(groups):
            group.note_failures()
    elif output:
        outputs.publish(output, plan.records(), plan.config, time.monotonic() - started)
    return plan


def prepare(
    experiment: Experiment, output: Path | None, how: Execution, *, timed: bool = True
) -> tuple[Plan, list[Group], Journal | None]:
    """The plan and the groups that `run` would have left, with their plug-ins `timed`.

    It writes nothing, and runs only trials, on this machine.
    """
    with trial_workers(how.jobs) as workers:
        plan, journal = _resume(experiment, output, how, workers, strict=timed)
        groups = pending(how.share(plan))
        if timed:
            time_plugins(groups, workers, Failures(plan, None, save=False))
    return plan, groups, journal


@contextmanager
def trial_workers(jobs: int | None = None) -> Iterator[Callable[[], Workers]]:
    """Two at most, started when first needed. A plug-in that crashes then ends only a worker."""
    with ExitStack() as stack:
        yield cache(
            lambda: stack.enter_context(closing(LocalWorkers(min(2, worker_count(jobs)), math.inf)))
        )


def confirmed_plan(
    experiment: Experiment,
    tallies: Tallies,
    how: Execution,
    workers: Callable[[], Workers],
    *,
    strict: bool,
) -> Plan:
    """The state of every row, once the plug-ins' work among `tallies` has been replayed."""
    plan = Plan(experiment, tallies)
    if tallies.traced and (doubts := replay(tallies, how.share(plan), workers, strict=strict)):
        how.say(recap.doubts(doubts, strict=strict))
        return Plan(experiment, tallies)
    return plan


def _resume(
    experiment: Experiment,
    output: Path | None,
    how: Execution,
    workers: Callable[[], Workers],
    *,
    strict: bool,
) -> tuple[Plan, Journal | None]:
    """The plan, given whatever can be reused from the output's journal."""
    tallies = Tallies()
    if not output:
        return Plan(experiment, tallies), None
    table.check_output(output)
    journal = Journal(output, experiment.config, how.shard)
    files: list[Contents] = []
    if not how.fresh:
        files = journal.read(files_in(journal.folder), tallies, failures=False)
    plan = confirmed_plan(experiment, tallies, how, workers, strict=strict)
    how.say(recap.reuse(how.share(plan), files, journal.folder) if files else [])
    return plan, journal


def _workers(config: Config, groups: Sequence[Group], how: Execution) -> Workers:
    if how.dask:
        from sparsesim.runner.workers.cluster import DaskWorkers

        return DaskWorkers(how.dask, config.module)
    # A plug-in may crash its process, so even a small job goes to workers.
    seconds = math.inf if config.has_plugins else sum(group.seconds_left for group in groups)
    return LocalWorkers(how.jobs, seconds)
