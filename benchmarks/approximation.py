"""The error of the reduced engine's approximate steps, measured against the direct engine.

For each rule it prints the largest gap between the engines' error rates, over every threshold and
both hypotheses. It takes d and the number of replicates: `python benchmarks/approximation.py 1000
1000000`. The gaps fall like log d / √d, so they are measured where they are large enough to see.
"""

import sys

import numpy as np
from sparsesim.sparse.classifiers import CLASSIFIERS, Setting, settle
from sparsesim.sparse.direct import Direct
from sparsesim.sparse.scorers import Pilot

from sparsesim.sparse.cell import Cell, geometry
from sparsesim.sparse.engines import reduced_sampler

RULES = [name for name in CLASSIFIERS if name not in ("likelihood_ratio", "hct")]
CELLS = [
    {"m": 5, "sigma_known": False},
    {"m": 10_000, "sigma_known": False, "beta": 0.5},
    {"m": 1, "sigma_known": False, "noise": "exponential"},
    {"m": 20, "sigma_known": False, "noise": "exponential"},
    {"m": 2, "sigma_known": False, "noise": "uniform"},
    {"m": 1, "noise": "gamma(shape=0.25)"},
    {"m": 1, "noise": "rademacher"},
]


def scores(sampler, rules, replicates, block):
    """Rules by hypotheses by replicates."""
    blocks = [
        sampler.simulate(np.random.SeedSequence(index), block, [Pilot(rule) for rule in rules])
        for index in range(replicates // block)
    ]
    return np.concatenate([np.reshape(one, (len(rules), 2, -1)) for one in blocks], axis=-1)


def largest_gap(first, second):
    cuts = np.quantile(first, np.linspace(0, 1, 2001), method="nearest")
    cuts += 1e-9 * (1 + np.abs(cuts))
    below = [np.searchsorted(np.sort(one), cuts) / len(one) for one in (first, second)]
    return np.abs(below[0] - below[1]).max()


def main(d, replicates):
    print(f"d = {d:g}; Monte Carlo error alone gives gaps near {np.sqrt(2 / replicates):.4f}")
    for keys in CELLS:
        place = geometry(Cell(**{"d": d, "beta": 0.6, "x1": 1.1} | keys))
        model = place.model(place.effect_size())
        setting = Setting(d, model.m, sigma_known=model.sigma_known)
        rules = [settle(name, CLASSIFIERS[name](), setting).rule for name in RULES]
        gaps = []
        for rule, direct in zip(rules, scores(Direct(model), rules, replicates, 1000), strict=True):
            reduced = scores(reduced_sampler(model, rule), [rule], replicates, 10_000)[0]
            gaps.append(f"{rule.name} {max(map(largest_gap, direct, reduced)):.4f}")
        print(keys, *gaps, sep="  ", flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(float(sys.argv[2])))
