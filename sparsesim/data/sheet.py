"""A user's table turned so that a sample is a row, as numbers and, on request, as text."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsesim.data.delimited import Delimited, cells, joined
from sparsesim.data.formats.source import Source
from sparsesim.noise import Array

MISSING = re.compile(r"|na|n/a|nan|<na>|null|[.?]|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
_USUAL_MISSING = ("", "NA", "NaN", "nan", "null", "NULL", "?")  # these keep pandas on its fast path
_CHUNK = 2000  # rows read at once: one row of text slows down only its own chunk


class Sheet:
    """A row for each sample, and a column for each variable: a feature, an id, the label.

    Where the file has genes in rows, its header becomes column 0.
    """

    def __init__(self, source: Source, label: str, decimal: str | None) -> None:
        table, self.transposed, self.declared = source.table, source.transposed, source.declared
        self.annotations = {position + self.transposed for position in source.annotations}
        """The columns that the format states to be no features."""
        decimal = decimal or table.decimal_mark("give --decimal '{mark}', or ")
        if self.transposed:
            rows = [joined(table.header, table.separator), *table.rows]
            table = replace(table, rows=rows, lines=[table.header_line, *table.lines])
            self.annotations.add(0)
        self._table, values = table, _numbers(table, decimal)
        self.values = values.T if self.transposed else values
        """Samples × variables, with NaN where a cell is not a finite number."""
        self._rows = np.arange(len(self.values))
        self._read: dict[int, NDArray[np.object_]] = {}
        self.names = list(table.header)
        if self.transposed:
            naming = _naming_column(table, label)
            self.names = _text(table, [naming])[:, 0].tolist()
            ahead = range(naming if 2 * naming < len(self) else 0)  # row numbers, or other ids
            self.keep_rows(~np.isin(self._rows, [*ahead, naming, *source.descriptions]))

    def __len__(self) -> int:
        return len(self._rows)

    def keep_rows(self, kept: NDArray[np.bool_]) -> None:
        if not kept.all():
            self._rows, self.values = self._rows[kept], self.values[kept]

    def columns(self, positions: Sequence[int]) -> list[list[str]]:
        """The text of these columns. Ask for many at once: that reads the table only once."""
        if new := [position for position in positions if position not in self._read]:
            text = map(self._file_row, new) if self.transposed else _text(self._table, new).T
            self._read.update(
                zip(new, (np.array(each, dtype=object) for each in text), strict=True)
            )
        return [self._read[position][self._rows].tolist() for position in positions]

    def row(self, index: int) -> list[str]:
        if not self.transposed:
            return self._file_row(self._rows[index])
        column: list[str] = _text(self._table, [int(self._rows[index])])[:, 0].tolist()
        return column

    def _file_row(self, position: int) -> list[str]:
        row = cells(self._table.rows[position], self._table.separator)
        return row + [""] * (len(self._table.header) - len(row))

    def row_place(self, index: int) -> str:
        """Where to find a sample in the file."""
        position = self._rows[index]
        if self.transposed:
            return f"column {position + 1}{_quoted(self._table.header[position])}"
        return f"line {self._table.lines[position]}"

    def column_place(self, index: int) -> str:
        """Where to find a variable in the file."""
        place = f"line {self._table.lines[index]}" if self.transposed else f"column {index + 1}"
        return place + _quoted(self.names[index])


def _quoted(name: str) -> str:
    return f" ({name[:40]!r})" if name else ""


def named(names: Sequence[str], name: str) -> list[int]:
    """The positions of `name`, or failing that, of `name` in another letter case."""
    exact, folded = [i for i, known in enumerate(names) if known == name], name.strip().casefold()
    return exact or [i for i, known in enumerate(names) if known.casefold() == folded]


def _naming_column(table: Delimited, label: str) -> int:
    """The column that names the genes: the one that names the label's row, or else the first."""
    for row in table.rows[:20] + table.rows[-5:]:
        if label.lower() in row.lower():
            found = named(cells(row, table.separator), label)
            if len(found) == 1:
                return found[0]
    return 0


def _text(table: Delimited, positions: Sequence[int]) -> NDArray[np.object_]:
    frame = table.frame(usecols=list(positions), dtype=object, na_filter=False)
    text: NDArray[np.object_] = np.frompyfunc(str.strip, 1, 1)(frame[list(positions)].to_numpy())
    return text


def _numbers(table: Delimited, decimal: str) -> Array:
    values = np.empty((len(table.rows), len(table.header)))
    points = str.maketrans(",.", ".?")  # beside decimal commas, a point is no decimal mark
    for start in range(0, len(values), _CHUNK):
        part = slice(start, start + _CHUNK)
        frame = table.frame(part, decimal=decimal, na_values=_USUAL_MISSING)
        for column, dtype in enumerate(frame.dtypes):
            if dtype.kind not in "iuf":
                text = frame[column].astype(str)
                text = text.str.translate(points) if decimal == "," else text
                frame.isetitem(column, pd.to_numeric(text, errors="coerce").to_numpy(float))
        values[part] = frame.to_numpy(float)
    values[np.isinf(values)] = np.nan
    return values
