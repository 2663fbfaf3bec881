"""A result table: its rows, what each was asked for, and which kind of results it holds."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsesim.config.validate import match
from sparsesim.errors import InputError
from sparsesim.fields import parse_number, spell, suggest
from sparsesim.report.reader import read_csv

Kind = Literal["risk", "solve", "bridge"]
Floats = NDArray[np.float64]

RULE = ("classifier", "options")
"""The keys that tell the rows of one cell apart."""

_MARKERS: dict[str, Kind] = {"solve_for": "solve", "amse": "bridge", "bayes_risk": "risk"}
_LARGEST = 1e305  # no table that we write comes near, and sums of such numbers overflow


@dataclass(frozen=True)
class Table:
    """`asked` has a column per key, with the value as text, or "" where a row lacks that key."""

    name: str
    kind: Kind
    rows: pd.DataFrame
    asked: pd.DataFrame

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.rows.columns

    def take(self, which: NDArray[Any]) -> "Table":
        """The rows picked by a mask or by positions."""
        return replace(self, rows=self.rows.iloc[which], asked=self.asked.iloc[which])

    def column(self, name: str) -> "pd.Series[Any]":
        if name not in self:
            raise InputError(f"{self.name} has no column {name!r}; restore it or run again")
        return self.rows[name]

    def numbers(self, name: str) -> Floats:
        """A column that must hold numbers, with NaN where it is empty."""
        column = self.column(name)
        if column.dtype.kind != "f":
            words = column[[isinstance(value, str) and value != "" for value in column]]
            if len(words):
                raise _not_a_number(self.name, words)
            column = column.where(column != "", np.nan)
        values = column.to_numpy(dtype=float)
        wrong = np.isfinite(values) & (abs(values) > _LARGEST)
        if wrong.any():
            raise InputError(
                f"{self.name}, line {column.index[wrong][0]}: {name} cannot be"
                f" {values[wrong][0]:g}; restore it or run the config again"
            )
        return values

    def is_numeric(self, name: str) -> bool:
        """Whether every row has a finite number there."""
        return bool(np.isfinite(pd.to_numeric(self.column(name), errors="coerce")).all())

    def text(self, name: str) -> NDArray[np.object_]:
        """A column as text; all "" if the table lacks it."""
        return _spelled(self.rows[name]) if name in self else np.full(len(self), "", dtype=object)

    @property
    def keys(self) -> list[str]:
        """The keys that some row was asked for."""
        return [key for key in self.asked.columns if (self.asked[key].to_numpy() != "").any()]

    @property
    def varying(self) -> list[str]:
        """The keys that differ between cells."""
        cell = self.asked.drop(columns=list(RULE), errors="ignore")
        return [key for key in cell.columns if len(set(cell[key].to_numpy())) > 1]

    def group_ids(self, keys: Sequence[str]) -> NDArray[np.intp]:
        """For each row, the number of its combination of `keys`, in order of appearance."""
        if not keys:
            return np.zeros(len(self), dtype=np.intp)
        return np.asarray(self.asked.groupby(list(keys), sort=False).ngroup(), dtype=np.intp)

    def split(self, keys: Sequence[str]) -> list["Table"]:
        """One table for each combination of `keys`, in order of appearance."""
        ids = self.group_ids(keys)
        parts = np.split(np.argsort(ids, kind="stable"), np.cumsum(np.bincount(ids))[:-1])
        return [self.take(part) for part in parts]

    def resolve(self, name: str) -> str:
        """The column that a user means by `name`."""
        column = match(name, self.rows.columns)
        if column is None:
            raise InputError(
                f"{self.name} has no column {name!r}; {suggest(name, self.rows.columns)}"
            )
        return column

    def where(self, conditions: Iterable[str]) -> "Table":
        """The rows that meet every KEY=VALUE. Several values for one key are alternatives."""
        wanted: dict[str, list[str]] = {}
        for condition in conditions:
            key, equals, value = condition.partition("=")
            if not equals:
                raise InputError(f"--where {condition!r}: write KEY=VALUE, such as d=1e6")
            wanted.setdefault(self.resolve(key), []).append(value.strip())
        table = self
        for key, values in wanted.items():
            column = pd.Series(table.text(key))
            held = list(column.unique())
            matches = []
            for value in values:
                whole = _matching(value, held)  # a label may hold a comma
                for part in [value] if whole else re.split(r" *, *(?![^(]*\))", value):
                    if not (found := _matching(part, held)):
                        remedy = "it has " + ", ".join(held[:12]) + ", …" * (len(held) > 12)
                        if re.match(r"[^(]+=", part):
                            remedy = "give each key a --where of its own"
                        raise InputError(f"{self.name}: no row has {key} = {part}; {remedy}")
                    matches += found
            table = table.take(column.isin(matches).to_numpy())
        return table


def read_table(path: str | Path) -> Table:
    """Read a table written by `run`, `sweep` or `solve`. Rows repeated exactly count once."""
    rows = read_csv(Path(path))
    kind = next((kind for column, kind in _MARKERS.items() if column in rows.columns), None)
    if kind is None:
        raise InputError(f"{path} has no results: it needs one of {', '.join(_MARKERS)}")
    if "keys" not in rows.columns:
        raise InputError(
            f"{path} has no `keys` column, which says what each row was asked for;"
            " restore it or run the config again"
        )
    rows = rows[(rows["keys"] != "") | ~_is_remark(rows)]
    if rows.empty:
        raise InputError(f"{path} has a header but no rows")
    rows = rows.assign(study=rows["study"].str.lower())
    other = rows["study"] != rows["study"].iloc[0]
    if other.any():
        raise InputError(
            f"{path}, line {other.idxmax()}: study is {rows['study'][other].iloc[0]!r} after"
            f" {rows['study'].iloc[0]!r}; keep one header and one study in a file"
        )
    table = Table(str(path), kind, rows, _asked(str(path), rows))
    return _without_repeats(table)


def _is_remark(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Lines that a user typed into the table, such as a total: they do not name its study."""
    studies = set(rows["study"][rows["keys"] != ""])
    return ~rows["study"].isin(studies) & bool(studies)


