"""The strip above each panel of `solve`, for rows whose answer is not on the panel's scale."""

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


_GAP, _TIER = 4, 6  # points from the panel to the strip, and for each curve's line in it
_MARK: dict[str, Any] = {
    "linestyle": "none",
    "fillstyle": "none",
    "markersize": 3.5,
    "clip_on": False,
}
_SIDE_LABEL: dict[str, Any] = {"ha": "right", "va": "center", "fontsize": 6.5, "linespacing": 0.9}


def _kinds(curve: Curve) -> dict[tuple[str, str], Mask]:
    """The rows of each kind, by its name in the legend and its marker."""
    crossing, hopeless = curve.rows.text("crossing"), curve.rows.text("oracle_reaches") == "false"
    return {
        ("crosses far above the scale", "^"): curve.too_high,
        ("never reaches the target", "x"): (crossing == "none") & ~hopeless,
        ("not even the oracle reaches it", "o"): (crossing == "none") & hopeless,
        ("at the target from the start", "v"): crossing == "below",
    }


def draw_strips(sheet: Sheet, panels: Sequence[Sequence[Curve]]) -> dict[str, Artist]:
    """Draw them if any row needs one, and return their entries for the legend."""
    lacking = [[one for one in curves if np.any([*_kinds(one).values()])] for curves in panels]
    if not any(lacking):
        return {}
    any_too_high = any(curve.too_high.any() for curves in lacking for curve in curves)
    name = "off the\nscale" if any_too_high else "no\ncrossing"
    height = _TIER * max(map(len, lacking)) + 4
    sheet.make_room(height)
    legend: dict[str, Artist] = {}
    for axes, curves in zip(sheet.axes, lacking, strict=True):
        points = Affine2D().translate(0, _GAP).scale(1 / 72) + sheet.figure.dpi_scale_trans
        upwards = points + ScaledTranslation(0, 1, axes.transAxes)  # type: ignore[arg-type]
        in_panel = blended_transform_factory(axes.transAxes, upwards)
        in_data = blended_transform_factory(axes.transData, upwards)
        strip = Rectangle((0, 0), 1, height, transform=in_panel, color="0.94", clip_on=False)
        axes.add_artist(strip)
        axes.set_title(axes.get_title(), y=1, pad=height + 2 * _GAP)
        if axes.get_ylabel():
            axes.text(-0.02, height / 2, name, transform=in_panel, **_SIDE_LABEL)
        for tier, curve in enumerate(curves):
            for (label, marker), which in _kinds(curve).items():
                if which.any():
                    y = np.full(which.sum(), height - 2 - _TIER * (tier + 0.5))
                    look: dict[str, Any] = _MARK | {"marker": marker}
                    axes.plot(curve.x[which], y, c=curve.colour, transform=in_data, **look)
                    legend[label] = Line2D([], [], color="0.3", **look)
    return legend
