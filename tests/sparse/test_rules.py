"""Each statistic on a tiny array, against the paper's formula written out in plain Python."""

import math
from statistics import NormalDist

import numpy as np
import pytest

from sparsesim.errors import InputError
from sparsesim.sparse import classify
from sparsesim.sparse.rules import RULES

TRAIN = [[2.9, 0.4, -1.0, 1.1, 0.2, 2.0], [1.5, 1.0, 0.3, 0.9, -0.6, 1.4]]
Z = [1.8, -0.7, 0.9, 2.1, 0.1, -0.4]
U = [1.5, 0, 0, 1.5, 0, 0]
D, M, N, H = 6, 2, 3, 2.0
TOP = math.sqrt(2 * math.log(D))
LEVELS = [TOP * level / N for level in (1, 2, 3)]


def by_hand(name, sigma):
    unit = sigma or math.sqrt(sum(z * z for z in Z) / D)
    zs = [z / unit for z in Z]
    sy = [(first + second) / unit / math.sqrt(M) for first, second in zip(*TRAIN, strict=True)]
    pairs = list(zip(sy, zs, strict=True))
    sz = [(z + y * math.sqrt(M)) / math.sqrt(M + 1) for y, z in pairs]
    a = 1.5 / unit

    def expected(c):
        return D * NormalDist().cdf(-c)

    def count(values, c):
        return sum(value > c for value in values)

    def excess(values):
        return max(
            (count(values, c) - (expected(c) if sigma else count(zs, c))) / math.sqrt(expected(c))
            for c in LEVELS
        )

    def selected(c):
        return sum(z for y, z in pairs if y > c)

    def likelihood(y, z):
        training = math.exp(a * math.sqrt(M) * y - M * a * a / 2)
        return 1 + training * (math.exp(a * z - a * a / 2) - 1) / 3 / (1 + (training - 1) / 3)

    def weighted(weights):
        return sum(w * z for w, z in zip(weights, zs, strict=True)) / math.hypot(*weights)

    ranked = sorted(range(D), key=lambda j: -sy[j])
    passing = [i for i, j in enumerate(ranked, 1) if NormalDist().cdf(-sy[j]) <= 0.1 * i / D]
    discoveries = ranked[: max(passing)]

    return {
        "oracle": zs[0] + zs[3] - a,
        "linear": sum(z - y / (2 * math.sqrt(M)) for y, z in pairs),
        "screened": sum(z - y / (2 * math.sqrt(M)) for y, z in pairs if y > TOP),
        "max_ratio": max(sz) / max(TOP, *sy),
        "count_ratio": excess(sz) / max(H + excess(sy), 1),
        "selection_ratio": max(selected(c) / math.sqrt(expected(c)) for c in LEVELS)
        / math.sqrt(H + count(sy, TOP)),
        "selection": max(selected(c) / math.sqrt(N**2 + count(sy, c)) for c in LEVELS),
        "likelihood_ratio": math.log(math.prod(likelihood(y, z) for y, z in pairs)),
        "centroid": sum(z * y / math.sqrt(M) - y * y / (2 * M) for y, z in pairs) + D / (2 * M),
        "hct": zs[0],  # a tenth of six coordinates leaves the largest alone
        "fdr": sum(zs[j] for j in discoveries) / math.sqrt(len(discoveries)),
        "top_k": sum(zs) / math.sqrt(D),
        "soft": weighted([max(y - 1, 0) for y in sy]),
        "diagonal": weighted(sy),
    }[name]


@pytest.mark.parametrize("sigma", [1.0, 0.8, None])
@pytest.mark.parametrize("name", sorted(RULES.keys() - {"adaptive", "mixture", "empirical_bayes"}))
def test_statistic(name, sigma):
    fields = RULES[name].model_fields
    options = {key: value for key, value in (("levels", N), ("H", H), ("cut", 1)) if key in fields}
    verdict = classify(name, TRAIN, Z, sigma=sigma, u=U, **options)
    assert verdict.score == pytest.approx(by_hand(name, sigma), rel=1e-12)
    assert verdict.h1 == (verdict.score > verdict.threshold)


def test_higher_criticism_picks_the_cut():
    train, z = np.zeros(40), np.arange(40.0)
    train[[3, 7, 20]] = 4.0, 3.5, 0.5  # the third p-value, 0.31, is worse than 3/40
    assert classify("hct", train, z, sigma=1).score == pytest.approx(10 / math.sqrt(2))


def test_adaptive_asks_the_pre_classifier_and_then_its_parts():
    train, z = np.zeros((1, 1000)), np.zeros(1000)
    assert classify("adaptive", train, z + 0.01, sigma=1)[:2] == (False, -1)  # linear > 0 only
    assert classify("adaptive", train, z + 0.1, sigma=1)[:2] == (True, 1)
    z[0] = 6.0  # max_ratio alone
    assert classify("adaptive", train, z, sigma=1)[:2] == (True, 1)
    train[0, 1] = 12.0
    assert classify("adaptive", train, z + 0.1, sigma=1)[:2] == (False, -math.inf)


@pytest.mark.parametrize("name", RULES)
def test_the_unit_changes_no_score(name):
    rng = np.random.default_rng(0)
    u = np.repeat([2.0, 0.0], [10, 490])
    train, z = u + rng.standard_normal((4, 500)), u + rng.standard_normal(500)
    for known in (1.0, 0.0):
        scores = [
            classify(name, unit * train, unit * z, sigma=known * unit or None, u=unit * u).score
            for unit in (1.0, 1e-9, 3e7)
        ]
        assert scores == pytest.approx([scores[0]] * 3, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "z", "options", "message"),
    [
        ("linaer", Z, {}, "did you mean 'linear'"),
        ("linear", Z[:5], {}, "m × d"),
        ("linear", [math.nan] * 6, {}, "NaN"),
        ("linear", [*Z[:5], "tumour"], {}, "numbers alone"),
        ("linear", [0] * 6, {}, "all zero"),
        ("linear", Z, {"levels": 3}, "levels"),
        ("linear", Z, {"threshold": "oracle_tuned"}, "simulated cell"),
        ("oracle", Z, {}, "needs u"),
    ],
)
def test_bad_arguments(name, z, options, message):
    with pytest.raises(InputError, match=message):
        classify(name, TRAIN, z, **options)
