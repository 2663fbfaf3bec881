"""What a format hands on: the table, and the roles that it states."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sparsesim.data.delimited import Delimited, Limits

LIMITS = Limits(characters=1_000_000_000, lines=2_000_000, line=50_000_000, cells=100_000_000)


@dataclass(frozen=True)
class Source:
    """A variable is a column of `table`, or one of its rows if it is `transposed`."""

    table: Delimited
    transposed: bool
    annotations: Collection[int] = ()
    """The variables that describe the samples, and so are no features."""
    descriptions: Collection[int] = ()
    """The columns of a transposed table that describe the genes, and so are no samples."""
    declared: bool = False
    """Whether the format defines every other variable to be a feature."""
    notes: Sequence[str] = ()
