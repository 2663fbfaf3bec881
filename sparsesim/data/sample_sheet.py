"""A second table that describes the samples, joined to the first by their names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sparsesim.data.dataset import canonical
from sparsesim.data.delimited import read_lines
from sparsesim.data.formats import gct, read_source
from sparsesim.data.formats.source import LIMITS
from sparsesim.data.samples import is_word, other_way
from sparsesim.data.sheet import Sheet
from sparsesim.errors import InputError


class Annotation(NamedTuple):
    """A variable as text, with a cell for each sample."""

    name: str
    place: str
    cells: list[str]


def annotations_of(sheet: Sheet, columns: Sequence[int]) -> list[Annotation]:
    return [
        Annotation(sheet.names[column], sheet.column_place(column), cells)
        for column, cells in zip(columns, sheet.columns(columns), strict=True)
    ]


def join(path: Path, label: str, ids: Sequence[Annotation], table: Sheet) -> list[Annotation]:
    """The columns of the sample sheet at `path`, in the order of the table's samples.

    One of `ids`, the table's columns that may name its samples, must match the sheet's first.
    """
    if ".cls" in path.name.lower():
        classes = gct.read_classes(read_lines(path, LIMITS), len(table))
        return [Annotation(label, path.name, classes)]
    sheet = Sheet(read_source(path, label, transpose=False), label, decimal=".")
    described = sorted(sheet.annotations) if sheet.transposed else range(len(sheet.names))
    columns = annotations_of(sheet, described)
    if not len(sheet):
        raise InputError("has a header, but no samples")
    keys = _keys(columns)
    matches = [(_positions(own.cells, key.cells), own, key) for key in keys for own in ids]
    if not matches:
        raise InputError("the table has no column of sample names to join it by; add one")
    rows, own, key = min(matches, key=lambda match: match[0].count(None))
    if None in rows:
        lacking = [name for name, row in zip(own.cells, rows, strict=True) if row is None]
        raise InputError(
            f"its {key.place} lacks {len(lacking)} of "
            f"the table's {len(table):,} samples, such as {lacking[0][:60]!r}; name them alike in "
            f"both files, or leave samples out with --ignore; {other_way(table)}"
        )
    for other_rows, other, _ in matches:
        if None not in other_rows and len(set(other_rows)) >= len(set(rows)) and other_rows != rows:
            raise InputError(
                f"it could be joined by the table's {own.place} or {other.place}, with different "
                "results; delete the column of row numbers"
            )
    seen: dict[str, tuple[str, ...]] = {}
    used = {key.cells[row] for row in rows if row is not None}
    stated = zip(*(each.cells for each in columns if each.name), strict=True)
    for name, row in zip(key.cells, stated, strict=False):
        if name in used and seen.setdefault(name, row) != row:
            raise InputError(f"sample {name!r} has two different rows; keep one")
    return [
        Annotation(name, f"{place} of {path.name}", [cells[row] for row in rows if row is not None])
        for name, place, cells in columns
    ]


def _keys(columns: list[Annotation]) -> list[Annotation]:
    """The columns that may name the samples: the first, and others of distinct words.

    Beside such a column, a first one of numbers that has no name is R's or pandas' row numbers.
    """
    first, *rest = columns
    words = [c for c in rest if len(set(c.cells)) == len(c.cells) and any(map(is_word, c.cells))]
    row_numbers = words and not first.name and not any(map(is_word, first.cells))
    return words if row_numbers else [first, *words]


def _positions(names: Sequence[str], keys: Sequence[str]) -> list[int | None]:
    """Where each name is among the keys, as it stands or as the name of an alignment file."""
    spelled = canonical([*names, *keys])
    if len({key.lower() for key in keys}) == len(set(keys)):
        spelled = [name.lower() for name in spelled]
    known = {key: position for position, key in enumerate(spelled[len(names) :])}
    return [known.get(name, known.get(_file_stem(name))) for name in spelled[: len(names)]]


def _file_stem(name: str) -> str:
    """featureCounts calls a sample by the path of its file, such as `aligned/S1.bam`."""
    found = re.fullmatch(r"(?:.*[/\\])?(.+)\.(?:bam|sam|cram)", name)
    return found[1] if found else name
