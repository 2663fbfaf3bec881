"""From arrays and data frames to a `Dataset`. No column is left out unasked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparsesim.data import leaks
from sparsesim.data.dataset import MOST_SAMPLES, Dataset, canonical, numbered, two_classes
from sparsesim.data.ids import Verdict, judge
from sparsesim.data.layout import Layout
from sparsesim.errors import InputError
from sparsesim.fields import counted
from sparsesim.noise import Array


def from_arrays(X: Any, y: Any, group: Any, layout: Layout) -> Dataset:
    """`y` and `group` each hold a value for every sample, or name a column of X."""
    frame = _frame(X).T.infer_objects() if layout.transpose else _frame(X)
    if len(frame) > MOST_SAMPLES:
        raise InputError(f"X has over {MOST_SAMPLES:,} samples; if genes are in rows, transpose it")
    ids, y = list(map(str, frame.index)), layout.label if y is None else y
    labels = _per_sample("y", y, frame)
    classes, second = two_classes(labels, "y", lambda row: f"row {ids[row]}", "merge or drop some")
    subjects = np.arange(len(frame))
    if group is not None:
        subjects = numbered(canonical(_per_sample("group", group, frame)))
    ignored = [_column("ignore", name, frame) for name in layout.ignore]
    related = any(
        leaks.repeated_id(str(c.name), list(map(str, c)), second, subjects) for c in ignored
    )
    used = [name for name in (y, group) if np.isscalar(name)]
    if layout.ignore or used:
        frame = frame.drop(columns=[*layout.ignore, *used])
    points, names = _points(frame), np.array(list(map(str, frame.columns)), dtype=object)

    notes, gaps = [], np.isnan(points).any(axis=0)
    if gaps.all() or (gaps.any() and not layout.drop_missing):
        raise InputError(
            f"X has gaps in {gaps.sum():,} of its {len(names):,} features, such as "
            f"{names[gaps][0]!r}; fill them in{', or give drop_missing=True' * (not gaps.all())}"
        )
    if gaps.any():
        notes.append(f"Left out {counted(int(gaps.sum()), 'feature')} with gaps.")
        points, names = points[:, ~gaps], names[~gaps]
    doubted = np.flatnonzero(~np.isin(names, list(map(str, layout.keep))))
    titled = not isinstance(frame.columns, pd.RangeIndex)
    verdicts = judge(names.tolist(), points, second, doubted.tolist(), label=-1) if titled else {}
    if ids_like := [names[i] for i, verdict in verdicts.items() if verdict is not Verdict.ODD]:
        name = ids_like[0]
        raise InputError(
            f"column {name!r} looks like an id or a total; give keep=[{name!r}] if it is a "
            f"feature, group={name!r} if it names the subjects, or else ignore=[{name!r}]"
        )
    if (copy := leaks.copy_of_label(points[:, doubted], second)) is not None:
        name = names[doubted[copy]]
        raise InputError(
            f"column {name!r} has one value in each class, as a label has; give keep=[{name!r}] if "
            "it is a feature, or else drop it"
        )
    return Dataset(
        points=points,
        second=second,
        classes=classes,
        ids=ids,
        features=names.tolist(),
        subjects=subjects,
        notes=notes,
        related=related,
    )


def _frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    try:
        if np.ndim(X) != 2:
            raise ValueError(f"its shape is {np.shape(X)}")
        return pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of samples × features, but {error}") from None


def _column(keyword: str, name: Any, frame: pd.DataFrame) -> "pd.Series[Any]":
    if list(frame.columns).count(name) != 1:
        raise InputError(f"{keyword}: X has no column called {name!r}, or several")
    column: pd.Series[Any] = frame[name]
    return column


def _per_sample(keyword: str, given: Any, frame: pd.DataFrame) -> Sequence[str]:
    if np.isscalar(given):
        given = _column(keyword, given, frame)
    values = np.asarray(given, dtype=object)
    if values.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"{keyword} must have one value for each of the {len(frame):,} rows of X, "
            f"but its shape is {values.shape}"
        )
    index = getattr(given, "index", None)
    if (
        isinstance(index, pd.Index)
        and not index.equals(frame.index)
        and set(index) == set(frame.index)
    ):
        raise InputError(
            f"{keyword} has the index of X in another order; give {keyword}.loc[X.index] to join "
            f"them by name, or {keyword}.to_numpy() to pair them by position"
        )
    if (missing := np.flatnonzero(pd.isna(values))).size:
        raise InputError(f"{keyword} is missing for row {frame.index[missing[0]]}; fill it in")
    return list(map(str, values.ravel()))


def _points(frame: pd.DataFrame) -> Array:
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            try:
                if dtype.kind != "O":
                    raise TypeError
                frame.iloc[:, position].to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError):
                name = frame.columns[position]
                raise InputError(
                    f"column {name!r} of X does not hold real numbers; give group={name!r} if it "
                    f"names the subjects, or else ignore=[{name!r}]"
                ) from None
    points: Array = np.ascontiguousarray(frame.to_numpy(float, na_value=np.nan))
    if not points.size or np.isinf(points).any():
        raise InputError("X has an infinite value, or no features; replace or drop such columns")
    return points
