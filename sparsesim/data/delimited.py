"""The one reader of delimited text, as spreadsheets, pandas and R save it.

It finds the header, the separator and the decimal mark, and leaves the cells to pandas.
"""

import csv
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsesim.errors import InputError

_NUMBER = re.compile(r"[-+−]?\d*[.,]?\d+([eE][-+]?\d+)?")
_HEAD = 1000  # lines: the header lies among these


class Limits(NamedTuple):
    characters: int
    lines: int
    line: int
    """Characters in a line."""
    cells: int


def read_lines(path: Path, limits: Limits, errors: str = "strict") -> list[str]:
    """The lines of a UTF-8 file, gzipped if its name says so. `errors` is as for `open`."""
    opener, lines, size = gzip.open if path.suffix.lower() == ".gz" else open, [], 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors=errors) as file:
            while line := file.readline(limits.line):
                lines.append(line)
                size += len(line)
                if (
                    len(line) == limits.line
                    or size > limits.characters
                    or len(lines) > limits.lines
                ):
                    raise InputError(
                        f"is too large: the limits are {limits.characters:,} characters, "
                        f"{limits.lines:,} lines, and {limits.line:,} characters in a line"
                    )
                if "\0" in line:
                    raise UnicodeError
    except UnicodeError:
        raise InputError(
            "is not UTF-8 text (a workbook, UTF-16, or gzip without .gz in its name?); "
            "save it as CSV UTF-8"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot be read ({getattr(error, 'strerror', None) or error})") from None
    if lines and lines[0].startswith("```"):  # pasted from Markdown
        return ["\n" if line.startswith("```") else line for line in lines]
    return lines


def cells(text: str, separator: str) -> list[str]:
    """One row's cells, without their quotes and outer spaces."""
    try:
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"is not a table ({error}); save it as CSV") from None
    return [cell.strip() for cell in row]


def joined(row: Iterable[str], separator: str) -> str:
    """The inverse of `cells`."""
    return separator.join('"' + cell.replace('"', '""') + '"' for cell in row)


@dataclass(frozen=True)
class Delimited:
    """A header and the rows below it, still as text."""

    header: list[str]
    rows: list[str]
    lines: list[int]
    """Each row's line in the file, counted from 1."""
    header_line: int
    separator: str

    def frame(self, part: slice = slice(None), **options: Any) -> pd.DataFrame:
        """Those rows, indexed by line, in columns numbered from 0. `options` go to `read_csv`."""
        width, lines = len(self.header), self.lines[part]
        # A full first row tells pandas the width, which it would otherwise take from the data.
        text = "\n".join([self.separator.join(map(str, range(width))), *self.rows[part]])
        options = {"skipinitialspace": True, "keep_default_na": False, **options}
        try:
            frame: pd.DataFrame = pd.read_csv(
                io.BytesIO(text.replace("−", "-").replace("\xa0", " ").encode()),
                sep=self.separator,
                header=0,
                names=range(width),
                low_memory=False,
                **options,
            )
        except (ValueError, OverflowError) as error:
            found = re.search(r"in line (\d+)", str(error))
            raise self.misfit(lines[int(found[1]) - 2 if found else 0]) from None
        if not isinstance(frame.index, pd.RangeIndex) or len(frame) != len(lines):
            raise self.misfit(lines[0])  # pandas has made an index of the first row's extra cells
        frame.index = pd.Index(lines)
        return frame

    def misfit(self, line: int) -> InputError:
        return InputError(
            f"line {line}: the fields do not fit the header's {len(self.header):,} columns; "
            "put quotes around any text or number that holds the separator"
        )

    def decimal_mark(self, remedy: str = "") -> str:
        """The mark that more numbers have. Where 1,250 could as well be 1250, this asks."""
        usual, other = ",." if self.separator == ";" else ".,"
        found = {mark: list(itertools.islice(self._fractions(mark), 10_000)) for mark in ".,"}
        if len(found[other]) <= len(found[usual]):
            return usual
        if all(re.fullmatch(r"[1-9]\d{0,2}.\d{3}", text) for _, text in self._fractions(other)):
            line, text = found[other][0]
            raise InputError(
                f"line {line}: {text!r} may have a decimal mark or a thousands separator; "
                f"{remedy.format(mark=other)}save it without thousands separators"
            )
        return other

    def _fractions(self, mark: str) -> Iterator[tuple[int, str]]:
        """The line and text of each number that has this decimal mark."""
        gap, quote = self.separator, '"' if mark == self.separator else '"?'
        number = re.compile(
            rf"{gap} *{quote}[-+−]?(\d*[{mark}]\d+(?:[eE][-+]?\d+)?){quote} *(?={gap})"
        )
        for line, row in zip(self.lines, self.rows, strict=True):
            if mark in row and (mark != gap or '"' in row):
                yield from ((line, found[1]) for found in number.finditer(gap + row + gap))


