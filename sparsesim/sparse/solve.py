"""The signal, or the number of training samples, at which a classifier's risk falls to a target."""

import math
from functools import partial

import numpy as np
from scipy.special import ndtri

from sparsesim.errors import InputError
from sparsesim.experiment.protocol import Classifier, Goal, Settings
from sparsesim.noise import Array
from sparsesim.runner.contracts import Columns, Ledger, Total
from sparsesim.sparse.cell import SIGNALS, SIZES, Cell, Geometry, geometry
from sparsesim.sparse.method import Method
from sparsesim.twoclass.risk import Interval, risks
from sparsesim.twoclass.search import Crossing, Probe, Search

_ALPHA = 0.01  # for each look at a point, so that all the looks of a search keep 95%
_PROBES = 8  # a search costs about as much as this many full rows


def _sample_size_scan(classifier: Classifier) -> tuple[float, float, Array]:
    """The default range of m, and the points to scan in any range."""
    whole_sample = getattr(classifier.options, "input", None) == "sample"
    powers = np.append(np.arange(0, 30, 1 / 3), range(30, 999))
    return 1.0, 1e3 if whole_sample else 1e6, np.rint(np.exp2(powers))


def _signal_scan(place: Geometry) -> tuple[float, float, Array]:
    """The same for x1, in steps fine enough to find the window in which `count_ratio` works."""
    oracle = place.scales["x1"] / math.sqrt(place.k)  # a²k = 1, below which no rule is any use
    low, high = min(0.1 * oracle, 0.1), max(10.0, 30 * oracle)
    points = np.append(np.arange(2, 61) / 20, 3 * 1.25 ** np.arange(1, 1500))
    if place.beta > 0.5:
        return low, high, points
    linear = place.scales["x1"] / place.scales["r_d"]  # R_d = 1
    return low, max(high, 30 * linear), np.append(points, linear * np.exp2(np.arange(-2, 9)))


