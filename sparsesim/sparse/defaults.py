"""What `sweep` and `solve` take in the sparse study where the user is silent."""

from collections.abc import Mapping
from typing import Any

from sparsesim.config import ranges
from sparsesim.config.validate import within
from sparsesim.experiment.protocol import Goal

MAIN_RULES = ("linear", "max_ratio", "count_ratio", "selection_ratio", "selection")
"""The rules of the paper's theorems."""


def flag_defaults(flagged: Mapping[str, Any], goal: Goal | None) -> dict[str, Any]:
    """The dimensions, sparsities and signals that suit the keys given as flags."""
    step = 0.05 if goal else 0.025
    grid: dict[str, Any] = {"d": [10_000, 1e100]}
    if "r_d" in flagged:
        grid["beta"] = {"from": 0.05, "to": 0.45, "step": 0.05}
    else:
        sparsity = "beta_star" if "gamma" in flagged else "beta"
        grid[sparsity] = {"from": 0.5 + step, "to": 1 - step, "step": step}
    if goal:
        return {"grid": grid}
    with within("--beta"):
        betas = ranges.values(flagged.get("beta", 1))
    if all(isinstance(beta, int | float) and beta < 0.5 for beta in betas):
        grid["r_d"] = {"from": 0.5, "to": 50, "count": 13, "log": True}
    else:
        grid["x_star" if "gamma" in flagged else "x1"] = {"from": 0.1, "to": 2, "step": 0.1}
    return {"replicates": 2000, "grid": grid}
