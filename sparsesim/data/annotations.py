"""The columns that describe the samples: which give their classes, subjects and names."""

import numpy as np
from numpy.typing import NDArray

from sparsesim.data import leaks
from sparsesim.data.dataset import Indices, canonical, numbered, two_classes
from sparsesim.data.layout import Layout
from sparsesim.data.sample_sheet import Annotation
from sparsesim.data.samples import other_way
from sparsesim.data.sheet import MISSING, Sheet, named
from sparsesim.errors import InputError


class Annotations:
    """Those `joined` from a sample sheet, and the table's `own`."""

    def __init__(
        self, sheet: Sheet, layout: Layout, joined: list[Annotation], own: list[Annotation]
    ) -> None:
        self.sheet, self.layout, self.joined, self.every = sheet, layout, joined, joined + own

    def called(self, name: str) -> list[Annotation]:
        return [self.every[i] for i in named([each.name for each in self.every], name)]

    def classes(self) -> tuple[tuple[str, str], NDArray[np.bool_]]:
        """The two classes, and which samples are of the second."""
        label, sheet = self._label(), self.sheet
        cells = self._filled(label, "label")
        return two_classes(cells, label.place, sheet.row_place, other_way(sheet))

    def _label(self) -> Annotation:
        """The one of that name. Of several, as in GEO, the only one that has two classes."""
        sheet, name = self.sheet, self.layout.label
        found, annotations = self.called(name), self.every
        twofold = [each for each in annotations if len(set(canonical(each.cells))) == 2]
        if len(found) > 1:
            found = [each for each in found if each in self.joined] or found
        if len(found) > 1 and sheet.declared:
            found = [each for each in found if each in twofold] or found
        if len(found) == 1:
            return found[0]
        if not found and sheet.transposed and not self.layout.labels and annotations[0] in twofold:
            return annotations[0]  # each sample's class stands as its name
        others = [each.name for each in twofold if len(self.called(each.name)) == 1]
        choice = f" ({', '.join(map(repr, others[:8]))} could be it)" * bool(others)
        if found:
            raise InputError(
                f"{found[0].place} and {found[1].place} are both called {name!r}; "
                f"rename one, or give another --label{choice}"
            )
        kind = "row" if sheet.transposed and not self.layout.labels else "column"
        listed = [each.name for each in self.joined] or sheet.names
        start = ", ".join(repr(known[:40]) for known in listed[:5])
        raise InputError(
            f"no {kind} is called {name!r} (the first are {start}); name the {kind} of "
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

    def subjects(self) -> Indices:
        """The number of each sample's subject."""
        if (name := self.layout.group) is None:
            return np.arange(len(self.sheet))
        found = self.called(name)
        if not found:
            raise InputError(f"--group: nothing is called {name!r}")
        if any(each.cells != found[0].cells for each in found):
            raise InputError(f"--group: several columns are called {name!r}; rename one")
        return numbered(canonical(self._filled(found[0], "group")))

    def refuse_repeats(
        self, unnamed: set[str], second: NDArray[np.bool_], subjects: Indices
    ) -> bool:
        """Stop at an id that repeats. Returns whether the user has ignored one.

        The columns at the places in `unnamed` are judged by their cells alone.
        """
        related = False
        for name, place, cells in self.every:
            # A line of GEO's `tag: value` cells is judged under its tags' names.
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

    def ids(self) -> list[str]:
        """The first column that tells all the samples apart, or else their places in the file."""
        for each in self.every:
            if all(each.cells) and len(set(each.cells)) == len(each.cells):
                return each.cells
        return [self.sheet.row_place(row) for row in range(len(self.sheet))]
