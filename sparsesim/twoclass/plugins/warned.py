"""A plug-in's warnings: counted as `{"Category: message": count}`, and worded for a row's note."""

import re
import warnings
from collections.abc import Mapping

_LONGEST_MESSAGE, _MOST_COUNTED, _MOST_SHOWN = 200, 10, 3
_NUMBER = re.compile(r"-?\d[\d.e+-]*")

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)
FILTERS = (
    *(("ignore", None, category, None, 0) for category in _FOR_DEVELOPERS),
    ("always", None, Warning, None, 0),
)
"""Python's default, but with every repeat. A table must not depend on the caller's filters."""


def _add(counts: dict[str, int], message: str, count: int) -> None:
    """Messages that differ only in their numbers are counted under the first of them."""
    if message not in counts:
        kind = _NUMBER.sub("", message)
        message = next((one for one in counts if _NUMBER.sub("", one) == kind), message)
    if message not in counts and len(counts) >= _MOST_COUNTED:
        message = "Warning: others"
    counts[message] = counts.get(message, 0) + count


def count(counts: dict[str, int], warning: warnings.WarningMessage) -> None:
    text = " ".join(str(warning.message).split())[:_LONGEST_MESSAGE]
    _add(counts, f"{warning.category.__name__}: {text}", 1)


def warning_note(counts: Mapping[str, int]) -> str:
    """Such as `warned 12 times: UserWarning: no fit`, the commonest first; empty if none."""
    kinds: dict[str, int] = {}
    for message, times in counts.items():
        _add(kinds, message, times)
    commonest = sorted(kinds.items(), key=lambda item: -item[1])[:_MOST_SHOWN]
    return "; ".join(
        f"warned {times:,} time{'s' * (times != 1)}: {message}" for message, times in commonest
    )
