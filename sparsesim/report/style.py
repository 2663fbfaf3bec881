"""The look of every figure, and how it reaches the disk."""

import io
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from sparsesim.errors import InputError
from sparsesim.storage.files import write_atomically

# Okabe and Ito's palette, which survives colour blindness, less its yellow and black.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
_MARKERS = "osDPX"  # triangles mark points that are off the panel

BOUNDARY: dict[str, Any] = {"color": "black", "linewidth": 1.4, "linestyle": "-"}
FLOOR: dict[str, Any] = {"color": "black", "linewidth": 1.2, "linestyle": (0, (4, 2))}

_RC = {
    "text.parse_math": False,  # labels are users' text
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.labelsize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "sparsesim",
}
_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}


def paper_style() -> AbstractContextManager[None]:
    """Draw and save inside this. It sets the user's matplotlibrc aside, so bytes repeat."""
    return matplotlib.style.context(["default", _RC])


def legible(label: str) -> str:
    """A character that the font lacks is written as its code point, so labels stay distinct."""
    drawable = get_font(findfont(FontProperties())).get_char_index
    return "".join(c if drawable(ord(c)) else f"[U+{ord(c):04X}]" for c in label)


def series_style(index: int) -> dict[str, Any]:
    """Colour and marker of the `index`-th curve; 35 in a row all differ."""
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def figure_format(path: Path) -> str:
    extension = path.suffix.lower().removeprefix(".")
    if extension not in _UNDATED:
        raise InputError(f"cannot write a figure as {path.name!r}; end it in .png, .pdf or .svg")
    return extension


def save(figure: Figure, path: Path) -> None:
    extension = figure_format(path)
    dpi = min(200, 6000 / max(figure.get_size_inches()))
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format=extension, dpi=dpi, metadata=_UNDATED[extension], bbox_inches="tight"
    )
    write_atomically(path, buffer.getvalue())
