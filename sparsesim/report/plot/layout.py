"""Which keys of a table go on the axes, and which make panels and curves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsesim.errors import InputError
from sparsesim.report.metrics import choose_metric, metrics_of
from sparsesim.report.plot.sheet import refuse_crowded
from sparsesim.report.presentation import View
from sparsesim.report.table import Table

_FEW = 7  # as many curves, or columns of panels, as are easy to tell apart


class Panel(NamedTuple):
    """`y` is the key upwards in a heat map, and "" in a panel of curves."""

    table: Table
    x: str
    y: str
    title_keys: Sequence[str]
    curve_keys: Sequence[str]


def arrange(table: Table, view: View) -> tuple[str, list[Panel]]:
    """The metric to draw, and the panels: all heat maps, or all curves.

    Joined grids with different keys get panels of their own, each with the axes that suit it.
    """
    result = view.y if table.unknown or view.y in metrics_of(table) else None
    metric = choose_metric(table, view.metric or result)
    keys = table.text("keys")
    grids = [table.take(keys == listed) for listed in dict.fromkeys(keys)]
    axes = [_axes(grid, view, curves=bool(table.unknown or result)) for grid in grids]
    if not all(y for _, y in axes):
        axes = [_axes(grid, view, curves=True) for grid in grids]
    varying, rules = table.varying, ["classifier"] * ("classifier" in table.asked)
    several_rules = table.group_ids(rules).any()

    panels: list[Panel] = []
    for grid, (x, y) in zip(grids, axes, strict=True):
        shown = {*_same_quantity(table, x), *_same_quantity(table, y)}
        rest = [key for key in varying if key not in shown and key in grid.keys]
        chosen = [key for key in [*rest, *rules] if key in view.panel]
        others = [key for key in [*rest, *rules] if key not in chosen and key != x]
        if y:
            panel_keys, curve_keys = others + chosen, []
        elif view.panel:
            panel_keys, curve_keys = chosen, others
        elif several_rules or not rest or grid.asked[rest[0]].nunique() > _FEW:
            panel_keys, curve_keys = rest, rules
        else:
            panel_keys, curve_keys = rest[1:], rest[:1] + rules
        refuse_crowded(grid, panel_keys, "panels", earlier=len(panels))
        panels += [Panel(part, x, y, panel_keys, curve_keys) for part in grid.split(panel_keys)]
    return metric, panels


def _axes(grid: Table, view: View, curves: bool) -> tuple[str, str]:
    """The key across and, if `curves` is false and a heat map suits, the key upwards."""
    study, y = grid.presentation, None if curves else view.y
    taken = set(view.panel)
    for key in filter(None, (view.x, y)):
        taken.update(same := _same_quantity(grid, key))
        if not set(same) & set(grid.keys):
            raise InputError(
                f"{key} is not a key of {grid.name}; choose an axis from {', '.join(grid.keys)}"
            )
    free = [key for key in grid.varying if key not in taken]
    sizes = {key: grid.asked[key].nunique() for key in free if grid.is_numeric(key)}
    ties = [*study.across, *study.signals, *study.sparsities, *sizes]
    ranked = sorted(sizes, key=lambda key: (-sizes[key], ties.index(key)))
    preferred = [key for key in ranked if key in study.across and sizes[key] >= 3]
    x = view.x or next(iter(preferred + ranked + free), None)
    if y:
        x = x or next(key for key in grid.keys if key != y)
        if y in _same_quantity(grid, x):
            raise InputError(f"--x {x} and --y {y} are the same quantity; choose another key")
        for key in (x, y):
            if not grid.is_numeric(key):
                raise InputError(f"a heat map needs a number for {key} in every row of {grid.name}")
        return x, y
    if not curves and not preferred:
        sparsity = view.x or next((key for key in ranked if key in study.sparsities), "")
        signal = next((key for key in ranked if key in study.signals), "")
        counts = [len(np.unique(grid.text(key))) for key in (sparsity, signal)]
        if sparsity in study.sparsities and min(counts) >= 3:
            return sparsity, signal
        if not view.x and len(ranked) > 1 and sizes[ranked[1]] > _FEW:
            first, second = sorted(ranked[:2], key=lambda key: key in study.signals)
            return first, second
    return x or "classifier", ""


def _same_quantity(table: Table, key: str) -> Sequence[str]:
    """The keys that say the same thing as `key` on another scale."""
    study = table.presentation
    return next((ks for ks in (study.signals, study.sparsities, study.sizes) if key in ks), [key])
