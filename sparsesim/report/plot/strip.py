"""Marks for the rows of `solve` whose answer is not on the panel's scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, ScaledTranslation, blended_transform_factory

from sparsesim.report.plot.sheet import Sheet
from sparsesim.report.table import Floats, Mask, Table


class Curve(NamedTuple):
    rows: Table
    x: Floats
    """The rows' positions across the panel."""
    too_high: Mask
    colour: str

    def above(self) -> dict[tuple[str, str], Mask]:
        """The rows that need more than the scale shows, by their legend entry and marker."""
        never = self.rows.text("crossing") == "none"
        hopeless = self.rows.text("oracle_reaches") == "false"
        kinds = {
            ("crosses far above the scale", "^"): self.too_high,
            ("never reaches the target", "x"): never & ~hopeless,
            ("not even the oracle reaches it", "o"): never & hopeless,
        }
        return {kind: rows for kind, rows in kinds.items() if rows.any()}


_GAP, _TIER = 4, 6  # points from the panel to the strip, and for each curve's line in it
_MARK: dict[str, Any] = {"ls": "none", "fillstyle": "none", "ms": 3.5, "clip_on": False}
_SIDE_LABEL: dict[str, Any] = {"ha": "right", "va": "center", "fontsize": 6.5, "linespacing": 0.9}


def draw_marks(sheet: Sheet, panels: Sequence[Sequence[Curve]]) -> dict[str, Artist]:
    """In a strip above each panel, or on its lower edge. Returns their entries for the legend."""
    legend = _strips(sheet, [[curve for curve in curves if curve.above()] for curves in panels])
    for axes, curves in zip(sheet.axes, panels, strict=True):
        for curve in curves:
            if len(x := curve.x[curve.rows.text("crossing") == "below"]):
                edge = axes.get_xaxis_transform()
                axes.plot(x, 0 * x, c=curve.colour, marker="v", transform=edge, **_MARK)
                legend["at the target from the start"] = _key("v")
    return legend


def _key(marker: str) -> Line2D:
    return Line2D([], [], color="0.3", marker=marker, **_MARK)


def _strips(sheet: Sheet, panels: Sequence[Sequence[Curve]]) -> dict[str, Artist]:
    legend: dict[str, Artist] = {}
    if not any(panels):
        return legend
    height = _TIER * max(map(len, panels)) + 4
    sheet.make_room(height)
    for axes, curves in zip(sheet.axes, panels, strict=True):
        points = Affine2D().translate(0, _GAP).scale(1 / 72) + sheet.figure.dpi_scale_trans
        upwards = points + ScaledTranslation(0, 1, axes.transAxes)  # type: ignore[arg-type]
        in_panel = blended_transform_factory(axes.transAxes, upwards)
        in_data = blended_transform_factory(axes.transData, upwards)
        strip = Rectangle((0, 0), 1, height, transform=in_panel, color="0.94", clip_on=False)
        axes.add_artist(strip)
        axes.set_title(axes.get_title(), y=1, pad=height + 2 * _GAP)
        if axes.get_ylabel():
            axes.text(-0.02, height / 2, "off the\nscale", transform=in_panel, **_SIDE_LABEL)
        for tier, curve in enumerate(curves):
            for (label, mark), rows in curve.above().items():
                y = np.full(rows.sum(), height - 2 - _TIER * (tier + 0.5))
                axes.plot(curve.x[rows], y, c=curve.colour, marker=mark, transform=in_data, **_MARK)
                legend[label] = _key(mark)
    return legend
