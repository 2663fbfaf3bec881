"""`sparsesim sweep`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from sparsesim import studies
from sparsesim.cli import flags
from sparsesim.errors import InputError

_REPLICATES = 2000


def _other_flags(words: Sequence[str], keys: Sequence[str]) -> dict[str, list[str]]:
    """`--n1 10` and `--n1=10`, for the grid `keys` that have no flag of their own."""
    from sparsesim.config.validate import match
    from sparsesim.fields import suggest

    found: dict[str, list[str]] = {}
    rest = iter(words)
    for word in rest:
        if not word.startswith("--"):
            raise InputError(
                f"unexpected {word!r}; write flags like --d 1e4,1e6, or give a config to `run`"
            )
        flag, _, text = word.partition("=")
        if not match(flag, keys):
            own = [name for option in command.params for name in option.opts if "--" in name]
            known = [*(f"--{key.replace('_', '-')}" for key in keys), *own]
            raise InputError(f"unknown flag {flag}; {suggest(flag, known)}")
        found.setdefault(flag[2:], []).append(text or next(rest, ""))
    return found


def _sparse_axes(given: dict[str, Any]) -> dict[str, Any]:
    from sparsesim.config import ranges
    from sparsesim.config.validate import within

    with within("--beta"):
        betas = ranges.values(given.get("beta", 1))
    signal: dict[str, Any] = {"x_star" if "gamma" in given else "x1": flags.span(0.1, 2, 0.1)}
    if all(isinstance(beta, int | float) and beta < 0.5 for beta in betas):
        signal = {"r_d": {"from": 0.5, "to": 50, "count": 13, "log": True}}
    return flags.overlaid(flags.default_axes(given, 0.025) | signal, given)


def _starter_axes(study: str, given: dict[str, Any]) -> dict[str, Any]:
    """Bare, the starter config's grid; else the flags, and from it only what a cell must have."""
    from sparsesim.config.loading import read

    grid = read(studies.starter(study))["grid"]
    fields = studies.load(study).cell.model_fields
    needed = {"d", *(key for key, field in fields.items() if field.is_required())}
    return {key: value for key, value in grid.items() if key in needed or not given} | given


@click.command("sweep", context_settings={"ignore_unknown_options": True})
@click.option("--study", type=click.Choice([*studies.STUDIES], False), default="sparse")
@flags.grid
@click.argument("others", nargs=-1, type=click.UNPROCESSED, metavar="[--KEY VALUES]...")
def command(
    study: str, others: tuple[str, ...], output: Path | None, dry_run: bool, **given: Any
) -> None:
    """Run a grid given by flags, and draw it.

    VALUES is a value, a list such as 1e4,1e30, or a range start:stop:step with the stop included.
    Every grid key of a study is a flag. What is left out gets a range, so that a bare `sweep`
    draws the phase diagram at d = 1e4 beside that at 1e100. The equivalent config and the figure
    are saved beside the table.
    """
    from sparsesim.cli import flagged, running
    from sparsesim.config.loading import validate
    from sparsesim.config.validate import named, names_of, within
    from sparsesim.experiment.pipeline import Execution

    top, axes = flags.take(given)
    keys = names_of(studies.load(study).cell)
    with within(flags.SOURCE):
        axes = named(axes | flags.axes(_other_flags(others, keys)), keys)
    grid = _sparse_axes(axes) if study == "sparse" else _starter_axes(study, axes)
    if study == "sparse" and "half_width" not in top:
        top.setdefault("replicates", _REPLICATES)
    config = validate({"study": study, **top, "grid": grid}, flags.SOURCE, Path())
    table = running.table_path(output, config, "sweep")
    flagged.run(config, table, "sweep", dry_run, Execution(**given))
