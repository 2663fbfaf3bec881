"""`sparsesim solve`."""

from pathlib import Path
from typing import Any

import click

from sparsesim.cli import flags

_GOAL = ("for", "target_risk", "metric", "low", "high", "tolerance")


def _from_flags(
    study: str | None, top: dict[str, Any], texts: dict[str, list[str]]
) -> dict[str, Any]:
    from sparsesim.config.loading import read_goal, study_name
    from sparsesim.config.validate import within

    name = study_name(study)
    with within(f"{flags.SOURCE}: solve"):
        goal = read_goal(name, top["solve"])
    return flags.with_defaults(name, top, flags.grid(name, texts), goal)


def _from_file(
    path: Path, study: str | None, top: dict[str, Any], texts: dict[str, list[str]]
) -> dict[str, Any]:
    """The file's config, with the flags laid over its top level, its `solve` and its grid."""
    from sparsesim.config.loading import read, study_name
    from sparsesim.config.validate import named, within

    with within(str(path)):
        tree = read(path) | ({"study": study} if study else {})
        name = study_name(tree.get("study"))
        with within("solve"):
            goal = named(tree.get("solve", {}), _GOAL) | top["solve"]
    if flagged := flags.grid(name, texts):
        grid = tree.get("grid", {})
        with within(f"{path}: grid"):
            parts = [
                named(g, (), others=True) for g in (grid if isinstance(grid, list) else [grid])
            ]
        tree["grid"] = [flags.overlaid(name, part, flagged) for part in parts]
    return tree | top | {"solve": goal}


@click.command("solve", cls=flags.GridCommand)
@click.option("--for", "for", metavar="UNKNOWN", help="What to find; see the last line below.")
@click.option("--target-risk", metavar="R", help="The risk to reach [default: 0.1].")
@click.option("--metric", metavar="bayes_risk|max_risk", help="[default: bayes_risk]")
@click.option("--low", metavar="X", help="Where the search starts, in the unknown's units.")
@click.option("--high", metavar="X", help="Where the search gives up.")
@click.option("--tolerance", metavar="X", help="The ± sought for the answer.")
@click.option("--compare-with", hidden=True)  # to be refused with the reason
@flags.shared
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[CONFIG] [--KEY VALUES]...")
def command(
    study: str | None, words: tuple[str, ...], output: Path | None, dry_run: bool, **given: Any
) -> None:
    """Find the sample size or signal that a target risk needs.

    The grid comes from CONFIG, from flags as in `sweep`, or from both, and leaves out the key that
    is solved for. --replicates caps the work at each point tried. The equivalent config and the
    figure are saved beside the table.
    """
    from sparsesim.cli import flagged, running
    from sparsesim.config.loading import validate
    from sparsesim.experiment.pipeline import Execution
    from sparsesim.storage.table import SIGNATURE, check_output

    texts, loose = flags.split(words)
    flags.refuse_loose(loose[1:])
    top = {"solve": flags.take(given, _GOAL), **flags.take_top_level(given)}
    if loose:
        path = Path(loose[0])
        config = validate(_from_file(path, study, top, texts), str(path), path.parent)
        table = running.table_path(output, config, path.stem)
        if not output:  # `run` puts the same config's risks there
            check_output(table, [*SIGNATURE, "solve_for"])
    else:
        config = validate(_from_flags(study, top, texts), flags.SOURCE, Path())
        table = running.table_path(output, config, "solve")
    flagged.run(config, table, "solve", dry_run, Execution(**given))
