"""The formats in which tables are published. Each states what it defines, and guesses nothing."""

from pathlib import Path

from sparsesim.data.delimited import read_lines
from sparsesim.data.formats import arff, gct, geo, plain
from sparsesim.data.formats.source import LIMITS, Source


def read_source(path: Path, label: str, transpose: bool) -> Source:
    """A file in whichever format its own lines declare. `label` helps to find a plain header."""
    lines = read_lines(path, LIMITS, errors="backslashreplace")
    for published in (geo, gct, arff):
        if published.recognises(lines):
            source: Source = published.read(lines)
            return source
    return plain.read(lines, label, transpose)
