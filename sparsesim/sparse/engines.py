"""Which sampler serves a rule in a cell. The choice is a formula in the row's parameters."""

from sparsesim.errors import InputError
from sparsesim.fields import spell
from sparsesim.runner.contracts import WORKER_MEMORY, Sampler
from sparsesim.sparse.direct import Direct
from sparsesim.sparse.model import Model
from sparsesim.sparse.reduced.bins import Bins
from sparsesim.sparse.reduced.plane import Plane
from sparsesim.sparse.reduced.sampler import ReducedSampler
from sparsesim.sparse.reduced.sums import Sums
from sparsesim.sparse.rules import Rule
from sparsesim.sparse.vectors import Vectors

LARGEST_DIRECT = 1e11
"""Coordinates: one such replicate takes half an hour."""
_SMALLEST_APPROXIMATE = 1e3


def reduced_sampler(model: Model, rule: Rule) -> ReducedSampler | None:
    match rule.name:
        case "oracle" | "linear" | "centroid":
            return Sums(model, quadratic=rule.name == "centroid")
        case "screened":
            return Bins(model, 1, b=rule.b)
        case "selection" | "selection_ratio":
            return Bins(model, rule.levels)
        case "count_ratio" | "max_ratio":
            return Plane(model, rule.levels, maxima=rule.name == "max_ratio")
        case "adaptive" if rule.parts[-1][0].name == "count_ratio":
            return Plane(model, rule.levels, maxima=True, b=rule.b)
        case "adaptive":
            return Bins(model, rule.levels, b=rule.b)
    return None


def trusted_from(sampler: ReducedSampler) -> float:
    """The d from which a sampler's approximate steps err by under 0.002 in risk.

    benchmarks/approximation.py measures them.
    """
    kurtosis = abs(sampler.model.noise.excess_kurtosis)
    counts = isinstance(sampler, Plane) and sampler.levels > 0
    return 2e4 * (1 + kurtosis) if kurtosis or counts else 5e3


def choose(model: Model, rule: Rule, engine: str) -> tuple[str, Sampler]:
    """The engine's name and its sampler. `auto` takes the cheaper one that is accurate."""
    reduced, direct = reduced_sampler(model, rule), Direct(model)
    if engine == "reduced":
        if reduced is None:
            raise InputError(f"engine: the reduced engine cannot serve {rule.name}; use auto")
        if not reduced.exact and model.d < _SMALLEST_APPROXIMATE:
            raise InputError(
                f"engine: for {rule.name} here the reduced engine is approximate, and needs "
                f"d ≥ {_SMALLEST_APPROXIMATE:g}; use auto"
            )
        return "reduced", reduced
    if engine == "auto" and reduced is not None:
        accurate = reduced.exact or model.d >= trusted_from(reduced)
        if accurate and reduced.seconds < direct.seconds:
            return "reduced", reduced
    if model.d > LARGEST_DIRECT:
        remedy = "use engine: auto" + ("" if reduced else ", support: bernoulli and a known σ")
        raise InputError(
            f"engine: a direct run of {rule.name} at d = {spell(model.d)} could never end (the "
            f"limit is {LARGEST_DIRECT:g}); {remedy}"
        )
    return "direct", direct


def whole_vectors(model: Model, name: str, rows: bool, engine: str) -> tuple[str, Sampler]:
    """The same for a classifier that needs whole vectors."""
    if engine == "reduced":
        raise InputError(f"engine: the reduced engine cannot serve {name}; use auto")
    sampler = Vectors(model, rows, 1e-4 if name == "hct" else 5e-3)
    if sampler.memory > WORKER_MEMORY:
        raise InputError(
            f"{name} holds whole vectors: at d = {spell(model.d)}, m = {spell(model.m)} it would "
            f"need more than {WORKER_MEMORY / 1e9:g} GB of memory a worker; lower d"
            + (" or m, or set input: mean" if rows else "")
        )
    return "direct", sampler
