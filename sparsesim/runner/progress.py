"""Progress on stderr: a bar on a terminal, and a few plain lines in a log."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from sparsesim.runner.planner import Group

_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}, about {desc} left"
_FIRST_LINE_SECONDS, _LONGEST_SILENCE_SECONDS = 5.0, 600.0
_PRIOR_SECONDS = 1.0
"""Both corrections start as if the estimates had been right for this much work."""


class Progress:
    """The time left, from estimates that are corrected as the work goes.

    Work is counted in estimated core-seconds. The clock says how long one of those really takes.
    The finished groups say how much of its estimate a group really needs, which is seldom all of it
    where rows stop early or search.
    """

    def __init__(self, groups: Sequence[Group], shown: bool) -> None:
        self.estimates = {group: group.seconds_left for group in groups}
        self.begun: dict[Group, float] = defaultdict(float)
        """The work done so far on each group that is under way."""
        self.unfinished = sum(self.estimates.values())
        self.done = 0.0
        self.finished_work = self.finished_estimate = _PRIOR_SECONDS
        self.started = self.advanced = time.monotonic()
        self.next_line = _FIRST_LINE_SECONDS if shown else float("inf")
        self.bar = None
        if shown and groups and sys.stderr.isatty():
            self.bar = tqdm(total=1.0, desc="?", bar_format=_FORMAT, leave=False, miniters=0)

    def advance(self, group: Group, seconds: float) -> None:
        self.begun[group] += seconds
        self.done += seconds
        self.advanced = time.monotonic()

    def finish(self, group: Group) -> None:
        estimate = self.estimates.pop(group)
        self.unfinished -= estimate
        self.finished_estimate += estimate
        self.finished_work += self.begun.pop(group, 0)

    def seconds_left(self, workers: int) -> float:
        """On the clock. A group that has overrun is taken to need half as much again."""
        needed = self.finished_work / self.finished_estimate
        left = needed * self.unfinished
        for group, done in self.begun.items():
            expected = needed * self.estimates[group]
            left += (expected - done if done <= expected else done / 2) - expected
        pace = (self.advanced - self.started + _PRIOR_SECONDS) / (
            self.done + _PRIOR_SECONDS * workers
        )
        in_flight = time.monotonic() - self.advanced
        return max(left * pace - in_flight, left * pace / 4, 0.0)

    def refresh(self, workers: int) -> None:
        elapsed = time.monotonic() - self.started
        if self.bar is None and elapsed <= self.next_line:
            return
        left, clock = self.seconds_left(workers), tqdm.format_interval
        fraction = min(elapsed / (elapsed + left + 1e-9), 0.99)
        if self.bar is not None:
            self.bar.set_description_str(clock(left), refresh=False)
            self.bar.update(fraction - self.bar.n)
        else:
            self.next_line = min(2 * elapsed, elapsed + _LONGEST_SILENCE_SECONDS)
            line = f"{fraction:.0%} done after {clock(elapsed)}, about {clock(left)} left"
            print(line, file=sys.stderr)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