def split(
    lines: Sequence[str], limits: Limits, name: str, *, in_header: bool, separator: str = ""
) -> Delimited:
    """The table in these lines, without its title, comments and empty rows.

    `name` is a cell that the table should hold, and `in_header` says that it names a column.
    """
    typical = _typical(lines)
    gap = separator or _separator(lines[:_HEAD], typical, name)
    rows = _rows(lines, gap)
    if not rows:
        raise InputError("is empty")
    width = len(cells(typical.rstrip(gap + " \n"), gap))
    head = {line: rows[line] for line in itertools.islice(rows, _HEAD)}
    start = _header_line(head, gap, width, name if in_header else None)
    header = cells(rows[start], gap)
    padding = lines[start - 1].rstrip("\n").count(gap) - rows[start].count(gap)
    numbers = [line for line in rows if line > start]
    if numbers and gap != " " and padding > 0:
        header += [""] * padding
    if numbers and len(header) + 1 == width == len(cells(rows[numbers[0]], gap)):
        header.insert(0, "")  # R's write.table has no name above the row names
    if len(header) * len(numbers) > limits.cells:
        raise InputError(f"is too large: the limit is {limits.cells:,} cells")
    table = Delimited(header, [rows[line] for line in numbers], numbers, start, gap)
    if numbers and gap != " " and len(cells(table.rows[0], gap)) > len(header):
        raise table.misfit(numbers[0])
    return table


def _typical(lines: Sequence[str]) -> str:
    """A line of the table itself: the one at the middle of the text that is not a comment."""
    sample = lines[:: 1 + len(lines) // _HEAD]
    plain = [line for line in sample if not line.startswith("#") and line.strip(",; \t\n")]
    if not (plain := plain or [line for line in lines if line.strip()]):
        raise InputError("is empty")
    ends = np.cumsum([len(line) for line in plain])
    return plain[int(np.searchsorted(ends, ends[-1] / 2))]


def _separator(head: Sequence[str], typical: str, name: str) -> str:
    """The first that sets off `name`; else a tab; else the one that sets off most numbers."""
    marks = [mark for mark in "\t;, " if mark in typical.strip()] or [","]
    naming = [line.strip("\n") for line in head if name.lower() in line.lower()]
    for mark in marks:
        cell = re.compile(rf'{mark}[ "]*{re.escape(name)}[ "]*{mark}', re.IGNORECASE)
        if mark == "\t" or (mark != " " and any(cell.search(f"{mark}{x}{mark}") for x in naming)):
            return mark
    parts = {mark: typical.replace('"', "").split(mark) for mark in marks}
    return max(marks, key=lambda mark: _count_numbers(parts[mark]))


def _count_numbers(row: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in row)


def _rows(lines: Sequence[str], separator: str) -> dict[int, str]:
    """The rows that hold anything, by line. A quoted cell may run over several lines."""
    rows, index = {}, 0
    while index < len(lines):
        row, length = lines[index], 1
        if '"' in row and row.count('"') % 2 and not row.startswith("#"):
            rest = (lines[later] for later in range(index, len(lines)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                next(reader)
            except csv.Error:
                raise InputError(
                    f"line {index + 1} has a stray quote, or is cut off inside a quoted field; "
                    "mend it, or write the table again"
                ) from None
            length = reader.line_num
            row = "".join(lines[index : index + length]).replace("\n", " ")
        if row[0].isalnum() or row.strip(separator + ' "\t\n\xa0'):
            rows[index + 1] = row.rstrip(separator + " \n")
        index += length
    return rows


def _header_line(head: dict[int, str], separator: str, width: int, name: str | None) -> int:
    """The widest row that has the cell `name`; else the first row that is no title or comment."""
    naming = {}
    for line, row in head.items():
        if name and name.lower() in row.lower():
            found = cells(row.lower(), separator)
            if name.strip().lower() in found:
                naming[line] = min(len(found), width - 1)
    for line, row in head.items():
        found = cells(row, separator)
        if naming and line == max(naming, key=naming.__getitem__):
            return line
        if naming and len(found) == width and 2 * _count_numbers(found) > width:
            raise InputError(f"line {line} holds numbers above the header; move or delete it")
        if not naming and (len(found) == width if row[0] == "#" else 2 * len(found) > width):
            return line
    return next(iter(head))