class SolveRow:
    """One classifier's crossing in a cell that leaves out the signal, or the sample size."""

    staged = True

    def __init__(self, cell: Cell, classifier: Classifier, settings: Settings, goal: Goal) -> None:
        self._cell, self._classifier, self._settings, self._goal = cell, classifier, settings, goal
        self._for_m = goal.key == "m"
        if given := cell.given((*SIZES, "boundary_ratio") if self._for_m else SIGNALS):
            raise InputError(f"{given[0]}: leave it out when solving for {goal.key}")
        self._place = geometry(cell)
        self._methods: dict[float, Method] = {}
        self._scan = self._scan_points()
        self.seconds = _PROBES * max(self._method(self._scan[end]).seconds for end in (0, -1))
        self._simulated = self._method(self._scan[0]).engine != "quadrature"
        self._check_target()
        keys = (key for key in cell.asked() if not (self._for_m and key == "m"))
        self.keys = (*keys, "solve_for", "metric", "target_risk")

    def _scan_points(self) -> list[float]:
        goal = self._goal
        low, high, points = (
            _sample_size_scan(self._classifier) if self._for_m else _signal_scan(self._place)
        )
        low = goal.low or min(low, (goal.high or math.inf) / 2)
        high = goal.high or max(high, 2 * low)
        if self._for_m:
            low, high = float(math.ceil(low)), float(math.floor(high))
        if not 0 < low < high:
            raise InputError(f"the search range, {low:g} to {high:g}, is empty; widen it")
        return [low, *np.unique(points[(low < points) & (points < high)]).tolist(), high]

    def _check_target(self) -> None:
        goal, prior, replicates = self._goal, self._settings.prior, self._settings.replicates
        if goal.metric == "bayes_risk" and goal.risk > min(prior, 1 - prior) - 1e-9:
            raise InputError(
                f"target_risk: with a prior of {prior:g}, ignoring the data already gives a Bayes "
                f"risk of {min(prior, 1 - prior):g}; set a lower target"
            )
        least = math.ceil(-math.log(_ALPHA / 2) / goal.risk)
        if self._simulated and replicates < least:
            raise InputError(
                f"replicates: {replicates} cannot show a risk below {goal.risk:g}; "
                f"raise it to at least {least}, and better {10 * least}"
            )

    def _method(self, point: float) -> Method:
        if point not in self._methods:
            place = geometry(self._cell, point) if self._for_m else self._place
            a = place.effect_size() if self._for_m else point / place.scales["x1"]
            self._methods[point] = Method(place, place.model(a), self._classifier, self._settings)
        return self._methods[point]

    @property
    def columns(self) -> Columns:
        goal = self._goal
        columns = self._place.columns(None) | self._method(self._scan[0]).columns()
        if self._for_m:  # these follow from m, so the result fills them in
            columns |= dict.fromkeys(("m", "theory_x1", "c0", "combine", "threshold"))
        return columns | {
            "solve_for": goal.key,
            "metric": goal.metric,
            "target_risk": goal.risk,
            "search_low": self._scan[0],
            "search_high": self._scan[-1],
            "replicates": self._settings.replicates,
            "crossing": None,
        }

    def _probe(self, ledger: Ledger, point: float) -> Probe:
        """Sample until the interval clears the target, or the replicates run out."""
        method, goal = self._method(point), self._goal

        def interval(total: Total) -> Interval:
            return risks(total, method.prior, _ALPHA)[goal.metric]

        def shortfall(total: Total) -> float:
            risk, low, high = interval(total)
            reach = risk - low if risk > goal.risk else high - risk
            return min(reach / max(abs(risk - goal.risk), 1e-9), 2.0) ** 2

        if method.engine == "quadrature":
            risk, low, high = method.computed(ledger)[goal.metric]
        else:
            decision, most = method.decision(ledger), self._settings.replicates
            risk, low, high = interval(ledger.total(method.sampler, decision, most, shortfall))
        return Probe(risk, (low >= goal.risk) - (high <= goal.risk))

    def _tolerance(self, point: float) -> float:
        if self._goal.tolerance is not None:
            return self._goal.tolerance
        if not self._simulated:
            return 2e-4 * point
        return 0.02 * point if self._for_m else min(0.02 * point, max(0.005, 0.002 * point))

    def result(self, ledger: Ledger) -> Columns:
        target = self._goal.risk
        error = (
            math.sqrt(target * (1 - target) / self._settings.replicates) if self._simulated else 0
        )
        resolution = -float(ndtri(_ALPHA / 2)) * error
        search = Search(
            partial(self._probe, ledger), target, resolution, self._tolerance, self._for_m
        )
        crossing = search.first_crossing(self._scan)
        columns = self._sample_sizes(crossing) if self._for_m else self._signals(crossing)
        columns["crossing"] = crossing.kind
        if crossing.kind == "none":
            columns["note"] = "never falls to the target within the search range"
        elif crossing.kind == "below":
            columns["note"] = "already at the target where the search range starts"
        elif crossing.low is None or crossing.high is None:
            columns["note"] = "too near the target to bound the crossing; raise replicates"
        return columns

    def _signals(self, crossing: Crossing) -> Columns:
        scale = self._place.scales["x1"]
        ends = [self._place.signals(None if x1 is None else x1 / scale) for x1 in crossing[1:]]
        suffixes = list(zip(("", "_low", "_high"), ends, strict=True))
        return {name + suffix: end[name] for name in SIGNALS for suffix, end in suffixes}

    def _sample_sizes(self, crossing: Crossing) -> Columns:
        columns: Columns = {}
        if crossing.estimate is not None:
            place = geometry(self._cell, crossing.estimate)
            columns = place.columns(place.effect_size()) | self._method(crossing.estimate).columns()
        return columns | {"m": crossing.estimate, "m_low": crossing.low, "m_high": crossing.high}
