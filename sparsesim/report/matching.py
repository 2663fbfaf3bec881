"""Pairing the rows of two tables, one of which a spreadsheet may have rounded."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsesim.errors import InputError
from sparsesim.report.table import RULE, Floats, Mask, Table


def agree(a: Floats, b: Floats, relative: float) -> Mask:
    """Whether numbers are equal to `relative`, both empty, or equal once one has been rounded."""
    same = np.isclose(a, b, rtol=relative, atol=0, equal_nan=True)
    for i in np.flatnonzero(~same):
        same[i] = a[i] in _roundings(b[i]) or b[i] in _roundings(a[i])
    return np.asarray(same)


def _roundings(value: float) -> list[float]:
    """What a spreadsheet may save: six digits or more, or three where we wrote an exponent."""
    if value.is_integer() and abs(value) < 1e11:
        return []
    fewest = 6 if 1e-4 <= abs(value) < 1e15 else 3
    return [float(f"{value:.{digits}g}") for digits in range(fewest, 7)]


def rounding_error(values: Floats) -> Floats:
    """How far off each value may be, if it looks as a spreadsheet saves one with an exponent."""
    short = [abs(value) < 1e-4 and value == float(f"{value:.3g}") for value in values.tolist()]
    return np.where(short, 0.005 * np.abs(values), 0.0)


def pair_rows(expected: Table, actual: Table) -> NDArray[np.intp]:
    """For each expected row, the position of the actual row that asks the same; −1 if none."""
    kinds = [
        f"{table.text('study')[0].lower()} table"
        + f" solved for {table.unknown}" * bool(table.unknown)
        for table in (expected, actual)
    ]
    if kinds[0] != kinds[1]:
        raise InputError(
            f"{expected.name} is a {kinds[0]} and {actual.name} a {kinds[1]};"
            " compare two runs of one config"
        )
    keys = list(dict.fromkeys([*expected.asked.columns, *actual.asked.columns]))
    # A renamed plug-in is still the same row, so the rule counts only where a label has two.
    asked = [table.asked.drop(columns="rule", errors="ignore") for table in (expected, actual)]
    if "rule" in keys and not any(one.duplicated().any() for one in asked):
        keys.remove("rule")
    sides = [table.asked.reindex(columns=keys, fill_value="") for table in (expected, actual)]
    both = pd.concat(sides, ignore_index=True)
    for key in keys:
        if key not in RULE:
            renamed = _rounded_values(*(set(side[key].to_numpy()) for side in sides))
            if renamed:
                both[key] = [renamed.get(value, value) for value in both[key].to_numpy()]
    ids = both.groupby(keys, sort=False).ngroup().to_numpy()
    positions = np.full(len(both), -1, dtype=np.intp)
    positions[ids[len(expected) :]] = np.arange(len(actual))
    return np.asarray(positions[ids[: len(expected)]])


def _rounded_values(ours: set[str], theirs: set[str]) -> dict[str, str]:
    """Among values that only one side has, theirs to ours where each is the other's nearest."""
    a, b = (
        pd.to_numeric(pd.Series(texts, index=texts, dtype=object), errors="coerce")
        .dropna()
        .sort_values()
        for texts in (sorted(ours - theirs), sorted(theirs - ours))
    )
    if a.empty or b.empty:
        return {}
    x, y = (np.array([float(text) for text in side.index]) for side in (a, b))
    to_x, to_y = _nearest(x, y), _nearest(y, x)
    whole = (y == np.round(y)) & (x[to_x] == np.round(x[to_x])) & (np.abs(y) < 1e11)
    found = (to_y[to_x] == np.arange(len(y))) & agree(x[to_x], y, 1e-6) & ~whole
    return dict(zip(b.index[found], a.index[to_x[found]], strict=True))


def _nearest(ordered: Floats, values: Floats) -> NDArray[np.intp]:
    return np.searchsorted(ordered[1:] / 2 + ordered[:-1] / 2, values)
