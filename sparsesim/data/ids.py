"""Which columns of numbers in a plain table are not measurements: ids, row numbers and totals.

Among thousands of genes some look like ids by chance. So a column is doubted only where it stands
out: at the table's edge, with whole numbers among fractions, or by its name.
"""

import re
from collections.abc import Sequence
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from sparsesim.noise import Array

SUBJECT = "sample|patient|subject|participant|individual|case|specimen|donor|animal|mouse"
_UNIT = f"{SUBJECT}|array|chip|replicate|row|record|obs|serial|gene|probe"
_ID_NAME = re.compile(
    rf"(?=.*[a-z#])({_UNIT})?[\W_]*(id|no|nr|num|number|index|idx|names?|code|symbol)?\W*"
    r"|sr?[. ]+no\.?|unnamed: [\d.]+|\.\.\.\d+|level_\d|barcode|accession",
    re.IGNORECASE,
)
ENDS_IN_ID = re.compile(r".*[\W_]id|id[\W_][a-z]+|(?-i:.*[a-z]I[Dd])", re.IGNORECASE)
"""`tube_id` and `tubeID`, but also some genes."""
_CERTAIN = re.compile(rf"id$|{_UNIT}", re.IGNORECASE)  # NO may be nitric oxide
_FEW = 5  # columns: with more than this like it, a column does not stand out


class Verdict(Enum):
    """Why a column of numbers is no feature, or may be none."""

    NAMED = "its name is that of an id"
    INDEX = "it is a row index"
    TOTAL = "it is a total"
    COUNTER = "it numbers the samples"
    DOUBTFUL = "holds distinct whole numbers, as sample ids do"
    """The user has to say."""
    ODD = "if its whole numbers are ids or covariates, leave it out with --ignore"
    """It stays a feature."""


def judge(
    names: Sequence[str], values: Array, second: NDArray[np.bool_], columns: list[int], label: int
) -> dict[int, Verdict]:
    """Those of `columns` that are not plainly features. `label` is the column of the classes."""
    fractional = np.asarray((np.abs(values - np.rint(values)) > 0).any(axis=0))
    whole = ~fractional & ~np.isnan(values).any(axis=0)
    verdicts = {}
    for rank, column in enumerate(columns):
        name = names[column]
        if _ID_NAME.fullmatch(name) and (
            not fractional[column] or (column < 3 and _CERTAIN.search(name))
        ):
            verdicts[column] = Verdict.NAMED
        elif rank == 0 and not any(names[: column + 1]) and whole[column]:
            verdicts[column] = Verdict.INDEX
        elif name.lower() in ("total", "sum"):
            verdicts[column] = Verdict.TOTAL
    rest = [column for column in columns if column not in verdicts]

    def few(unusual: list[int]) -> set[int]:
        return set(unusual) if len(unusual) <= _FEW and 2 * len(unusual) < len(rest) else set()

    counts = 2 * whole[rest].sum() > len(rest)
    varies = np.asarray((values != values[0]).any(axis=0))
    numbered = {column for column in rest if names[column][-1:].isdigit()}  # g1, g2 and so on
    odd = few([i for i in rest if whole[i] and varies[i]]) | few([*set(rest) - numbered])
    ahead = {column for column in rest[:10] if column < label < min(rest[-1], 10)}
    edges = {*rest[: 1 if counts else 3], *rest[-1:], *ahead}
    with np.errstate(over="ignore"):
        in_order = np.asarray((np.diff(values, axis=0) == 1).all(axis=0))
    for column in rest:
        name, edge = names[column], column in edges
        like_id = bool(ENDS_IN_ID.fullmatch(name))
        if like_id and (column < 3 or (not fractional[column] and (edge or not counts))):
            verdicts[column] = Verdict.NAMED
        elif in_order[column] and whole[column] and (len(values) >= 10 or not counts):
            verdicts[column] = Verdict.COUNTER
        elif whole[column] and varies[column] and (edge or like_id or column in odd):
            # Counts are distinct as a rule, so among them that alone is not enough to stop for.
            suspect = not counts or column in ahead or (edge and column in odd)
            serial = column in numbered and len(numbered) > _FEW
            if found := _by_numbers(
                values[:, column], second, suspect, serial, not edge or column in odd
            ):
                verdicts[column] = found
    return verdicts


def _by_numbers(
    numbers: Array, second: NDArray[np.bool_], suspect: bool, serial: bool, odd: bool
) -> Verdict | None:
    """On whole numbers that stand out. A `serial` column is named like the genes around it."""
    n, classes = len(numbers), (numbers[~second], numbers[second])
    distinct = len(set(numbers)) == n
    if distinct and numbers.min() + (n - 1) == numbers.max():
        return Verdict.COUNTER
    if serial:
        return None
    if all(np.array_equal(each, np.arange(1, len(each) + 1)) for each in classes):
        return Verdict.COUNTER
    if distinct:
        ascends = (numbers[1:] > numbers[:-1]).all()
        return Verdict.DOUBTFUL if suspect or ascends else Verdict.ODD
    if odd and suspect and all(len(set(each)) == len(each) for each in classes):
        return Verdict.DOUBTFUL  # a subject that gave a sample to each class
    return Verdict.ODD if odd else None
