"""How keys, values and classifiers are named in figures and tables. All of it is plain text."""

from collections.abc import Iterable, Sequence

import numpy as np

from sparsesim.report.table import RULE, Table

FLOOR_LABEL = "Bayes floor"
_TUNED = "†"

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def name_of(table: Table, key: str) -> str:
    """The study's symbol for a column, or else its name."""
    return table.presentation.names.get(key, "π" if key == "prior" else key)


def power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(_SUPERSCRIPTS)


def number(value: float, digits: int = 4) -> str:
    """0.25, 2048, 10⁴ or 2.5×10¹⁰⁰."""
    mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
    if not exponent or -4 < int(exponent) < 4:
        return f"{value:.{max(digits, 4)}g}".replace("-", "−")
    mantissa = mantissa.rstrip("0").rstrip(".").replace("-", "−")
    if mantissa == "1":
        return power_of_ten(int(exponent))
    return f"{value:.0f}" if 0 < int(exponent) < 6 else f"{mantissa}×{power_of_ten(int(exponent))}"


def value(text: str) -> str:
    """The value of a key."""
    try:
        return number(float(text), 6)
    except ValueError:
        return printable(text)


def settings(table: Table, keys: Iterable[str]) -> list[str]:
    """`keys` with the values that they have in the first row: `d = 10⁶`, `σ unknown`."""
    row, phrases = table.asked.iloc[0], table.presentation.phrases
    return [
        phrases.get((key, row[key]), f"{name_of(table, key)} = {value(row[key])}")
        for key in keys
        if row[key]
    ]


def fixed_settings(table: Table) -> list[str]:
    """What every row has in common."""
    varying = {*table.varying, *RULE, "solve_for", "metric", "target_risk"}
    return list(filter(None, settings(table, [key for key in table.keys if key not in varying])))


def printable(text: str) -> str:
    """A user's text on one line, without control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def is_floor(table: Table, metric: str) -> bool:
    """Whether these rows are the floor, which bounds no risk but the Bayes risk."""
    bounded = table.text("metric") == "bayes_risk" if table.unknown else metric != "max_risk"
    rates = metric in ("type1", "type2")
    return not rates and bool((table.presentation.is_floor(table) & bounded).all())


def tuned_note(table: Table) -> list[str]:
    """The footnote for the mark that `rule_label` gives, if some row has it."""
    note = f"{_TUNED} oracle-tuned: the threshold was chosen knowing the true parameters"
    return [note] if "oracle_tuned" in table.text("threshold_rule") else []


def rule_label(table: Table, metric: str) -> str:
    """The name of one classifier's rows."""
    first = table.take(np.array([0]))
    label = printable(first.text("classifier")[0])
    if is_floor(table, metric):
        return FLOOR_LABEL if label == first.text("rule")[0] else f"{label} ({FLOOR_LABEL})"
    return f"{label} {_TUNED}" if tuned_note(table) else label


def title(table: Table, keys: Sequence[str], metric: str) -> list[str]:
    """The phrases that name a panel or a curve: its classifier first, if that is among `keys`."""
    rule = [rule_label(table, metric)] if "classifier" in keys else []
    return list(filter(None, rule + settings(table, [key for key in keys if key != "classifier"])))
