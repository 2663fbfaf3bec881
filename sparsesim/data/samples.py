"""Which rows of a sheet are samples, and which of its cells are gaps among the features."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from sparsesim.data.dataset import MOST_SAMPLES
from sparsesim.data.sheet import MISSING, Sheet, named
from sparsesim.errors import InputError
from sparsesim.fields import counted

_NUMBER_LIKE = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)[-+−(]?[\d\s.,']+(e[-+]?\d+)?[-)%]?|[-+]?inf(inity)?",  # but no date
    re.IGNORECASE,
)
_GENE_PLACES = ("chr", "start", "end", "strand", "length")  # as featureCounts names them


def is_word(cell: str) -> bool:
    """Whether a cell is text, and not a gap or a number that was written wrongly."""
    return not (MISSING.fullmatch(cell) or _NUMBER_LIKE.fullmatch(cell))


def keep_samples(sheet: Sheet, label: int | None, ignore: Sequence[str]) -> list[str]:
    """Drop the rows that are ignored, or that describe the features. Returns what to say of it."""
    if len(sheet) > MOST_SAMPLES + 100:
        raise too_many(sheet)
    finite = np.isfinite(sheet.values)
    numeric = np.flatnonzero(2 * finite.sum(axis=0) > len(sheet))
    labels = [""] * len(sheet) if label is None else sheet.columns([label])[0]
    names, sizes = sheet.columns([0])[0], Counter(filter(None, labels))
    kept, notes = np.ones(len(sheet), dtype=bool), []
    for name in ignore:
        if not named(sheet.names, name) and (rows := named(names, name)):
            kept[rows] = False
            notes.append(f"Left out {counted(len(rows), 'sample')} called {name!r}.")
    for row in np.flatnonzero(kept).tolist():
        if sizes[labels[row]] > 2:
            continue
        if sheet.transposed and names[row].lower() in _GENE_PLACES:
            kept[row] = False
            notes.append(f"Left out {sheet.row_place(row)}: it describes the genes.")
        elif 2 * finite[row, numeric].sum() < len(numeric):
            cells = sheet.row(row)
            words = sum(is_word(cells[column]) for column in numeric)
            if words > finite[row, numeric].sum() or not (labels[row] or names[row]):
                kept[row] = False
                notes += [f"Left out {sheet.row_place(row)}: it holds text."] * bool(words)
    sheet.keep_rows(kept)
    if len(sheet) > MOST_SAMPLES:
        raise too_many(sheet)
    if not len(sheet):
        raise InputError("has a header, but no samples")
    return notes


def too_many(sheet: Sheet) -> InputError:
    return InputError(f"has over {MOST_SAMPLES:,} samples; {other_way(sheet)}")


def other_way(sheet: Sheet) -> str:
    if sheet.transposed:
        return "if genes are in columns, leave out --transpose"
    return "if genes are in rows, give --transpose"


def without_gaps(sheet: Sheet, features: list[int], drop: bool) -> list[int]:
    """The features that have every value. Gaps are refused unless `drop`; bad numbers always."""
    gaps = np.isnan(sheet.values)[:, features]
    positions = np.flatnonzero(gaps.any(axis=0)).tolist()
    if not positions:
        return features
    gappy = [features[position] for position in positions]
    text = np.array(sheet.columns(gappy), dtype=object)
    holes = gaps[:, positions].T
    wrong = [cell for cell in dict.fromkeys(text[holes]) if not MISSING.fullmatch(cell)]
    column, row = np.argwhere(holes & (text == wrong[0]) if wrong else holes)[0]
    place, cell = f"{sheet.row_place(row)}, {sheet.column_place(gappy[column])}", text[column, row]
    if wrong:
        raise InputError(
            f"{place}: {cell[:40]!r} is not a finite number; write plain numbers with one kind of "
            "decimal mark and no thousands separator, or leave the feature out with --ignore"
        )
    if len(gappy) == len(features):
        worst = int(gaps.sum(axis=1).argmax())
        raise InputError(
            f"{place}: missing value. Every feature has gaps, most of all in "
            f"{sheet.row_place(worst)}; fill them in, or remove samples"
        )
    if not drop:
        raise InputError(
            f"{place}: missing value{f' {cell!r}' * bool(cell)}. {counted(len(gappy), 'feature')} "
            f"{'has' if len(gappy) == 1 else 'have'} gaps, of {len(features):,}; fill them in, or "
            "leave those features out with --drop-missing"
        )
    return sorted(set(features) - set(gappy))
