"""Running a config that was made from flags: it is saved, and drawn, beside its table."""

import shlex
from contextlib import suppress
from pathlib import Path

import click

from sparsesim.cli import running
from sparsesim.config.loading import Config
from sparsesim.errors import InputError
from sparsesim.experiment.grid import expand
from sparsesim.experiment.pipeline import Execution
from sparsesim.storage import table
from sparsesim.storage.files import beside, check_writable, write_atomically

_MOST_PRINTED = 200
_MARK = "# Saved by sparsesim, which replaces this file while this line is first.\n"


def _ours(path: Path) -> bool:
    if not path.exists():
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.readline(1000) in ("", _MARK)


def _config_path(output: Path, command: str) -> Path:
    """`out.yaml`; or `out.sweep.yaml` where that is someone's own config."""
    for suffix in (".yaml", f".{command}.yaml"):
        check_writable(path := beside(output, suffix))
        if _ours(path):
            return path
    raise InputError(f"{path} exists and was not saved by sparsesim; move it, or change -o")


def run(config: Config, output: Path, command: str, dry_run: bool, how: Execution) -> None:
    experiment = expand(config)
    table.check_output(output)
    saved, figure = _config_path(output, command), beside(output, ".png")
    check_writable(figure)
    if figure.exists() and not (saved.exists() or output.exists()):
        raise InputError(f"{figure} exists and belongs to no table here; move it, or change -o")
    if dry_run:
        running.forecast(experiment, output, how)
        return
    write_atomically(saved, _MARK + config.saved(saved.parent))
    plan = running.run(experiment, output, how)
    if how.shard:
        merge = shlex.join(["sparsesim", "merge", str(saved), "-o", str(output)])
        click.echo(f"To build the table: {merge}", err=True)
    else:
        click.echo(f"Saved its config as {saved}.", err=True)
        _draw(output, figure)
        if config.settings.goal and len(plan.entries) <= _MOST_PRINTED:
            _print(output)
    running.conclude(plan)


def _print(output: Path) -> None:
    from sparsesim.report.summary import summarise

    with suppress(InputError):  # every row failed, which is reported next
        click.echo(summarise(output, "text", (), None), nl=False)


def _draw(output: Path, figure: Path) -> None:
    from sparsesim.report.plot import draw

    try:
        draw(output, figure)
    except InputError as error:
        figure.unlink(missing_ok=True)  # it would show an earlier table
        click.echo(f"No figure: {error}", err=True)
    else:
        click.echo(f"Drew {figure}.", err=True)