def _asked(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    codes, distinct = pd.factorize(rows["keys"])
    key_lists = [keys.lower().split() for keys in distinct]
    for code, keys in enumerate(key_lists):
        unknown = [key for key in keys if key not in rows.columns]
        if unknown or not keys:
            fault = f"the column {unknown[0]!r} is missing" if keys else "the line is cut short"
            line = rows.index[codes == code][0]
            raise InputError(f"{name}, line {line}: {fault}; restore it or run the config again")
    columns = {
        key: np.where(np.array([key in keys for keys in key_lists])[codes], _spelled(rows[key]), "")
        for key in dict.fromkeys(key for keys in key_lists for key in keys)
    }
    for key in columns:
        if key not in RULE and rows[key].dtype.kind != "f":
            # A key's value is a number or a name; anything else is a number that was formatted.
            for value in rows[key].unique():
                if isinstance(value, str) and value and not value[0].isalpha():
                    raise _not_a_number(name, rows[key][rows[key] == value])
    return pd.DataFrame(columns, index=rows.index, dtype=object)


def _not_a_number(name: str, words: "pd.Series[Any]") -> InputError:
    return InputError(
        f"{name}, line {words.index[0]}: {words.name} is {words.iloc[0]!r}, not a number;"
        " save the table with plain numbers"
    )


def _without_repeats(table: Table) -> Table:
    repeated = table.asked.duplicated().to_numpy()
    if not repeated.any():
        return table
    named = [column for column in table.rows.columns if not column.startswith("#")]
    conflicts = repeated & ~table.rows.duplicated(named).to_numpy()
    if conflicts.any():
        raise InputError(
            f"{table.name}, line {table.rows.index[conflicts][0]}: an earlier row has the same"
            " cell and classifier but other results; keep one run in a file"
        )
    return table.take(~repeated)


def _spelled(column: "pd.Series[Any]") -> NDArray[np.object_]:
    codes, distinct = pd.factorize(column)
    return np.array([*map(spell, distinct.tolist()), ""], dtype=object)[codes]


def _matching(typed: str, held: Sequence[str]) -> list[str]:
    """The values that `typed` names: itself, else in another case, else to six digits."""
    if typed in held:
        return [typed]
    try:
        number = parse_number(typed)
    except InputError:
        word = typed.lower().replace(" ", "")
        word = {"yes": "true", "no": "false"}.get(word, word)
        return [value for value in held if value.lower().replace(" ", "") == word]
    distance = np.abs(pd.to_numeric(pd.Series(held), errors="coerce").to_numpy(float) - number)
    near = distance <= 5e-6 * abs(number)
    return [held[int(np.nanargmin(distance))]] if near.any() else []
