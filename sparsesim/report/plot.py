"""From a result table to the picture that suits it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from sparsesim.errors import InputError
from sparsesim.report import bridge, curves, heatmap
from sparsesim.report.estimates import metric_of
from sparsesim.report.layout import arrange
from sparsesim.report.panels import View
from sparsesim.report.style import figure_format, legible, paper_style, save
from sparsesim.report.table import Table, read_table
from sparsesim.storage.files import check_writable


def draw(
    table_path: str | Path,
    figure_path: str | Path,
    *,
    x: str | None = None,
    y: str | None = None,
    panel: Sequence[str] = (),
    metric: str | None = None,
    where: Sequence[str] = (),
) -> Figure:
    """Save the picture of a table as PNG, PDF or SVG. The options are those of `sparsesim plot`."""
    output = Path(figure_path)
    figure_format(output)
    check_writable(output)
    table = read_table(table_path).where(where)
    if output.resolve() == Path(table_path).resolve():
        raise InputError(f"{output} is the table itself; give the figure another name with -o")
    panel_keys = tuple(table.resolve(key) for keys in panel for key in keys.split(","))
    for key in panel_keys:
        if key not in table.keys:
            raise InputError(f"--panel {key}: choose a key from {', '.join(table.keys)}")
    x, y, metric = (table.resolve(name) if name else None for name in (x, y, metric))
    with paper_style():
        figure = _figure(table, View(x, y, panel_keys, metric))
        save(figure, output)
    return figure


def _figure(table: Table, view: View) -> Figure:
    if table.kind == "bridge":
        return bridge.figure(table, view)
    labels = table.column("classifier")
    drawn = labels.map({label: legible(label) for label in labels.unique()})
    table = replace(table, rows=table.rows.assign(classifier=drawn))
    heat, panels = arrange(table, view)
    if heat:
        return heatmap.figure(table, panels, metric_of(table, view.metric))
    return curves.figure(table, panels)
