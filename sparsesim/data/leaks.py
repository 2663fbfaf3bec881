"""Ways in which a table gives away its classes, so that pure noise would be classified well."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sparsesim.data.dataset import Dataset, Indices, canonical
from sparsesim.data.ids import SUBJECT
from sparsesim.data.sheet import MISSING
from sparsesim.noise import Array

_SUBJECT_NAME = re.compile(
    rf"\W*({SUBJECT}|person|pt)s?[\W_]*(no|nr|num|number|name|code|barcode|identifier)?\W*"
    r"|(?!!Sample_)(.*[\W_])?(id|identifier)|id[\W_].*|(?-i:.*[a-z]I[Dd])"
    rf"|({SUBJECT})id|barcode|accession|",
    re.IGNORECASE,
)
_FEWEST_FEATURES = 50  # with fewer, samples lie close together by chance
_MOST_FEATURES = 2000  # these many measure a distance well enough


def repeated_id(
    name: str | None, cells: Sequence[str], second: NDArray[np.bool_], subjects: Indices
) -> str | None:
    """A value that this column gives to several subjects, if the column looks like their id.

    It does by its name, if given, or because it cuts each class into three or more sets of its own.
    """
    members = defaultdict(list)
    for sample, cell in enumerate(canonical(cells)):
        if not MISSING.fullmatch(cell):
            members[cell].append(sample)
    shared = [cell for cell, samples in members.items() if len(set(subjects[samples])) > 1]
    if not shared or len(members) <= 2:
        return None
    if name is not None and _SUBJECT_NAME.fullmatch(name):
        return shared[0]
    shares = [second[samples].mean() for samples in members.values()]
    nested = min(shares.count(0), shares.count(1)) >= 3 and set(shares) == {0, 1}
    return shared[0] if nested and sum(len(members[cell]) - 1 for cell in shared) >= 5 else None


def copy_of_label(points: Array, second: NDArray[np.bool_]) -> int | None:
    """A feature that has one value in each class, unless chance could well have made one."""
    one, two = points[second.argmin()], points[second.argmax()]
    two_valued = np.asarray(((points == one) | (points == two)).all(axis=0)) & (one != two)
    copies = np.flatnonzero(two_valued & ((points == two) == second[:, None]).all(axis=0))
    by_chance = 20 * int(two_valued.sum()) > math.comb(len(second), int(second.sum()))
    return int(copies[0]) if len(copies) and not by_chance else None


def twins(data: Dataset) -> tuple[int, int] | None:
    """Two samples that look like repeats of one subject, if a quarter of all the samples do.

    With each feature standardised, a sample's twins lie within a quarter of its median squared
    distance, are of its class and at most a third of it, and leave a gap up to half that median.
    """
    n, d = data.points.shape
    points = data.points[:, :: math.ceil(d / _MOST_FEATURES)]
    points = points[:, np.ptp(points, axis=0) > 0]
    if points.shape[1] < _FEWEST_FEATURES:
        return None
    points = (points - points.mean(axis=0)) / np.ptp(points, axis=0)
    points /= points.std(axis=0)
    gram = points @ points.T
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    median = np.median(distances, axis=1, keepdims=True)
    apart = data.subjects[:, None] != data.subjects
    close, alike = apart & (distances < median / 4), data.second[:, None] == data.second
    found = (
        close.any(axis=1)
        & (close == (apart & alike & (distances < median / 2))).all(axis=1)
        & (3 * close.sum(axis=1) < alike.sum(axis=1))
    )
    if found.sum() < max(4, n / 4):
        return None
    return int(found.argmax()), int(close[found.argmax()].argmax())
