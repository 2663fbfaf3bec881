"""A result table laid out for reading: a line per cell, with Monte Carlo errors."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sparsesim import studies
from sparsesim.errors import InputError
from sparsesim.report import labels, listings
from sparsesim.report.crosstab import Crosstab, clear_leaders
from sparsesim.report.markup import FORMATS, Best, Listing
from sparsesim.report.metrics import RATES, choose_metric, meaning, metrics_of
from sparsesim.report.opening import Source, read_table, told_apart
from sparsesim.report.table import Mask, Table
from sparsesim.report.where import Where

_MOST_SENTENCES = 12


def summarise(
    table: Source, format: str = "text", where: Where = None, metric: str | None = None
) -> str:
    """The text of `sparsesim summary`, for a DataFrame or a path: text, markdown or latex."""
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    opened = told_apart(read_table(table, where))
    metric = metric and opened.resolve(metric)
    write_table, write_paragraph = FORMATS[format]
    if opened.presentation.listing:
        return write_table(opened.presentation.listing(opened, metric))
    metric = choose_metric(opened, metric)
    parts = [write_table(_by_classifier(opened, metric))]
    if opened.unknown and metric not in RATES:
        if (answered := np.isfinite(opened.numbers("type1", required=False))).any():
            parts.append(write_table(_error_rates(opened.take(answered), opened.varying)))
        parts += [write_paragraph(text) + "\n" for text in _sentences(opened)]
    return "\n".join(parts)


def _by_classifier(table: Table, metric: str) -> Listing:
    declared, worst_over = metrics_of(table)[metric], table.presentation.worst_over
    grid = Crosstab.of(table, metric, worst_over)
    stubs = _stubs(table, grid)
    for boundary in table.presentation.boundaries(table) if table.unknown else ():
        values = pd.Series(boundary.at_rows(table, metric))
        in_cell = values.groupby(table.group_ids(table.varying)).transform("first").to_numpy()
        if np.isfinite(in_cell).any():
            stubs[boundary.label] = listings.numbers(
                np.where(grid.worst, np.nan, in_cell[grid.source])
            )

    rules = table.split(["classifier"])
    best, best_note = _best(table, metric, grid, rules)
    columns = []
    for j in range(len(rules)):
        texts = [
            word if math.isnan(value) else declared.entry(value, low, high) + listings.NOTED * noted
            for value, low, high, word, noted in zip(
                *grid.values[:, :, j].tolist(), grid.words[:, j], grid.noted[:, j].tolist(),
                strict=True,
            )
        ]  # fmt: skip
        columns.append([Best(t) if b else t for t, b in zip(texts, best[:, j], strict=True)])

    notes = [f"{note}." for note in labels.tuned_note(table)]
    if table.unknown in table.presentation.assumptions:
        notes.append(table.presentation.assumptions[table.unknown])
    if grid.worst.any():
        notes.append(f"Each line marked worst is the worst case over {worst_over}.")
    errors = " ± its Monte Carlo error (95%)" if np.isfinite(grid.values[1]).any() else ""
    if table.unknown and metric not in RATES:
        errors = ", with 95% intervals"
    return Listing(
        caption=listings.caption(table, f"{meaning(table, metric)}{errors}."),
        header=[*stubs, *(labels.rule_label(rule, metric) or declared.label for rule in rules)],
        columns=[*stubs.values(), *columns],
        stubs=len(stubs),
        notes=notes + _search_range(table) + listings.row_notes(table, metric),
        best=best_note,
    )


def _stubs(table: Table, grid: Crosstab) -> dict[str, list[str]]:
    """The columns that name each line's cell."""
    worst_over = table.presentation.worst_over
    keys = sorted(table.varying, key=lambda key: key == worst_over)
    stubs = listings.stubs(table.take(grid.source), keys)
    if grid.worst.any():
        last = list(stubs)[-1]
        stubs[last] = np.where(grid.worst, "worst", stubs[last]).tolist()
    return stubs


def _best(table: Table, metric: str, grid: Crosstab, rules: Sequence[Table]) -> tuple[Mask, str]:
    """The entries to mark, and the footnote that says what the mark means."""
    direction, study = metrics_of(table)[metric].best, table.text("study")[0].lower()
    known = studies.load(study).classifiers if len(rules) > 1 and study in studies.STUDIES else {}
    classes = [known.get(rule.text("rule")[0]) for rule in rules]
    competes = np.array([not getattr(rule, "knows_signal", False) for rule in classes])
    if not direction or competes.sum() < 2:
        return np.zeros_like(grid.noted), ""
    entered = (grid.words != "") & competes
    values, interval = grid.values, "interval"
    if metric == "bayes_risk" and table.reference:
        # A paired difference is far more precise than either risk, but says nothing of maxima.
        differences = Crosstab.of(table, "difference", table.presentation.worst_over).values
        complete = ~(np.isnan(differences).any(axis=0) & entered).any(axis=1) & ~grid.worst
        values = np.where(complete[:, None], differences, values)
        interval = f"interval for the difference from {labels.printable(table.reference)}"
    if direction == "highest":
        values = -values[[0, 2, 1]]
    side = "below" if direction == "lowest" else "above"
    aside = "" if competes.all() else " Rules that know the true signal do not compete."
    note = f"the best rule, where its {interval} lies {side} those of all others.{aside}"
    return clear_leaders(values, entered), note


def _error_rates(table: Table, keys: Sequence[str]) -> Listing:
    """What the answers of `solve` cost under each hypothesis."""
    first, second = (Crosstab.of(table, rate, worst_over=None) for rate in RATES)
    stubs, rules = listings.stubs(table.take(first.source), keys), table.split(["classifier"])
    places = 2 - math.floor(math.log10(np.clip(np.nanmin(table.numbers("target_risk")), 1e-9, 0.1)))
    columns = [
        [
            "" if math.isnan(a) else f"{a:.{places}f}, {b:.{places}f}"
            for a, b in zip(*rates, strict=True)
        ]
        for rates in zip(first.values[0].T.tolist(), second.values[0].T.tolist(), strict=True)
    ]
    return Listing(
        caption=["Type I and type II error at that answer."],
        header=[*stubs, *(labels.rule_label(rule, "bayes_risk") for rule in rules)],
        columns=[*stubs.values(), *columns],
        stubs=len(stubs),
    )


def _sentences(table: Table) -> list[str]:
    """Each answer in words, if the study has them."""
    if not (sentence := table.presentation.sentence):
        return []
    if len(table) > _MOST_SENTENCES:
        return [f"To read the answers as sentences, pick up to {_MOST_SENTENCES} with --where."]
    rows = table.rows.astype(object).where(table.rows.notna(), math.nan).to_dict("records")
    said = (sentence({str(name): value for name, value in row.items()}) for row in rows)
    return [labels.printable(text) for text in said if text]


def _search_range(table: Table) -> list[str]:
    """Where `solve` looked, for the rows in which it found no crossing."""
    missed = table.take(np.isin(table.text("crossing"), ["none", "below"]))
    if not len(missed):
        return []
    ends = [set(listings.numbers(missed.numbers(end))) for end in ("search_low", "search_high")]
    if max(map(len, ends)) > 1:
        return ["The table's search_low and search_high columns give each row's search range."]
    searched = next(iter(metrics_of(table).values())).label
    return [f"The search range was {searched} = {ends[0].pop()} to {ends[1].pop()}."]
