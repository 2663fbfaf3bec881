"""A result with its 95% interval, from a risk or solve table."""

import numpy as np

from sparsesim.errors import InputError
from sparsesim.report.labels import name_of, number
from sparsesim.report.table import Floats, Table
from sparsesim.sparse.cell import SIGNALS
from sparsesim.twoclass.risk import clopper_pearson

RISKS = ("bayes_risk", "max_risk", "type1", "type2")


def metric_of(table: Table, asked: str | None) -> str:
    """The result to show: a risk, or in a solve table the scale of what was solved for."""
    choices: tuple[str, ...] = RISKS
    default = "bayes_risk"
    if table.kind == "solve":
        for_m = table.text("solve_for")[0] == "m"
        choices = ("m",) if for_m else SIGNALS
        default = "m" if for_m else "r_d" if _moderately_sparse(table) else "x1"
    if asked not in (None, *choices):
        raise InputError(f"{table.name} has no result {asked!r}; choose from {', '.join(choices)}")
    return asked or default


def _moderately_sparse(table: Table) -> bool:
    sparsity = next((key for key in ("beta_star", "beta") if key in table), None)
    return sparsity is not None and bool((table.numbers(sparsity) <= 0.5).all())


def estimates(table: Table, result: str) -> Floats:
    """Three rows: the estimates, their lower limits and their upper limits."""
    if result not in ("type1", "type2"):
        return np.array([table.numbers(result + suffix) for suffix in ("", "_low", "_high")])
    errors = table.numbers("errors0" if result == "type1" else "errors1")
    replicates = table.numbers("replicates")
    values = np.tile(table.numbers(result), (3, 1))
    for row in np.flatnonzero((errors >= 0) & (errors <= replicates) & (replicates > 0)):
        values[:, row] = clopper_pearson(int(errors[row]), int(replicates[row]))
    return values


def goal(table: Table, result: str) -> str:
    """What the numbers are: `Bayes risk`, or `x₁ at which Bayes risk falls to 0.1`."""
    if table.kind != "solve":
        return name_of(result)
    metrics, targets = set(table.text("metric")), set(table.numbers("target_risk"))
    metric = name_of(metrics.pop()) if len(metrics) == 1 else "the risk"
    target = number(targets.pop()) if len(targets) == 1 else "its target"
    return f"{name_of(result)} at which {metric} falls to {target}"
