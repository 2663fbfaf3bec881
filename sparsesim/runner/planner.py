"""From rows and the tallies so far to the blocks still missing.

Resuming, topping up, stopping early, solving, shards, `status` and `--dry-run` all ask this one
question. Nothing here draws a number or touches a file.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from sparsesim.errors import IncompleteError, InputError
from sparsesim.experiment.grid import Experiment
from sparsesim.runner.blocks import BLOCK_SECONDS, Block
from sparsesim.runner.contracts import Columns, Failed, Failure, Row
from sparsesim.runner.ledger import Missing, Request, RowLedger, Tallies

_SETUP_SECONDS = 3e-3


@dataclass(slots=True)
class Entry:
    """A row and, once its blocks are in, its result."""

    row: Row
    ledger: RowLedger
    result: Columns | None = None
    failed: bool = False
    share_left: float = 1.0
    """Of the row's work. It is known only where that is one stage."""

    def ask(self) -> Request | None:
        """What the row is waiting for, or None when it has its result."""
        if self.result is None:
            self.ledger.position = 0
            try:
                self.result = self.row.result(self.ledger)
            except Missing as missing:
                if not self.row.staged:
                    self.share_left = 1 - missing.request.reached / missing.request.replicates
                return missing.request
            except (Failed, InputError) as error:
                self.fail(str(error))
            self.ledger.answers.clear()
        return None

    def fail(self, reason: str) -> None:
        self.result, self.failed = {"note": f"failed: {reason}"}, True


@dataclass(slots=True, eq=False)
class Group:
    """Rows that start from one sampler and so share draws; or every `pieces`-th of their blocks."""

    entries: list[Entry]
    piece: int = 0
    pieces: int = 1

    @property
    def seconds(self) -> float:
        return (_SETUP_SECONDS + max(entry.row.seconds for entry in self.entries)) / self.pieces

    @property
    def seconds_left(self) -> float:
        left = (entry.row.seconds * entry.share_left for entry in self.waiting)
        return (_SETUP_SECONDS + max(left, default=0)) / self.pieces

    @property
    def waiting(self) -> list[Entry]:
        """The rows that have no result yet."""
        return [entry for entry in self.entries if entry.result is None]

    def missing(self, spare: int = 1) -> list[Block]:
        """The blocks to run next; none when the group is done. `spare` workers want one each."""
        requests = [request for entry in self.entries if (request := entry.ask())]
        # Pilots go first, so that the rows they tune can share the others' draws afterwards.
        requests = [request for request in requests if request.pilot] or requests
        blocks: dict[tuple[str, int, int], Block] = {}
        for request in requests:
            slow = request.sampler.seconds * 1000 > BLOCK_SECONDS
            for index, size in request.gaps(self.piece, self.pieces, spare if slow else 1):
                place = request.stream, index, size
                if place not in blocks:
                    blocks[place] = Block(request.sampler, *place, {})
                blocks[place].scorers[request.name] = request.scorer
        return list(blocks.values())

    def note_failures(self) -> None:
        """Fail the rows with a failed block, though other shards still owe them earlier ones."""
        for entry in self.entries:
            if request := entry.ask():
                failures = (tally for *_, tally in request.walk() if isinstance(tally, Failure))
                if failure := next(failures, None):
                    entry.fail(failure.reason)


class Plan:
    """Every row of an experiment, asked once against `tallies`."""

    def __init__(self, experiment: Experiment, tallies: Tallies) -> None:
        self.config, self.tallies = experiment.config, tallies
        self.entries = [Entry(row, RowLedger(tallies, self.config.seed)) for row in experiment.rows]
        sharing: dict[str, list[Entry]] = {}
        for entry in self.entries:
            entry.ask()
            if entry.ledger.first:
                sharing.setdefault(entry.ledger.first, []).append(entry)
        self.groups = [Group(entries) for entries in sharing.values()]
        """The same whatever has been run, so shards agree on them."""

    @property
    def unfinished(self) -> int:
        return sum(entry.result is None for entry in self.entries)

    def records(self) -> Iterator[Columns]:
        """The table's rows, once every one has its result."""
        if self.unfinished:
            raise IncompleteError(f"{self.unfinished:,} rows are unfinished; no table was written")
        for entry in self.entries:
            record: Columns = {"study": self.config.name, "seed": self.config.seed}
            record |= entry.row.columns
            record |= entry.result or {}
            record["note"] = record.pop("note", None)
            record["keys"] = " ".join(entry.row.keys)
            yield record


def pending(groups: list[Group]) -> list[Group]:
    """The groups with a row that has no result yet."""
    return [group for group in groups if group.waiting]
