"""A figure as a grid of panels, with one legend and one caption below."""

import io
import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend

from sparsesim.errors import InputError
from sparsesim.report.labels import fixed_settings, tuned_note
from sparsesim.report.table import Table

LIMITS = {"panels": 100, "curves": 35}


class DisplayedFigure(Figure):
    """A notebook shows it although pyplot has never been used."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=130)
        return buffer.getvalue()


def refuse_crowded(table: Table, keys: Sequence[str], what: str, earlier: int = 0) -> None:
    """Refuse to split a table into more panels or curves than a figure can show."""
    count = earlier + table.group_ids(keys).max() + 1
    if count > LIMITS[what]:
        sizes = {key: table.asked[key].nunique() for key in keys or table.keys}
        largest = max(sizes, key=sizes.__getitem__)
        listed = ", ".join(f"{size} values of {key}" for key, size in sizes.items() if size > 1)
        example = next(value for value in table.asked[largest] if value)
        raise InputError(
            f"{table.name} would need {count:,} {what} ({listed}) and the limit is {LIMITS[what]};"
            f" narrow it, as with --where {largest}={example}"
        )


class Sheet:
    """Panels of a fixed size in inches, so that text reads the same however many there are."""

    def __init__(
        self,
        table: Table,
        titles: Sequence[Sequence[str]],
        keys: Sequence[str],
        size: tuple[float, float] = (2.5, 2.2),
        shared: bool = True,
    ) -> None:
        """Each title is a list of phrases, and `keys` are those that tell the panels apart.

        With `shared` axes only the outer panels have labels.
        """
        count = len(titles)
        self.table, self.shared = table, shared
        self.columns = _columns(count, [table.asked[key].nunique() for key in keys])
        self.rows, scale = math.ceil(count / self.columns), 1.3 if count == 1 else 1
        width, height = (scale * side + (0 if shared else 0.4) for side in size)
        self.figure = DisplayedFigure(
            (max(self.columns * width + 0.5, 4.4), self.rows * height + 0.2)
        )
        grid = self.figure.add_gridspec(self.rows, self.columns)
        self.axes: list[Axes] = [self.figure.add_subplot(grid[i]) for i in range(count)]
        for axes, title in zip(self.axes, titles, strict=True):
            axes.set_title(_wrapped(title, int(14 * width)), y=1)
        self.make_room(10 * max(axes.get_title().count("\n") + 1 for axes in self.axes))

    def make_room(self, points: float) -> None:
        """Grow by so much above each row of panels."""
        self.figure.set_figheight(self.figure.get_figheight() + self.rows * points / 72)

    def label(self, index: int, x: str, y: str) -> None:
        """Name the axes of one panel."""
        axes = self.axes[index]
        lowest = not self.shared or index + self.columns >= len(self.axes)
        leftmost = not self.shared or index % self.columns == 0
        axes.tick_params(labelbottom=lowest, labelleft=leftmost)
        for set_label, text in ((axes.set_xlabel, x * lowest), (axes.set_ylabel, y * leftmost)):
            # Unicode has few subscripts, so a symbol such as R_d is typeset.
            set_label(
                re.sub(r"^(\w_\w)\b", r"$\\mathregular{\1}$", text), parse_math="$" not in text
            )

    def finish(self, legend: Mapping[str, Artist], notes: Iterable[str] = ()) -> Figure:
        """Add the legend, and a caption of `notes` and of what all rows share."""
        figure = self.figure
        width, height = figure.get_size_inches()
        parts = [*([note] for note in notes), fixed_settings(self.table), tuned_note(self.table)]
        lines = "\n".join(_wrapped(part, int(16 * width)) for part in parts if part)
        caption = figure.text(
            width / 2, 0.08, lines, transform=figure.dpi_scale_trans,
            ha="center", va="bottom", fontsize=7, color="0.3", linespacing=1.4,
        )  # fmt: skip
        top = caption.get_window_extent().y1 / figure.dpi
        if legend:
            top = self._legend(legend, top).get_window_extent().y1 / figure.dpi
        figure.set_size_inches(width, height + top)
        above = top / (height + top)
        ConstrainedLayoutEngine(rect=(0, above, 1, 1 - above), w_pad=0.06).execute(figure)
        return figure

    def _legend(self, entries: Mapping[str, Artist], bottom: float, lines: int = 1) -> Legend:
        """In as few lines as fit the figure's width."""
        box = self.figure.legend(
            list(entries.values()),
            [" "] * len(entries),  # matplotlib would drop a label that starts with _
            loc="lower center",
            bbox_to_anchor=(self.figure.get_figwidth() / 2, bottom),
            bbox_transform=self.figure.dpi_scale_trans,
            ncols=math.ceil(len(entries) / lines),
            borderaxespad=0.3,
            columnspacing=1.4,
        )
        for text, label in zip(box.get_texts(), entries, strict=True):
            text.set_text(textwrap.fill(label, 60, max_lines=3))
        excess = box.get_window_extent().width / self.figure.bbox.width
        if excess < 1 or lines >= len(entries):
            return box
        box.remove()
        return self._legend(entries, bottom, max(lines + 1, int(lines * excess)))


def _columns(panels: int, sizes: Sequence[int]) -> int:
    """A column for each value of the fastest key, repeated to make a squarish sheet."""
    fastest = next((size for size in reversed(sizes) if size > 1), panels)
    if panels % fastest or fastest > (7 if fastest < panels else 5):
        return panels if panels <= 3 else math.ceil(math.sqrt(panels))
    return fastest * max(1, int(math.sqrt(panels) / fastest + 0.25))


def _wrapped(phrases: Sequence[str], characters: int) -> str:
    """Joined by commas, in lines that break inside none but long phrases."""
    text = ", ".join(p.replace(" ", "\0") if len(p) < characters else p for p in phrases)
    return textwrap.fill(text, characters, max_lines=6).replace("\0", " ")
