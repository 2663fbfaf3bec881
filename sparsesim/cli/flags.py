"""A sparse grid from command-line flags, for `sweep` and `solve`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import click

from sparsesim.cli import options

SOURCE = "command line"
"""What messages call a config that is made of flags."""
_GRID = {
    "d": "The dimension.",
    "m": "Training samples [default: 1].",
    "gamma": "Training samples as m = d^γ.",
    "beta": "Sparsity: k = c·d^(1−β).",
    "beta_star": "Sparsity as β/(1−γ).",
    "k": "Sparsity as a count.",
    "k_factor": "The c in k = c·d^(1−β).",
    "support": "fixed or bernoulli.",
    "x1": "Signal as (a/σ)·√((m+1)/log d).",
    "x": "Signal as (a/σ)·√(m/log d).",
    "x_star": "Signal as x/√(1−γ).",
    "effect_size": "Signal as a/σ.",
    "r_d": "Signal as d^(1/2−β)·a/σ.",
    "boundary_ratio": "Signal as a multiple of the sharp boundary.",
    "noise": "Noise laws, such as laplace or 'gamma(shape=4)'.",
    "sigma": "The noise's standard deviation.",
    "sigma_known": "true or false.",
}
_TOP = ("seed", "replicates", "half_width", "prior", "engine")

grid = options.stack(
    *(
        click.option(f"--{key.replace('_', '-')}", multiple=True, metavar="VALUES", help=text)
        for key, text in _GRID.items()
    ),
    click.option("--classifier", multiple=True, metavar="NAME", help="Repeat it for several."),
    click.option("--prior", metavar="P", help="The weight of H0 in the Bayes risk."),
    click.option("--engine", metavar="NAME", help="auto, direct or reduced."),
    click.option("--half-width", metavar="W", help="Stop a row at intervals this narrow."),
    options.table,
    options.execution,
)


def values(texts: Sequence[str]) -> Any:
    """Values separated by commas, as a config holds them; start:stop:step is a range."""
    from sparsesim.config.syntax import parse, refuse_split_numbers, typed

    found: list[Any] = []
    for text in map(str.strip, texts):
        if text.startswith(("{", "[")):
            parsed = parse(text.encode(errors="replace"))
            found += parsed if isinstance(parsed, list) else [parsed]
            continue
        refuse_split_numbers(text)
        for item in re.split(r",(?![^(]*\))", text):
            parts = [typed(part.strip()) for part in item.split(":")]
            span = dict(zip(("from", "to", "step"), parts, strict=False))
            found.append(span if len(parts) == 3 else typed(item.strip()))
    return found[0] if len(found) == 1 else found


def axes(given: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    from sparsesim.config.validate import within

    found = {}
    for key, texts in given.items():
        if texts:
            with within(f"--{key.replace('_', '-')}"):
                found[key] = values(texts)
    return found


def take(flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Remove the flags that describe a config, and return its top-level keys and its grid."""
    top = {key: [text] for key in _TOP if (text := flags.pop(key)) is not None}
    tree = axes(top | {"classifier": flags.pop("classifier")})
    if "classifier" in tree:
        names = tree.pop("classifier")
        tree["classifiers"] = names if isinstance(names, list) else [names]
    return tree, axes({key: flags.pop(key) for key in _GRID})


def overlaid(grid: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`grid` with each flag in place of its key, and of the other keys that set the same thing."""
    from sparsesim.config.validate import match
    from sparsesim.sparse.cell import SIGNALS, SIZES, SPARSITIES

    rivals = [keys for keys in (SIZES, SPARSITIES, SIGNALS) if given.keys() & set(keys)]
    replaced = [*given, *(key for keys in rivals for key in keys)]
    return {key: value for key, value in grid.items() if not match(key, replaced)} | dict(given)


def span(start: float, stop: float, step: float) -> dict[str, float]:
    return {"from": start, "to": stop, "step": step}


def default_axes(given: Mapping[str, Any], step: float) -> dict[str, Any]:
    """Dimensions, and sparsities `step` apart, that suit the flags given."""
    sparsity = span(0.5 + step, 1 - step, step)
    if "r_d" in given:
        sparsity = span(0.05, 0.45, 0.05)
    key = "beta_star" if "gamma" in given and "r_d" not in given else "beta"
    return {"d": [10_000, 1e100], key: sparsity}
