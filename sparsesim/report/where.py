"""`--where`: picking rows by the values in their columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sparsesim.errors import InputError
from sparsesim.fields import parse_number
from sparsesim.report.table import Table

Where = str | Iterable[str] | Mapping[str, Any] | None
"""`"d=1e4"`, several of those, or `{"d": 1e4, "beta": [0.6, 0.7]}`."""


def select(table: Table, where: Where) -> Table:
    """The rows that meet every condition. Several values for one column are alternatives."""
    if isinstance(where, Mapping):
        where = [f"{key}={one}" for key, value in where.items() for one in _values(key, value)]
    elif where is not None and (isinstance(where, pd.Series) or not isinstance(where, Iterable)):
        raise InputError('where is a dict such as {"d": 1e6}; with a mask, give table[mask]')
    wanted: dict[str, list[str]] = {}
    for condition in [where] if isinstance(where, str) else where or ():
        key, equals, value = str(condition).partition("=")
        if not equals:
            raise InputError(f"--where {condition!r}: write KEY=VALUE, such as d=1e6")
        wanted.setdefault(table.resolve(key), []).append(value.strip())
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
                    raise InputError(f"{table.name}: no row has {key} = {part}; {remedy}")
                matches += found
        table = table.take(column.isin(matches).to_numpy())
    return table


def _values(key: str, value: Any) -> list[Any]:
    values = list(value) if pd.api.types.is_list_like(value) else [value]
    if not values:
        raise InputError(f"where: {key} has no values; give one, or leave it out")
    return values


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
