"""What the sparse rules' default constants give: python benchmarks/constants.py [PART]

`defaults` prints, for each rule and d, the worst type I error over the signal, and the x1 at which
Bayes risk falls to 0.1 for β = 0.6 and 0.8. `combinations` prints the signal that the default
`adaptive` needs, over the least that any of the paper's three combinations needs.
"""

from measuring import main

import sparsesim

SIZES = [1e4, 1e6, 1e30, 1e300]
RULES = [("max_ratio", 1), ("count_ratio", 1), ("selection_ratio", 20), ("selection", 20)]
RULES += [("adaptive", 1), ("adaptive", 20)]


def defaults():
    for rule, m in RULES:
        grid = {"d": SIZES, "m": m, "beta": [0.6, 0.8]}
        signals = {"x1": {"from": 0, "to": 5, "step": 0.1}}
        risks = sparsesim.run({"grid": grid | signals, "classifiers": [rule], "replicates": 10_000})
        solved = sparsesim.solve({"grid": grid, "classifiers": [rule]})
        cells = [
            f"{risks.type1[risks.d == d].max():.2f}; "
            + ", ".join(f"{x1:.2f}" for x1 in solved.x1[solved.d == d])
            for d in SIZES
        ]
        print(f"| `{rule}`, m = {m} | {' | '.join(cells)} |", flush=True)


def combinations():
    paper = ["fixed_m", "growing_m", "large_m"]
    config = {
        "replicates": 3000,
        "solve": {"tolerance": 0.015},
        "grid": {
            "d": [3e3, 1e5, 1e7, 1e12, 1e50],
            "m": [1, 2, 3, 5, 15, 100],
            "beta": [0.4, 0.55, 0.7, 0.85],
        },
        "classifiers": [
            "adaptive",
            *({"name": "adaptive", "combine": c, "label": c} for c in paper),
        ],
    }
    signal = sparsesim.solve(config).pivot(index=["d", "m", "beta"], columns="classifier").x1
    ratio = signal.adaptive / signal[paper].min(axis=1)
    print(
        "The worst ratio over d:", ratio.groupby(["m", "beta"]).max().unstack().round(2), sep="\n"
    )


if __name__ == "__main__":
    main(defaults, combinations)
