"""The parts of a summary that any study's layout needs."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sparsesim.report import labels
from sparsesim.report.markup import Listing
from sparsesim.report.table import Floats, Table

NOTED = " ‡"
"""Follows an entry whose row has a note."""
_MOST_NOTES = 10


def numbers(values: Floats, digits: int = 4) -> list[str]:
    return ["" if math.isnan(value) else labels.number(value, digits) for value in values.tolist()]


def stubs(table: Table, keys: Sequence[str]) -> dict[str, list[str]]:
    """A column for each key, under its symbol. Values are rounded only if they stay distinct."""
    columns = {}
    for key in keys:
        column = table.asked[key].tolist()
        shown = {value: labels.value(value) for value in set(column)}
        if key == "classifier" or len(set(shown.values())) < len(shown):
            shown = {value: labels.printable(value) for value in shown}
        columns[labels.name_of(table, key)] = [shown[value] for value in column]
    return columns


def caption(table: Table, what: str) -> list[str]:
    """`what` the entries are, then what all rows share."""
    replicates = table.numbers("replicates", required=False)
    settings = labels.fixed_settings(table)
    if len(used := replicates[replicates > 0]):
        span = " to ".join(f"{count:,.0f}" for count in sorted({used.min(), used.max()}))
        settings.append(
            f"at most {span} replicates a point" if table.unknown else f"{span} replicates"
        )
    return [what, f"{', '.join(settings)}."] if settings else [what]


def by_row(
    table: Table, what: str, columns: Mapping[str, Sequence[str]], metric: str, best: str = ""
) -> Listing:
    """A line for each row: what it was asked for, then those `columns` that hold anything."""
    names = stubs(table, ["classifier"] * ("classifier" in table.asked) + table.varying)
    shown = {**names, **{name: column for name, column in columns.items() if any(column)}}
    return Listing(
        caption=caption(table, what),
        header=list(shown),
        columns=list(shown.values()),
        stubs=len(names),
        notes=row_notes(table, metric),
        best=best,
    )


def row_notes(table: Table, metric: str) -> list[str]:
    """Each distinct note once, after the classifiers that have it."""
    noted = table.take(table.text("note") != "")
    marks = np.where(np.isnan(noted.numbers(metric)), "For", NOTED.strip())
    rules: dict[tuple[str, str], dict[str, None]] = {}
    for mark, rule, note in zip(marks, noted.text("classifier"), noted.text("note"), strict=True):
        rules.setdefault((mark, note.removesuffix(".")), {})[rule or "some rows"] = None
    lines = [
        labels.printable(f"{mark} {', '.join(names)}: {note}.")
        for (mark, note), names in list(rules.items())[:_MOST_NOTES]
    ]
    return lines + ["The table's note column has more."] * (len(rules) > _MOST_NOTES)
