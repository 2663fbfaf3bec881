"""Curves with their 95% bands: a metric, or the answer of `solve`, against one key."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sparsesim.errors import InputError
from sparsesim.report import labels
from sparsesim.report.metrics import RATES, estimates, meaning, metrics_of
from sparsesim.report.plot.layout import Panel
from sparsesim.report.plot.scale import Scale
from sparsesim.report.plot.sheet import LIMITS, Sheet, refuse_crowded
from sparsesim.report.plot.strip import Curve, draw_marks
from sparsesim.report.plot.style import BOUNDARIES, FLOOR, Palette
from sparsesim.report.presentation import Boundary
from sparsesim.report.table import Floats, Table


def figure(table: Table, panels: Sequence[Panel], metric: str) -> Figure:
    declared, boundaries = metrics_of(table)[metric], table.presentation.boundaries(table)
    scales = [Scale.of(p.table.numbers(p.x)) if p.table.is_numeric(p.x) else None for p in panels]
    shared = len({(scale, panel.x) for scale, panel in zip(scales, panels, strict=True)}) == 1
    titles = [labels.title(panel.table, panel.title_keys, metric) for panel in panels]
    sheet = Sheet(table, titles, panels[0].title_keys, shared=shared)
    up = _metric_scale(table, metric, boundaries)
    y_label = declared.label + " needed" * bool(table.unknown and metric not in RATES)
    palette, legend = Palette(), {}
    guides: dict[str, Artist] = {}
    drawn: list[list[Curve]] = []
    for index, (axes, panel, across) in enumerate(zip(sheet.axes, panels, scales, strict=True)):
        refuse_crowded(panel.table, panel.curve_keys, "curves")
        curves = panel.table.split(panel.curve_keys)
        up.apply(axes.yaxis)
        if across:
            across.apply(axes.xaxis)
            positions = [across.position(curve.numbers(panel.x)) for curve in curves]
        else:
            positions = _name_ticks(axes, table, panel, curves, metric)
        drawn.append([])
        for curve, x in zip(curves, positions, strict=True):
            label = ", ".join(labels.title(curve, panel.curve_keys, metric))
            floor = across and panel.curve_keys == ["classifier"] and labels.is_floor(curve, metric)
            style = FLOOR if floor else palette[label]
            values = estimates(curve, metric)
            too_high = values[0] > up.high
            line = _draw(axes, x, np.where(too_high, np.nan, values), up, style, bool(across))
            if label and panel.x != "classifier":
                legend[label] = line
            drawn[-1].append(Curve(rows=curve, x=x, too_high=too_high, colour=style["color"]))
        colours = [curve.colour for curve in drawn[-1]]
        if across:
            for boundary, look in zip(boundaries, BOUNDARIES, strict=False):
                guides |= _draw_boundary(axes, panel, metric, boundary, look, colours, across, up)
        if declared.signed:
            axes.axhline(0, color="0.4", linewidth=0.7, zorder=1.5)
        axes.grid(axis="y", color="0.92", linewidth=0.5)
        axes.set_axisbelow(True)
        x_label = "" if panel.x == "classifier" else labels.name_of(table, panel.x)
        sheet.label(index, x_label, y_label)
    bands = ", with 95% intervals" if np.isfinite(estimates(table, metric)[1]).any() else ""
    notes = [meaning(table, metric) + bands]
    if failed := (np.isnan(table.numbers(metric)) & (table.text("crossing") == "")).sum():
        notes.append(f"No result in {failed} of {len(table)} rows")
    return sheet.finish({**legend, **guides, **draw_marks(sheet, drawn)}, notes)


def _metric_scale(table: Table, metric: str, boundaries: Sequence[Boundary]) -> Scale:
    """For `solve`, a rule that is far off must not flatten those near the boundary."""
    values, span = estimates(table, metric), metrics_of(table)[metric].span
    values = values[:, np.isfinite(values[0])]
    theory = np.array([boundary.at_rows(table, metric) for boundary in boundaries])
    if theory.size and values.size and np.isfinite(theory).any(axis=0).all():
        ceiling = 2.5 * max(np.nanmax(theory), np.median(values[0]))
        values = np.minimum(values[:, values[0] <= ceiling], ceiling)
    shown = np.concatenate([values.ravel(), theory.ravel(), span])
    shown = shown[np.isfinite(shown)]
    wide = len(shown) and 0 < 12 * shown.min() < shown.max()
    return Scale.of(shown, "log" if wide else "linear")


def _draw(
    axes: Axes, x: Floats, values: Floats, up: Scale, style: dict[str, Any], joined: bool
) -> Line2D:
    """A line in its band, or else points with bars. An open interval runs off the panel."""
    order = x.argsort()
    x = x[order]
    middle, low, high = up.position(values[:, order])
    bottom, top = up.limits(1.0)
    bounded = ~np.isnan(middle) & ~(np.isnan(low) & np.isnan(high))
    low = np.where(bounded, np.nan_to_num(low, nan=bottom), np.nan)
    high = np.where(bounded, np.nan_to_num(high, nan=top), np.nan)
    missing = np.pad(np.isnan(middle), 1, constant_values=True)
    alone = ~missing[1:-1] & ((missing[:-2] & missing[2:]) | (not joined))
    if joined:
        wide = np.mean(high - low > 0.05 * (top - bottom)) > 0.5  # such bands pile up, so are faint
        axes.fill_between(x, low, high, color=style["color"], alpha=0.07 if wide else 0.2, lw=0)
    axes.vlines(x[alone], low[alone], high[alone], color=style["color"], linewidth=1)
    (line,) = axes.plot(x, middle, **style)
    if not joined:
        line.set(linestyle="none", markersize=4)
    elif len(x) > 25:
        line.set(markevery=(alone | (np.arange(len(x)) % (len(x) // 10) == 0)).tolist())
    elif style is FLOOR and alone.any():
        line.set(marker="_", markersize=7)
    return line


def _draw_boundary(
    axes: Axes, panel: Panel, metric: str, boundary: Boundary, look: dict[str, Any],
    colours: Sequence[str], across: Scale, up: Scale,
) -> dict[str, Artist]:  # fmt: skip
    """One black line, or where the curves have different ones, each in its curve's colour."""
    keys = [key for key in panel.curve_keys if key != "classifier"]
    curve_of_row, cell_of_row = panel.table.group_ids(panel.curve_keys), panel.table.group_ids(keys)
    lines = {}
    for index, cell in enumerate(panel.table.split(keys)):
        if panel.x in cell.presentation.signals and not cell.unknown:  # it stands upright
            values = boundary.at_rows(cell, panel.x)
            x = np.repeat(values[(values >= across.low) & (values <= across.high)][:1], 2)
            y = np.array(axes.get_ylim())[: len(x)]
        else:
            x, values = boundary.curve(cell, panel.x, metric)
            y = up.position(values)
        if len(x):
            colour = colours[curve_of_row[cell_of_row == index][-1]]
            lines[f"{x[0]:.4g} {y[-1]:.4g}"] = (across.position(x), y, colour)
    if len(lines) > 1 and look["linestyle"] == "-":  # or it would pass for a curve
        look = look | {"linestyle": ":"}
    for x, y, colour in lines.values():
        axes.plot(x, y, zorder=1.5, **look | ({"color": colour} if len(lines) > 1 else {}))
    return {boundary.label: Line2D([], [], **look)} if lines else {}


def _name_ticks(
    axes: Axes, table: Table, panel: Panel, curves: list[Table], metric: str
) -> list[Floats]:
    """An axis of names. Returns where each curve's points go, side by side at each name."""
    names = list(dict.fromkeys(table.text(panel.x)))
    if len(names) > LIMITS["curves"]:
        raise InputError(f"{panel.x} has too many values to name on an axis; use --where")
    shown, spread = [labels.value(name) for name in names], 0.6
    if panel.x == "classifier":
        shown = [labels.rule_label(rule, metric) for rule in table.split(["classifier"])]
        spread *= len(panel.curve_keys) > 1
    shown = [textwrap.fill(name, 28, max_lines=2) for name in shown]
    axes.set_xticks(range(len(names)), shown, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(names) - 0.5)
    sides = spread * ((np.arange(len(curves)) + 0.5) / len(curves) - 0.5)
    return [
        np.array([names.index(name) + side for name in curve.text(panel.x)])
        for curve, side in zip(curves, sides, strict=True)
    ]
