"""From a user's file to a `Dataset`: the role of each column.

What the user states comes first, then what the format defines. What is left is judged by its cells
and its name, and where that judgement could change the answer, the user is asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sparsesim.config.validate import within
from sparsesim.data import leaks
from sparsesim.data.dataset import Dataset, Indices, canonical, numbered, two_classes
from sparsesim.data.formats import read_source
from sparsesim.data.formats.plain import COUNTER
from sparsesim.data.ids import Verdict, judge
from sparsesim.data.sample_sheet import Annotation, annotations_of, join
from sparsesim.data.samples import is_word, keep_samples, other_way, without_gaps
from sparsesim.data.sheet import MISSING, Sheet, named
from sparsesim.errors import InputError
from sparsesim.fields import counted


@dataclass(frozen=True)
class Layout:
    """What the user says about the table. Columns are rows where it is transposed."""

    label: str = "label"
    labels: Path | None = None
    group: str | None = None
    transpose: bool = False
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    decimal: str | None = None
    drop_missing: bool = False


def read_dataset(path: Path, layout: Layout) -> Dataset:
    with within(str(path)):
        source = read_source(path, layout.label, layout.transpose)
        sheet = Sheet(source, layout.label, layout.decimal)
        return _Reader(sheet, layout, list(source.notes)).dataset()


class _Reader:
    def __init__(self, sheet: Sheet, layout: Layout, notes: list[str]) -> None:
        self.sheet, self.layout, self.notes = sheet, layout, notes
        if sheet.transposed and not named(sheet.names[:1], layout.label):
            sheet.names[0] = "header" if named(sheet.names[1:], "sample") else "sample"
        own = [] if layout.labels else named(sheet.names, layout.label)
        known = {*sheet.names, *sheet.columns([0])[0]}
        self.unmatched = [name for name in layout.ignore if not named([*known], name)]
        self.notes += keep_samples(sheet, own[0] if own else None, layout.ignore)
        self.reasons: dict[int, str] = {}
        """The columns that were found to be no features, and why."""

    def dataset(self) -> Dataset:
        sheet, layout = self.sheet, self.layout
        stated = {*layout.ignore, layout.label, layout.group or layout.label}
        stated_columns = {column for name in stated for column in named(sheet.names, name)}
        kept = {column for name in layout.keep for column in self._columns("--keep", name)}
        aside = (sheet.annotations - kept) | stated_columns
        aside |= self._without_numbers(aside)
        annotations = annotations_of(sheet, sorted(aside))
        annotations = self._joined(annotations, aside) + annotations
        for name in self.unmatched:
            if not named([each.name for each in annotations], name):
                raise InputError(f"--ignore: nothing is called {name!r}")

        label = self._label(annotations)
        classes, second = two_classes(
            self._filled(label, "label"), label.place, sheet.row_place, other_way(sheet)
        )
        subjects = self._subjects(annotations)
        free = [i for i in range(len(sheet.names)) if i not in aside and i not in kept]
        position = min(named(sheet.names, layout.label), default=-1)
        verdicts = (
            {} if sheet.declared else judge(sheet.names, sheet.values, second, free, position)
        )
        annotations += annotations_of(sheet, sorted(verdicts))
        # A gene's values may repeat whatever it is called, and so may the row numbers.
        unnamed = {sheet.column_place(i) for i in verdicts if verdicts[i] is not Verdict.NAMED}
        others = [each for each in annotations if each is not label]
        related = self._refuse_repeats(others, unnamed, second, subjects)
        self._follow(verdicts)

        features = self._features(sorted(kept | (set(free) - self.reasons.keys())))
        points = sheet.values.take(features, axis=1)
        doubted = [i for i, column in enumerate(features) if column not in kept]
        if (copy := leaks.copy_of_label(points[:, doubted], second)) is not None:
            raise self._ask(features[doubted[copy]], "has one value in each class, as a label has")
        return Dataset(
            points=points,
            second=second,
            classes=classes,
            ids=self._ids(annotations),
            features=[sheet.names[i] or sheet.column_place(i) for i in features],
            subjects=subjects,
            notes=self.notes,
            related=related,
        )

    def _columns(self, option: str, name: str) -> list[int]:
        if not (found := named(self.sheet.names, name)):
            raise InputError(f"{option}: nothing is called {name!r}")
        return found

    def _without_numbers(self, aside: set[int]) -> set[int]:
        """The columns of text, the empty ones, and the counters of reads that fit no gene."""
        sheet, blank = self.sheet, set()
        empty = sorted({*np.flatnonzero(np.isnan(sheet.values).all(axis=0)).tolist()} - aside)
        for column, cells in zip(empty, sheet.columns(empty), strict=True):
            if any(map(is_word, cells)):
                self.reasons[column] = "it holds text"
            elif not (sheet.names[column] or any(cells)):
                blank.add(column)
        for column, name in enumerate(sheet.names):
            if COUNTER.fullmatch(name) and name not in self.layout.keep:
                self.reasons[column] = "it counts reads that fit no gene"
        return blank | self.reasons.keys()

    def _joined(self, annotations: list[Annotation], aside: set[int]) -> list[Annotation]:
        """The columns of the sample sheet. Sample names that are numbers stand first in a table."""
        sheet, path = self.sheet, self.layout.labels
        if path is None:
            return []
        first = [
            i for i in range(min(3, len(sheet.names))) if i not in aside and not sheet.transposed
        ]
        numbers = [i for i in first if (sheet.values[:, i] % 1 == 0).all()]
        ids = annotations + annotations_of(sheet, numbers)
        with within(str(path)):
            return join(path, self.layout.label, ids, sheet)

    def _label(self, annotations: list[Annotation]) -> Annotation:
        """The one of that name. Of several, as in GEO, the only one that has two classes."""
        sheet, name = self.sheet, self.layout.label
        found = [annotations[i] for i in named([each.name for each in annotations], name)]
        twofold = [each for each in annotations if len(set(canonical(each.cells))) == 2]
        if len(found) > 1 and self.layout.labels:
            found = [each for each in found if self.layout.labels.name in each.place] or found
        if len(found) > 1 and sheet.declared:
            found = [each for each in found if each in twofold] or found
        if len(found) == 1:
            return found[0]
        if not found and sheet.transposed and not self.layout.labels and annotations[0] in twofold:
            return annotations[0]  # each sample's class stands as its name
        others = [
            each.name
            for each in twofold
            if len(named([a.name for a in annotations], each.name)) == 1
        ]
        choice = f" ({', '.join(map(repr, others[:8]))} could be it)" * bool(others)
        if found:
            raise InputError(
                f"{found[0].place} and {found[1].place} are both called {name!r}; "
                f"rename one, or give another --label{choice}"
            )
        kind = "row" if sheet.transposed and not self.layout.labels else "column"
        start = ", ".join(repr(known[:40]) for known in sheet.names[:5])
        raise InputError(
            f"no {kind} is called {name!r} (the table's first are {start}); name the {kind} of "
            f"classes with --label{choice}, or a sample sheet with --labels; {other_way(sheet)}"
        )

    def _filled(self, annotation: Annotation, what: str) -> list[str]:
        cells = annotation.cells
        for row, cell in enumerate(cells):
            knockout = cell.lower() == "null" and len(set(cells)) == 2  # a genotype
            if MISSING.fullmatch(cell) and not knockout:
                raise InputError(
                    f"{self.sheet.row_place(row)} has no {what} in {annotation.place}; "
                    "fill it in, or leave it out with --ignore and its name"
                )
        return cells

    def _subjects(self, annotations: list[Annotation]) -> Indices:
        if (name := self.layout.group) is None:
            return np.arange(len(self.sheet))
        found = [annotations[i] for i in named([each.name for each in annotations], name)]
        if not found:
            raise InputError(f"--group: nothing is called {name!r}")
        if any(each.cells != found[0].cells for each in found):
            raise InputError(f"--group: several columns are called {name!r}; rename one")
        return numbered(canonical(self._filled(found[0], "group")))

    def _refuse_repeats(
        self,
        annotations: list[Annotation],
        unnamed: set[str],
        second: NDArray[np.bool_],
        subjects: Indices,
    ) -> bool:
        """Stop at an id that repeats. Returns whether the user has ignored one."""
        related = False
        for name, place, cells in annotations:
            tagged = name.startswith("!Sample_characteristics") and ":" in cells[0]
            value = leaks.repeated_id(None if place in unnamed else name, cells, second, subjects)
            if tagged or value is None:
                continue
            if not any(named([name], ignored) for ignored in self.layout.ignore):
                raise InputError(
                    f"{place} repeats: several samples have {value[:40]!r}. With a subject's "
                    f"samples on both sides of a fold, errors come out too low; give --group "
                    f"{name!r} to keep them together, or --ignore {name!r} if they are unrelated"
                )
            related = True
        return related

    def _follow(self, verdicts: dict[int, Verdict]) -> None:
        for column, verdict in verdicts.items():
            if verdict is Verdict.DOUBTFUL:
                raise self._ask(column, verdict.value)
            if verdict is Verdict.ODD:
                place = self.sheet.column_place(column)
                self.notes.append(f"Kept {place} as a feature; {verdict.value}.")
            else:
                self.reasons[column] = verdict.value
        left_out = [
            f"Left out {self.sheet.column_place(i)}: {why}."
            for i, why in sorted(self.reasons.items())
        ]
        more = [f"Left out {len(left_out) - 10} more like these."] * (len(left_out) > 10)
        self.notes += left_out[:10] + more

    def _ask(self, column: int, doubt: str) -> InputError:
        name = self.sheet.names[column]
        return InputError(
            f"{self.sheet.column_place(column)} {doubt}; give --keep {name!r} if it is a feature, "
            f"or else --ignore {name!r}"
        )

    def _features(self, columns: list[int]) -> list[int]:
        if not columns:
            raise InputError(
                "has no column of numbers to use as a feature. If the values are in another "
                "file, evaluate that one, and give this one as --labels"
            )
        features = without_gaps(self.sheet, columns, self.layout.drop_missing)
        if dropped := len(columns) - len(features):
            self.notes.append(f"Left out {counted(dropped, 'feature')} with gaps.")
        return features

    def _ids(self, annotations: list[Annotation]) -> list[str]:
        """The first column that tells all the samples apart, or else their places in the file."""
        for each in annotations:
            if all(each.cells) and len(set(each.cells)) == len(each.cells):
                return each.cells
        return [self.sheet.row_place(row) for row in range(len(self.sheet))]
