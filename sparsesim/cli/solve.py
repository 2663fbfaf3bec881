"""`sparsesim solve`."""

from pathlib import Path
from typing import Any

import click

from sparsesim.cli import flags, options

_GOAL = ("for", "target_risk", "metric", "low", "high", "tolerance")


def _from_file(path: Path, goal: dict[str, Any], axes: dict[str, Any]) -> dict[str, Any]:
    """The file's config with the flags laid over its `solve` and its grid."""
    from sparsesim.config.loading import read
    from sparsesim.config.validate import named, within

    with within(str(path)):
        tree = read(path)
        with within("solve"):
            tree["solve"] = named(tree.get("solve", {}), _GOAL) | goal
        if axes:
            grid = tree.get("grid", {})
            parts = grid if isinstance(grid, list) else [grid]
            with within("grid"):
                tree["grid"] = [flags.overlaid(named(one, (), others=True), axes) for one in parts]
    return tree


@click.command("solve")
@click.argument("config", type=options.PATH, required=False)
@click.option("--for", "for", metavar="signal|m", help="What to find [default: signal].")
@click.option("--target-risk", metavar="R", help="The risk to reach [default: 0.1].")
@click.option("--metric", metavar="bayes_risk|max_risk", help="[default: bayes_risk]")
@click.option("--low", metavar="X", help="Where the search starts, in x1 or m.")
@click.option("--high", metavar="X", help="Where the search gives up, in x1 or m.")
@click.option("--tolerance", metavar="X", help="The ± sought, in x1 or m.")
@flags.grid
def command(config: Path | None, output: Path | None, dry_run: bool, **given: Any) -> None:
    """Find the signal or m at which risk falls to a target.

    The grid comes from CONFIG, from flags as in `sweep`, or from both, and leaves out the key that
    is solved for. --replicates caps the work at each point tried. The equivalent config and the
    figure are saved beside the table.
    """
    from sparsesim.cli import flagged, running
    from sparsesim.config.loading import validate
    from sparsesim.experiment.pipeline import Execution
    from sparsesim.storage.table import SIGNATURE, check_output

    goal = flags.axes({key: [text] for key in _GOAL if (text := given.pop(key)) is not None})
    top, axes = flags.take(given)
    if config:
        loaded = validate(_from_file(config, goal, axes) | top, str(config), config.parent)
    else:
        grid = flags.overlaid(flags.default_axes(axes, 0.05), axes)
        tree = {"study": "sparse", "solve": goal, **top, "grid": grid}
        loaded = validate(tree, flags.SOURCE, Path())
    table = running.table_path(output, loaded, config.stem if config else "solve")
    if config and not output:  # `run` puts the same config's risks there
        check_output(table, [*SIGNATURE, "solve_for"])
    flagged.run(loaded, table, "solve", dry_run, Execution(**given))
