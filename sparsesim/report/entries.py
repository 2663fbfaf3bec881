"""An estimate with its interval, as an entry of a summary."""

import math

from sparsesim.report import labels


def mean(value: float, low: float, high: float) -> str:
    """The value ± the longer side of its interval, to two digits of that error, rounded up."""
    error = max(value - low, high - value)
    if not error > 1e-6 * abs(value) or not math.isfinite(error):
        return labels.number(value)
    size = max(abs(value), error)
    exponent = 0 if 1e-4 <= size < 1e6 else math.floor(math.log10(size))
    value, error = value / 10.0**exponent, error / 10.0**exponent
    places = max(0, 1 - math.floor(math.log10(error)))
    error = math.ceil(error * 10**places - 1e-9) / 10**places
    text = f"{value:.{places}f} ± {error:.{places}f}"
    return f"({text})×{labels.power_of_ten(exponent)}" if exponent else text


def rate(value: float, low: float, high: float) -> str:
    """Rates keep a fixed point: to three places, or as many as the error needs."""
    error = max(value - low, high - value)
    if not 5e-7 < error <= 1:
        return f"{value:.4f}"
    places = min(6, max(3, -math.floor(math.log10(error))))
    return f"{value:.{places}f} ± {math.ceil(error * 10**places - 1e-9) / 10**places:.{places}f}"


def with_limits(value: float, low: float, high: float) -> str:
    """For an interval that may be far from symmetric; `?` is a limit that was not found."""
    if value == high == 0:
        return "0"
    ends = [labels.number(end) if math.isfinite(end) else "?" for end in (low, high)]
    return f"{labels.number(value)} ({ends[0]} to {ends[1]})"
