"""One metric of a table, with a line per cell and a column per classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesim.errors import InputError
from sparsesim.report.metrics import estimates
from sparsesim.report.table import Floats, Mask, Table

MAX_ENTRIES = 5_000_000
_NO_ESTIMATE = {"none": "none", "below": "below range"}


@dataclass(frozen=True)
class Crosstab:
    """`values` has shape (3, lines, classifiers): estimates, lower and upper limits.

    `words` is what to print where there is no estimate, and "" where the table has no such row.
    `source` is the position in the table of a row of each line.
    """

    values: Floats
    words: NDArray[np.object_]
    noted: Mask
    source: NDArray[np.intp]
    worst: Mask

    @classmethod
    def of(cls, table: Table, metric: str, worst_over: str | None) -> "Crosstab":
        """With `worst_over`, lines that differ only in that key are followed by their maxima."""
        keys = table.varying
        line, column = table.group_ids(keys), table.group_ids(["classifier"])
        shape = (line.max() + 1, column.max() + 1)
        if shape[0] * shape[1] > MAX_ENTRIES:
            raise InputError(f"{table.name} has too many cells and classifiers; use --where")
        crossing = table.text("crossing")
        found = estimates(table, metric)
        found[1:, crossing == "none"] = np.inf  # behind every rule that does cross
        reasons = np.array([_NO_ESTIMATE.get(kind, "failed") for kind in crossing], dtype=object)
        reasons[table.text("oracle_reaches") == "false"] = "none (oracle too)"
        reasons[~np.isnan(table.numbers("bayes_risk", required=False))] = "n/a"
        values = np.full((3, *shape), np.nan)
        words, noted = np.full(shape, "", dtype=object), np.zeros(shape, dtype=bool)
        values[:, line, column], words[line, column] = found, reasons
        noted[line, column] = table.text("note") != ""
        source = np.unique(line, return_index=True)[1]
        grid = cls(values, words, noted, source, worst=np.zeros(len(source), dtype=bool))
        if worst_over not in keys:
            return grid
        return grid._with_worst(table.group_ids([key for key in keys if key != worst_over]))

    def _with_worst(self, groups: NDArray[np.intp]) -> "Crosstab":
        """After the lines of each group of rows, a line of their maxima, unless one is lacking."""
        order = np.argsort(groups[self.source], kind="stable")
        starts = np.unique(groups[self.source][order], return_index=True)[1]
        ends = np.append(starts[1:], len(order))

        def extended(array: NDArray[Any], added: Any, axis: int = 0) -> NDArray[Any]:
            return np.insert(array.take(order, axis), ends, added, axis)

        maxima = np.maximum.reduceat(self.values[:, order], starts, axis=1)
        # By the alphabet, "none" outranks "failed", which outranks "below range".
        gaps = np.maximum.reduceat(
            np.where(np.isnan(self.values[0]), self.words, "")[order], starts
        )
        return Crosstab(
            values=extended(self.values, maxima, axis=1),
            words=extended(self.words, np.where(np.isnan(maxima[0]), gaps, "failed")),
            noted=extended(self.noted, False),
            source=extended(self.source, self.source[order][starts]),
            worst=extended(self.worst, True),
        )


def clear_leaders(values: Floats, entered: Mask) -> Mask:
    """In each line the entered rule, if any, whose interval lies wholly below all its rivals'.

    `values` has shape (3, lines, classifiers), and `entered` and the result (lines, classifiers).
    """
    estimate, low, high = values
    lines = np.arange(len(entered))
    leader = np.where(entered & ~np.isnan(estimate), estimate, np.inf).argmin(axis=1)
    rivals = entered.copy()
    rivals[lines, leader] = False
    ahead = high[lines, leader] < np.where(rivals, low, np.inf).min(axis=1)
    best = np.zeros_like(entered)
    best[lines, leader] = ahead & rivals.any(axis=1) & entered[lines, leader]
    return best
