"""`sparsesim init`."""

import click

from sparsesim import studies


@click.command("init")
@click.argument("study", metavar=f"[{'|'.join(studies.STUDIES)}]", required=False)
def command(study: str | None) -> None:
    """Print a commented starter config.

    Save it with `sparsesim init > my.yaml`.
    """
    from sparsesim.config.loading import study_name

    click.echo(studies.starter(study_name(study)).read_bytes(), nl=False)
