"""The reduced engine against the direct one, at every threshold, and both at the edges."""

import random

import numpy as np
import pytest

from sparsesim.errors import InputError
from sparsesim.sparse.cell import Cell, sizes_of
from sparsesim.sparse.engines import direct
from sparsesim.sparse.engines.direct import Direct
from sparsesim.sparse.engines.reduced import reduced_engine
from sparsesim.sparse.rules import RULES
from sparsesim.sparse.rules.adaptive import PARTS, Adaptive
from sparsesim.sparse.rules.rule import RuleInCell


def prepare(**keys):
    """A cell's model, and every registered rule that the reduced engine serves in it."""
    sizes = sizes_of(Cell(**keys))
    model, design = sizes.model(sizes.effect_size()), sizes.design(prior=0.5)
    rules = [rule() for rule in RULES.values() if rule is not Adaptive]
    rules += [Adaptive(combine=one) for one in PARTS]
    rules = [RuleInCell(one, design) for one in rules if design.gaussian or not one.gaussian_only]
    return model, [rule for rule in rules if reduced_engine(model, rule.needs)]


def scores(engine, rules, size, seed=0):
    """Shape (rules, hypotheses, replicates)."""
    results = engine.run(np.random.SeedSequence(seed), size, rules)
    return np.clip([[one.null, one.alternative] for one in results], -1e307, 1e307)


def distance(first, second):
    """Kolmogorov–Smirnov, in units of its standard scale, with rounding taken out of ties."""
    cuts = np.unique(first)
    cuts += 1e-9 * (1 + np.abs(cuts))
    below = [np.searchsorted(np.sort(one), cuts) / len(one) for one in (first, second)]
    return np.abs(below[0] - below[1]).max() / np.sqrt(1 / len(first) + 1 / len(second))


@pytest.mark.parametrize(
    ("keys", "size"),
    [
        ({"d": 1000, "m": 1, "beta": 0.45, "x1": 0.6}, 10_000),
        ({"d": 1000, "m": 5, "beta": 0.8, "x1": 1.5, "support": "bernoulli"}, 10_000),
        ({"d": 1000, "m": 1e90, "beta": 0.5, "x1": 1.2}, 10_000),
        ({"d": 1000, "m": 400, "beta": 0.7, "x1": 3.6}, 10_000),
        ({"d": 12, "m": 2, "beta": 0, "x1": 1}, 20_000),
        ({"d": 1000, "m": 1, "beta": 0.6, "x1": 1.2, "noise": "exponential"}, 8000),
        ({"d": 1000, "m": 1, "beta": 0.6, "x1": 1.5, "noise": "uniform"}, 8000),
        ({"d": 1000, "m": 4, "beta": 0.6, "x1": 1.3, "noise": "rademacher"}, 8000),
        ({"d": 1000, "m": 100, "beta": 0.6, "x1": 1.2, "noise": "laplace"}, 8000),
        ({"d": 1000, "m": 3, "beta": 0.7, "x1": 1.5, "noise": "logistic"}, 8000),
        ({"d": 2000, "m": 200, "beta": 0.6, "x1": 1.2, "sigma_known": False}, 8000),
        ({"d": 2000, "beta": 0.8, "x1": 8, "sigma_known": False, "support": "bernoulli"}, 5000),
        ({"d": 2000, "beta": 0.1, "x1": 0.5, "sigma_known": False}, 5000),
        (
            {"d": 1e5, "m": 30, "beta": 0.6, "x1": 0.9}
            | {"sigma_known": False, "noise": "gamma(shape=2)"},
            1000,
        ),
    ],
    ids=str,
)
def test_the_engines_give_every_score_the_same_law(keys, size):
    model, rules = prepare(**keys)
    for rule, drawn in zip(rules, scores(Direct(model), rules, size), strict=True):
        reduced = scores(reduced_engine(model, rule.needs), [rule], 10_000, seed=1)[0]
        # Chance exceeds 2.5 once in 130,000 comparisons; there are some 300.
        assert max(map(distance, drawn, reduced)) < 2.5, rule.rule


@pytest.mark.parametrize("seed", range(6))
def test_no_edge_gives_a_nan_or_a_warning(seed):
    pick = random.Random(seed).choice
    noises = ["gaussian", "laplace", "exponential", "uniform", "rademacher", "logistic"]
    checked = 0
    while checked < 15:
        keys = {
            "d": pick([2, 3, 11, 1000, 1e6, 1e12, 1e13, 1e17, 1e100, 1e300]),
            "support": pick(["fixed", "bernoulli"]),
            "sigma_known": pick([True, False]),
            "noise": pick([*noises, "gamma(shape=0.01)", "gamma(shape=1e6)"]),
            pick(["x1", "effect_size", "r_d"]): pick([0, 1e-140, 0.5, 3, 100, 1e100]),
        }
        keys |= pick([{"m": pick([1, 2, 64, 65, 1e6, 1e20, 1e300])}, {"gamma": pick([0, 0.99])}])
        keys |= pick([{"beta": pick([0, 0.001, 0.5, 0.999, 1])}, {"k": pick([1, 10, 11])}])
        try:
            model, rules = prepare(**keys)
        except InputError:
            continue
        checked += 1
        drawn = [scores(Direct(model), rules, 5)] if model.d <= 1000 else []
        if model.d >= 1000:
            drawn += [scores(reduced_engine(model, rule.needs), [rule], 5) for rule in rules]
        assert not any(np.isnan(one).any() for one in drawn), keys


@pytest.mark.parametrize("sigma_known", [True, False])
def test_direct_draws_do_not_depend_on_the_rules_or_on_what_is_kept(sigma_known, monkeypatch):
    model, rules = prepare(d=150_000, m=3, beta=0.03, x1=0.1, sigma_known=sigma_known)
    together = scores(Direct(model), rules, 3)
    monkeypatch.setattr(direct, "_KEPT", 0)
    assert np.array_equal(scores(Direct(model), rules[5:6], 3), together[5:6])
