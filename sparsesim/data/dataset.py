"""Two classes of samples, however they were given."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparsesim.errors import InputError
from sparsesim.fields import counted, spell
from sparsesim.noise import Array

FEWEST_SAMPLES = 3
MOST_SAMPLES = 5000

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Dataset:
    points: Array
    """Samples × features."""
    second: NDArray[np.bool_]
    """Which samples are of `classes[1]`."""
    classes: tuple[str, str]
    ids: Sequence[str]
    features: Sequence[str]
    subjects: Indices
    """The number of each sample's subject, from 0. Without groups, each sample is a subject."""
    notes: Sequence[str] = ()
    """What was left out, or kept in doubt."""
    related: bool = False
    """Whether the user has ignored a repeating id, and so knows that samples are related."""

    @property
    def grouped(self) -> bool:
        return bool(self.subjects.max() + 1 < len(self.subjects))


def canonical(cells: Sequence[str]) -> list[str]:
    """Cells spelled so that equal values are equal text: 1 and 1.0, or é in either encoding."""
    try:
        numbers = [float(cell.replace("_", "?")) for cell in cells]
    except ValueError:
        return [unicodedata.normalize("NFC", cell) for cell in cells]
    return list(map(spell, numbers)) if all(abs(x) < 1e15 for x in numbers) else list(cells)


def numbered(cells: Sequence[str]) -> Indices:
    """Equal cells get equal numbers, from 0 in order of appearance."""
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], dtype=np.intp)


def two_classes(
    cells: Sequence[str], title: str, place: Callable[[int], str], remedy: str
) -> tuple[tuple[str, str], NDArray[np.bool_]]:
    """The classes in sorted order, and which samples are of the second.

    `title` says where the labels came from, and `place` where a sample is. `remedy` is for labels
    so many that they cannot be classes.
    """
    labels = canonical(cells)
    counts = Counter(labels)
    if len(counts) != 2:
        found = ", ".join(
            f"{label[:40]!r} ({n}, first in {place(labels.index(label))})"
            for label, n in counts.most_common(5)
        )
        raise InputError(
            f"{title} must hold two classes, but has {len(counts)}: {found}; "
            + ("correct the labels, or remove samples" if len(counts) <= 5 else remedy)
        )
    for label, n in counts.items():
        if n < FEWEST_SAMPLES:
            raise InputError(
                f"class {label!r} has {counted(n, 'sample')}; "
                f"each class needs at least {FEWEST_SAMPLES}"
            )
    try:
        first, second = sorted(counts, key=float)
    except ValueError:
        first, second = sorted(counts)
    return (first, second), np.array([label == second for label in labels])
