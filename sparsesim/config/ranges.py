"""The values of one grid key: a value, a range, or a list of either."""

import math
from decimal import Decimal
from typing import Any, Self

from pydantic import Field, model_validator

from sparsesim.config.validate import build, match, named, names_of
from sparsesim.errors import InputError
from sparsesim.fields import Integer, Number, Spaced, Spec

MAX_POINTS = 100_000


class Range(Spec):
    """Evenly spaced values. Both ends are included when the step lands on them."""

    start: Number = Field(alias="from", description="The first value")
    to: Number = Field(description="The last value")
    step: Number | None = Field(None, description="The spacing; or give count")
    count: Integer | None = Field(None, ge=1, le=MAX_POINTS, description="How many values")
    log: bool = Field(False, description="Geometric spacing; needs count")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.step is None) == (self.count is None):
            raise InputError("a range takes exactly one of step and count")
        if self.log and (self.count is None or min(self.start, self.to) <= 0):
            raise InputError("a log range takes a count, and ends above 0")
        if self.count == 1 and self.start != self.to:
            raise InputError("a count of 1 cannot include both ends; give a single value")
        if self.step is not None and (
            self.step == 0 or (self.start != self.to and (self.step > 0) != (self.to > self.start))
        ):
            raise InputError(f"a step of {self.step:g} never reaches {self.to:g}; change the step")
        return self

    def points(self) -> list[float]:
        """Computed in decimal, so that steps of 0.05 give 0.6 and not 0.6000000000000001."""
        start, stop = Decimal(repr(self.start)), Decimal(repr(self.to))
        if self.count is None:
            step = Decimal(repr(self.step))
            steps = math.floor((stop - start) / step + Decimal("1e-9"))
            if steps >= MAX_POINTS:
                raise InputError(f"the range has over {MAX_POINTS:,} values; take a larger step")
            return [float(start + step * index) for index in range(steps + 1)]
        if self.log:
            start, stop = start.log10(), stop.log10()
        gaps = self.count - 1
        inner = [(start * (gaps - index) + stop * index) / gaps for index in range(1, gaps)]
        if self.log:
            inner = [Decimal(10 ** float(power % 1)).scaleb(int(power)) for power in inner]
        return [self.start, *(Spaced(f"{point:.12g}") for point in inner), self.to][: self.count]


def _as_range(value: Any) -> Range | None:
    if isinstance(value, str) and ":" in value and "(" not in value:
        parts = value.split(":")
        if len(parts) != 3:
            raise InputError(f"{value!r} is not a range; write start:stop:step")
        return build(Range, dict(zip(("from", "to", "step"), parts, strict=True)))
    if isinstance(value, dict) and not any(match(key, ["name"]) for key in value):
        return build(Range, named(value, names_of(Range)))
    return None


def values(given: Any) -> list[Any]:
    """Every value that `given` stands for, in order."""
    found: list[Any] = []
    for item in given if isinstance(given, list) else [given]:
        if item is None or item == []:
            raise InputError("a value is missing; give one, or remove the key")
        if isinstance(item, str) and ", " in item and "(" not in item:
            raise InputError(f"a list needs brackets; write [{item}]")
        if isinstance(item, list):
            found += values(item)
        else:
            span = _as_range(item)
            found += span.points() if span else [item]
        if len(found) > MAX_POINTS:
            raise InputError(f"more than {MAX_POINTS:,} values; take fewer")
    if not found:
        raise InputError("the list is empty; give a value, or remove the key")
    return found
