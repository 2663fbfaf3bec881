"""What to tell the user before and after a run."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sparsesim.fields import counted
from sparsesim.runner.planner import Entry, Group, Plan
from sparsesim.runner.workers.local import worker_count

_MOST_LINES = 8


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def contents(plan: Plan) -> str:
    """The number of rows, and how many each engine serves."""
    engines = Counter(entry.row.columns.get("engine") for entry in plan.entries)
    parts = ", ".join(f"{count:,} {engine}" for engine, count in engines.items() if engine)
    return counted(len(plan.entries), "row") + (f" ({parts})" if parts else "")


def forecast(plan: Plan, groups: Sequence[Group], jobs: int | None) -> str:
    seconds, workers = sum(group.seconds_left for group in groups), worker_count(jobs)
    rows = len({id(entry) for group in groups for entry in group.waiting})
    early = ", less where rows stop early" if plan.config.settings.half_width else ""
    return (
        f"{contents(plan)}; {rows:,} still to run.\n"
        f"Estimated time: {duration(seconds / workers)} on {counted(workers, 'worker')}{early}."
    )


def _condensed(entries: Iterable[Entry]) -> list[str]:
    """One line for each classifier and kind of note. Notes that differ only in numbers are one."""
    kinds: dict[tuple[object, str], list[str]] = {}
    for entry in entries:
        if note := str((entry.result or {}).get("note") or ""):
            kind = entry.row.columns.get("classifier"), re.sub(r"\d[\d.e+-]*", "", note)
            kinds.setdefault(kind, []).append(note)
    lines = [
        f"  {f'{label}, ' if label else ''}{counted(len(notes), 'row')}"
        f"{', such as' if len(set(notes)) > 1 else ''}: {notes[0]}"
        for (label, _), notes in kinds.items()
    ]
    more = ["  and more: see the table's `note` column"] if len(lines) > _MOST_LINES else []
    return lines[:_MOST_LINES] + more


def notes(plan: Plan) -> list[str]:
    return _condensed(entry for entry in plan.entries if not entry.failed)


def failures(plan: Plan) -> str:
    """The failed rows by name and reason; empty when there are none."""
    failed = [entry for entry in plan.entries if entry.failed]
    head = f"{len(failed):,} of {counted(len(plan.entries), 'row')} failed:"
    return "\n".join([head, *_condensed(failed)]) if failed else ""
