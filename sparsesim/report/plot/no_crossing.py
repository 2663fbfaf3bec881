"""Rows of `solve` without an answer. They go in a strip above each panel, clear of its scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, ScaledTranslation, blended_transform_factory

from sparsesim.report.plot.sheet import Sheet
from sparsesim.report.table import Floats, Mask, Table

Curve = tuple[Table, Floats, str]
"""Its rows, their positions across the panel, and its colour."""

_GAP, _TIER = 4, 6  # points from the panel to the strip, and for each curve's line in it
_MARK: dict[str, Any] = {"linestyle": "none", "fillstyle": "none", "markersize": 3.5}
_SIDE_LABEL: dict[str, Any] = {"ha": "right", "va": "center", "fontsize": 6.5, "linespacing": 0.9}


def _kinds(rows: Table) -> dict[tuple[str, str], Mask]:
    """The rows of each kind, by its name in the legend and its marker."""
    crossing, hopeless = rows.text("crossing"), rows.text("oracle_reaches") == "false"
    return {
        ("never reaches the target", "x"): (crossing == "none") & ~hopeless,
        ("not even the oracle reaches it", "o"): (crossing == "none") & hopeless,
        ("at the target from the start", "v"): crossing == "below",
    }


def mark_rows_without_crossing(
    sheet: Sheet, panels: Sequence[Sequence[Curve]]
) -> dict[str, Artist]:
    """Draw the strips, if any row needs one. Returns their entries for the legend."""
    lacking = [[c for c in curves if np.any([*_kinds(c[0]).values()])] for curves in panels]
    height = _TIER * max(map(len, lacking)) + 4
    legend: dict[str, Artist] = {}
    for axes, curves in zip(sheet.axes, lacking, strict=True) if any(lacking) else ():
        points = Affine2D().translate(0, _GAP).scale(1 / 72) + sheet.figure.dpi_scale_trans
        upwards = points + ScaledTranslation(0, 1, axes.transAxes)
        in_panel = blended_transform_factory(axes.transAxes, upwards)
        in_data = blended_transform_factory(axes.transData, upwards)
        strip = Rectangle((0, 0), 1, height, transform=in_panel, color="0.94", clip_on=False)
        axes.add_artist(strip)
        axes.set_title(axes.get_title(), y=1, pad=height + 2 * _GAP)
        if axes.get_ylabel():
            axes.text(-0.02, height / 2, "no\ncrossing", transform=in_panel, **_SIDE_LABEL)
        for tier, (rows, x, colour) in enumerate(curves):
            for (label, marker), which in _kinds(rows).items():
                if which.any():
                    y = np.full(which.sum(), height - 2 - _TIER * (tier + 0.5))
                    look = _MARK | {"marker": marker}
                    axes.plot(x[which], y, color=colour, transform=in_data, clip_on=False, **look)
                    legend[label] = Line2D([], [], color="0.3", **look)
    return legend
