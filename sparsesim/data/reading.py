"""From a user's file to a `Dataset`: the role of each column.

What the user states comes first, then what the format defines. What is left is judged by its cells
and its name, and where that judgement could change the answer, the user is asked.
"""

from pathlib import Path

import numpy as np

from sparsesim.config.validate import within
from sparsesim.data import leaks
from sparsesim.data.annotations import Annotations
from sparsesim.data.dataset import Dataset
from sparsesim.data.formats import read_source
from sparsesim.data.formats.plain import COUNTER
from sparsesim.data.ids import Verdict, judge
from sparsesim.data.layout import Layout
from sparsesim.data.sample_sheet import Annotation, annotations_of, join
from sparsesim.data.samples import is_word, keep_samples, without_gaps
from sparsesim.data.sheet import Sheet, named
from sparsesim.errors import InputError
from sparsesim.fields import counted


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
        own = annotations_of(sheet, sorted(aside))
        annotations = Annotations(sheet, layout, self._joined(own, aside), own)
        for name in self.unmatched:
            if not annotations.called(name):
                raise InputError(f"--ignore: nothing is called {name!r}")
        classes, second = annotations.classes()
        subjects = annotations.subjects()

        free = [i for i in range(len(sheet.names)) if i not in aside and i not in kept]
        verdicts: dict[int, Verdict] = {}
        if not sheet.declared:
            label = min(named(sheet.names, layout.label), default=-1)
            verdicts = judge(sheet.names, sheet.values, second, free, label)
        annotations.every += annotations_of(sheet, sorted(verdicts))
        # A gene's values may repeat whatever it is called, and so may the row numbers.
        unnamed = {sheet.column_place(i) for i in verdicts if verdicts[i] is not Verdict.NAMED}
        related = annotations.refuse_repeats(unnamed, second, subjects)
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
            ids=annotations.ids(),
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
            if name in self.layout.keep:
                continue
            if COUNTER.fullmatch(name):
                self.reasons[column] = "it counts reads that fit no gene"
            elif name.startswith("!Sample_") and column not in aside:
                self.reasons[column] = "GEO describes the samples under this name"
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
