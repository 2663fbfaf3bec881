"""Progress on stderr: a bar on a terminal, and a few plain lines in a log."""

import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

from sparsesim.runner.planner import Group

_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}, about {remaining} left"
_FIRST_LINE_SECONDS, _LONGEST_SILENCE_SECONDS = 5.0, 600.0


class Progress:
    """Counts estimated seconds. A group that stops early is credited with the rest of its own."""

    def __init__(self, groups: Sequence[Group], shown: bool) -> None:
        self.left = {group: group.seconds_left for group in groups}
        self.total, self.done = sum(self.left.values()), 0.0
        self.started = time.monotonic()
        self.next_line = _FIRST_LINE_SECONDS if shown else float("inf")
        self.bar = None
        if shown and groups and sys.stderr.isatty():
            self.bar = tqdm(total=1.0, bar_format=_FORMAT, leave=False, smoothing=0, miniters=0)

    def advance(self, group: Group, seconds: float) -> None:
        seconds = min(seconds, self.left[group])
        self.left[group] -= seconds
        self.done += seconds

    def finish(self, group: Group) -> None:
        self.done += self.left.pop(group)

    def refresh(self) -> None:
        fraction = min(self.done / self.total, 0.999)
        elapsed = time.monotonic() - self.started
        if self.bar is not None:
            self.bar.update(fraction - self.bar.n)
        elif elapsed > self.next_line:
            self.next_line = min(2 * elapsed, elapsed + _LONGEST_SILENCE_SECONDS)
            print(f"{fraction:.0%} done after {tqdm.format_interval(elapsed)}", file=sys.stderr)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
