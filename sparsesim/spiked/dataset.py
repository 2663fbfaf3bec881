"""Which cells of a user's table are labels, sample ids and features."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sparsesim.config.validate import within
from sparsesim.errors import InputError
from sparsesim.fields import spell
from sparsesim.noise import Array
from sparsesim.spiked.features import Verdict, judge
from sparsesim.spiked.sheet import Sheet, read_sheet

FEWEST_SAMPLES = 3
MOST_SAMPLES = 5000
_MISSING = re.compile(r"|na|n/a|nan|<na>|null|[.?]|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)[-+−(]?[\d\s.,']+(e[-+]?\d+)?[-)%]?|[-+]?inf(inity)?",  # but no date
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """What the user says about the table. Columns are rows where it is transposed."""

    label: str = "label"
    transpose: bool = False
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    decimal: str | None = None


@dataclass(frozen=True)
class Dataset:
    """A sample to a row of `points`; `second` marks those of `classes[1]`."""

    points: Array
    second: NDArray[np.bool_]
    classes: tuple[str, str]
    ids: list[str]
    features: list[str]
    notes: list[str]
    """What was left out, or kept in doubt."""


def read_dataset(path: Path, layout: Layout) -> Dataset:
    with within(str(path)):
        sheet = read_sheet(path, layout.label, layout.transpose, layout.decimal)
        return _Reader(sheet, layout).dataset()


def _named(names: Sequence[str], name: str) -> list[int]:
    """The positions of `name`, or failing that, of `name` in another letter case."""
    exact, folded = [i for i, known in enumerate(names) if known == name], name.strip().casefold()
    return exact or [i for i, known in enumerate(names) if known.casefold() == folded]


def _find_label(sheet: Sheet, name: str) -> tuple[int, int]:
    """The header's row, and the labels' column."""
    last = len(sheet.values) - 1
    for row in (*range(min(last + 1, 20)), *[last] * sheet.transposed):
        found = _named(sheet.row(row), name)
        if len(found) > 1:
            places = " and ".join(map(sheet.column_place, found[:2]))
            raise InputError(f"{places} are both called {name!r}; rename one")
        if found:
            return row, found[0]
    if sheet.transposed and len(set(sheet.column(0)[1:]) - {""}) == 2:
        return 0, 0  # each sample's class stands as its name
    kind, hint = ("row", "") if sheet.transposed else ("column", ". Genes in rows need --transpose")
    start = ", ".join(repr(known[:40]) for known in sheet.row(0)[:5])
    raise InputError(
        f"no {kind} is called {name!r} (the first are {start}); "
        f"name the {kind} of classes with --label{hint}"
    )


class _Reader:
    def __init__(self, sheet: Sheet, layout: Layout) -> None:
        self.sheet, self.layout = sheet, layout
        self.notes = [f"Left out line {line}: it is a footnote." for line in sheet.footnotes[:10]]
        self.header, self.label = _find_label(sheet, layout.label)
        self.names, self.labels = sheet.row(self.header), sheet.column(self.label)
        self.rows = self._sample_rows()

    def dataset(self) -> Dataset:
        classes, second = self._classes()
        values = self.sheet.values[self.rows]
        left_out = self._left_out(values, second)
        features = [i for i in range(len(self.names)) if i not in left_out and i != self.label]
        if not features:
            raise InputError("has no column of numbers to use as a feature")
        self._refuse_gaps(values, features)
        ids = [self.sheet.row_place(row) for row in self.rows]
        for column in sorted(left_out)[:20]:
            if all(cells := self._cells(column)) and len(set(cells)) == len(cells):
                ids = cells
                break
        names = [self.names[i] or self.sheet.column_place(i) for i in features]
        return Dataset(values.take(features, axis=1), second, classes, ids, names, self.notes)

    def _cells(self, column: int) -> list[str]:
        cells = self.sheet.column(column)
        return [cells[row] for row in self.rows]

    def _title(self, column: int) -> str:
        name = self.names[column]
        return self.sheet.column_place(column) + (f" ({name[:40]!r})" if name else "")

    def _sample_rows(self) -> list[int]:
        """Every row below the header, but for rows of words: units, or the genes' descriptions."""
        sheet, counts = self.sheet, Counter(self.labels)
        numbers = np.asarray(np.isfinite(sheet.values).any(axis=1))
        above = sheet.transposed and self.header == len(numbers) - 1
        for row in range(0 if above else self.header):
            if sheet.transposed:
                self.notes.append(f"Left out {sheet.row_place(row)}: it precedes the genes' names.")
            elif numbers[row] and self.labels[row] and counts[self.labels[row]] > 2:
                raise InputError(f"{sheet.row_place(row)} is a sample above the header; move it")
        rows = []
        for row in range(self.header) if above else range(self.header + 1, len(numbers)):
            label = self.labels[row]
            if numbers[row] or (label and counts[label] > 2):
                rows.append(row)
            elif words := [cell for cell in sheet.row(row) if not _MISSING.fullmatch(cell)]:
                if len(words) <= 2 and label:
                    rows.append(row)  # a sample whose values are all missing
                else:
                    self.notes.append(f"Left out {sheet.row_place(row)}: it holds no numbers.")
            if len(rows) > MOST_SAMPLES:
                raise InputError(f"has over {MOST_SAMPLES:,} samples; {self._turn()}")
        if not rows:
            raise InputError("has a header, but no samples")
        return rows

    def _turn(self) -> str:
        if self.sheet.transposed:
            return "if genes are in columns, leave out --transpose"
        return "if genes are in rows, give --transpose"

    def _classes(self) -> tuple[tuple[str, str], NDArray[np.bool_]]:
        numbers = self.sheet.values[self.rows, self.label]
        labels = [unicodedata.normalize("NFC", self.labels[row]) for row in self.rows]
        knockout = len(set(labels)) == 2  # beside one other class, "null" is a genotype
        for row, label in zip(self.rows, labels, strict=True):
            if _MISSING.fullmatch(label) and not (knockout and label.lower() == "null"):
                raise InputError(
                    f"{self.sheet.row_place(row)} has no label in {self._title(self.label)}; "
                    "fill it in, or remove that sample"
                )
        if numeric := bool(np.isfinite(numbers).all()):
            labels = [spell(number) for number in numbers.tolist()]  # 1 and 1.0 are one class
        counts = Counter(labels)
        if len(counts) != 2:
            found = ", ".join(
                f"{label[:40]!r} ({n}, first in "
                f"{self.sheet.row_place(self.rows[labels.index(label)])})"
                for label, n in counts.most_common(5)
            )
            remedy = self._turn() if len(counts) > 5 else "correct the labels, or remove samples"
            raise InputError(
                f"{self._title(self.label)} must hold two classes, but has {len(counts)}: "
                f"{found}; {remedy}"
            )
        for label, n in counts.items():
            if n < FEWEST_SAMPLES:
                raise InputError(
                    f"class {label!r} has {n} sample{'s' * (n > 1)}; "
                    f"each class needs at least {FEWEST_SAMPLES}"
                )
        first, second = sorted(counts, key=float) if numeric else sorted(counts)
        return (first, second), np.array([label == second for label in labels])

    def _chosen(self, option: str, names: Sequence[str]) -> set[int]:
        found = [_named(self.names, name) for name in names]
        for name, columns in zip(names, found, strict=True):
            if not columns:
                raise InputError(f"{option}: nothing is called {name!r}")
        return {column for columns in found for column in columns}

    def _left_out(self, values: Array, second: NDArray[np.bool_]) -> set[int]:
        """The columns that are no features: text, ids, row numbers, totals, and those ignored."""
        ignored = self._chosen("--ignore", self.layout.ignore)
        settled = ignored | self._chosen("--keep", self.layout.keep) | {self.label}
        reasons: dict[int, str] = {}
        for column, verdict in judge(self.names, values, second, self.label, settled).items():
            if verdict is Verdict.DOUBTFUL:
                name = self.names[column]
                raise InputError(
                    f"{self._title(column)} {verdict.value}; give --ignore {name!r} if they are "
                    f"ids, or --keep {name!r} if it is a feature"
                )
            if verdict is Verdict.ODD:
                self.notes.append(f"Kept {self._title(column)} as a feature; {verdict.value}.")
            else:
                reasons[column] = verdict.value
        for column in np.flatnonzero(np.isnan(values).all(axis=0)).tolist():
            if column in settled or column in reasons:
                continue
            cells = self._cells(column)
            if not any(cells) and not self.names[column]:
                ignored.add(column)
            elif all(_MISSING.fullmatch(cell) or _NUMBER_LIKE.fullmatch(cell) for cell in cells):
                self._refuse_gaps(values, [column])
            else:
                reasons[column] = "it holds text"
        notes = [f"Left out {self._title(i)}: {why}." for i, why in sorted(reasons.items())[:10]]
        more = [f"Left out {len(reasons) - 10} more like these."] * (len(reasons) > 10)
        self.notes += notes + more
        return ignored | reasons.keys()

    def _refuse_gaps(self, values: Array, features: list[int]) -> None:
        gaps = np.isnan(values)[:, features]
        if not gaps.any():
            return
        sample, feature = divmod(int(gaps.argmax()), len(features))
        row, column = self.rows[sample], features[feature]
        text = self.sheet.row(row)[column]
        if _MISSING.fullmatch(text):
            fault = "missing value" + (f" {text!r}" if text else "") + "; fill it in"
        else:
            fault = (
                f"{text[:40]!r} is not a finite number; write plain numbers with one kind of "
                "decimal mark and no thousands separator"
            )
        more = f" ({gaps.sum():,} cells are missing or not numbers)" * bool(gaps.sum() > 1)
        raise InputError(
            f"{self.sheet.row_place(row)}, {self._title(column)}: {fault}, "
            f"or leave the feature out with --ignore{more}"
        )
