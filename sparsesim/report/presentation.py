"""What a study may declare about its tables, as `PRESENTATION` in the `figures.py` beside it.

The defaults serve a classification study, which therefore need declare nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from sparsesim.report import comparisons, entries
from sparsesim.report.markup import Listing
from sparsesim.report.table import Floats, Mask, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Metric:
    """A result column. Its 95% interval, if it has one, is in `NAME_low` and `NAME_high`."""

    label: str
    entry: Callable[[float, float, float], str] = entries.mean
    """Writes an estimate, given its lower and upper limit, for a summary."""
    test: comparisons.Test | None = comparisons.overlap
    """How `check` compares two runs."""
    best: Literal["lowest", "highest"] | None = None
    """Which rule a summary marks."""
    span: tuple[float, ...] = ()
    """Values that an axis or a colour bar always includes."""
    signed: bool = False
    """Whether to draw a line at 0, and colours that diverge from it."""


RISKS = {  # the test of the Bayes risk covers the next three
    "bayes_risk": Metric("Bayes risk", entries.rate, comparisons.risks, "lowest", span=(0, 0.5)),
    "max_risk": Metric("max risk", entries.rate, test=None, best="lowest", span=(0, 0.1)),
    "type1": Metric("type I error", entries.rate, test=None, best="lowest", span=(0, 0.1)),
    "type2": Metric("type II error", entries.rate, test=None, best="lowest", span=(0, 0.1)),
    "difference": Metric(
        "difference in Bayes risk",
        entries.rate,
        comparisons.differences,
        best="lowest",
        span=(0,),
        signed=True,
    ),
}


class Boundary(NamedTuple):
    """A signal that theory singles out, to be shown beside the results."""

    label: str
    at_rows: Callable[[Table, str], Floats]
    """Its value in each row on the scale of the given column; NaN where there is none."""
    curve: Callable[[Table, str, str], tuple[Floats, Floats]]
    """Points to join: values of the first column, and the boundary on the scale of the second."""


class View(NamedTuple):
    """The options of `plot`, as column names. What is left out is chosen from the table."""

    x: str | None = None
    y: str | None = None
    panel: tuple[str, ...] = ()
    metric: str | None = None


@dataclass(frozen=True)
class Presentation:
    """How the reports name, draw and compare the columns of one study."""

    metrics: Mapping[str, Metric] | None = None
    """The results, the main one first. By default the risks, and any column with an interval."""
    answers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each `solve --for`, the columns that give the answer, the one searched first."""
    assumptions: Mapping[str, str] = field(default_factory=dict)
    """For a `solve --for`, what a reader must know before using the answer."""
    default_metric: Callable[[Table], str | None] = lambda table: None
    """What to show unasked, where that is not the first metric or answer."""

    names: Mapping[str, str] = field(default_factory=dict)
    """The symbols for keys."""
    phrases: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """What to write for a key and its value, in place of `key = value`."""

    signals: Sequence[str] = ()
    """Keys that give the signal, each on its own scale. A phase diagram has one upwards."""
    sparsities: Sequence[str] = ()
    """Likewise for the sparsity, which goes across."""
    sizes: Sequence[str] = ()
    """Likewise for the sample size."""
    across: Sequence[str] = ()
    """Keys to draw curves against, in preference to all else, once they take three values."""
    worst_over: str | None = None
    """A key over which a summary adds the worst case."""

    boundaries: Callable[[Table], Sequence[Boundary]] = lambda table: ()
    is_floor: Callable[[Table], Mask] = lambda table: np.zeros(len(table), dtype=bool)
    """The rows that hold the least Bayes risk of any rule."""
    sentence: Callable[[Mapping[str, Any]], str] | None = None
    """A row of a `solve` table in words."""

    figure: "Callable[[Table, View], Figure] | None" = None
    """In place of curves and heat maps by classifier."""
    listing: Callable[[Table, str | None], Listing] | None = None
    """In place of a summary with a column for each classifier. It is given `--metric`."""
