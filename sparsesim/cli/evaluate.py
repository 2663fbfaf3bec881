"""`sparsesim evaluate`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsesim.cli.options import PATH
from sparsesim.errors import InputError

if TYPE_CHECKING:
    from sparsesim.data.validation import Evaluation

_ERRORS = ("classifier", "samples", "predictions", "error_rate")
_PREDICTIONS = ("classifier", "fold", "sample", "predicted")


@click.command("evaluate")
@click.argument("table", metavar="DATA.csv", type=PATH)
@click.option("--label", default="label", metavar="COLUMN", help="The classes [default: label].")
@click.option(
    "--classifier",
    "asked",
    multiple=True,
    metavar="NAME",
    help="centroid, dbda, gqda, t_gqda, hct or t_gqda_own; repeatable [default: the first five].",
)
@click.option("-o", "--output", "errors_to", metavar="FILE", help="Write the errors to this CSV.")
@click.option(
    "--predictions",
    "predictions_to",
    metavar="FILE",
    help="Write each sample's predictions to this CSV.",
)
@click.option("--transpose", is_flag=True, help="Genes are in rows, and samples in columns.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Not a feature; repeatable.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="A feature, though like an id.")
@click.option("--decimal", type=click.Choice(".,"), help="The decimal mark, where it is in doubt.")
@click.option(
    "--splits",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Use N random stratified splits [default: leave-one-out].",
)
@click.option("--test-fraction", type=float, help="The share a split holds out [default: 0.25].")
@click.option("--seed", type=click.IntRange(0), default=0, metavar="S", help="Fixes the splits.")
def command(
    table: Path,
    asked: tuple[str, ...],
    errors_to: str | None,
    predictions_to: str | None,
    splits: int | None,
    test_fraction: float | None,
    seed: int,
    **layout: Any,
) -> None:
    """Cross-validate the classifiers on your own two-class table.

    DATA is CSV or TSV, gzipped or not, with a row for each sample: its class, and a number for
    each gene. Columns of text and sample ids are left out, and named.
    """
    from sparsesim.config.validate import within
    from sparsesim.data import validation
    from sparsesim.data.reading import Layout, read_dataset
    from sparsesim.storage.files import output_path
    from sparsesim.storage.table import check_output, write_table

    names = validation.classifier_names(asked or validation.DEFAULT)
    if test_fraction is not None and not (splits and 0 < test_fraction < 1):
        raise InputError("--test-fraction goes with --splits, and must lie between 0 and 1")
    output, predictions = (output_path(to) if to else None for to in (errors_to, predictions_to))
    paths = [path.resolve() for path in (table, output, predictions) if path]
    if len(set(paths)) < len(paths):
        raise InputError("the data, -o and --predictions must be different files")
    for path, signature in ((output, _ERRORS), (predictions, _PREDICTIONS)):
        if path:
            check_output(path, signature)

    data = read_dataset(table, Layout(**layout))
    for note in data.notes:
        click.echo(note, err=True)
    with within(str(table)):
        if splits:
            folds = validation.stratified(data, splits, test_fraction or 0.25, seed)
        else:
            folds = validation.leave_one_out(data)
        for name in list(names):
            if reason := validation.shortage(data, folds, name):
                if asked or name != "t_gqda":
                    raise InputError(reason)
                click.echo(f"Left out a rule: {reason}.", err=True)
                names.remove(name)
        result = validation.evaluate(data, folds, names)

    click.echo(_report(result, f"{splits} stratified splits" if splits else "leave-one-out"))
    if output:
        write_table(output, result.errors(), _ERRORS)
    if predictions:
        write_table(predictions, result.predictions(), _PREDICTIONS)


def _report(result: "Evaluation", scheme: str) -> str:
    data, (*shares, cosine) = result.data, result.diagnostics
    first, second = data.classes
    table = [["classifier", "errors", "rate", first, second]]
    for row in result.errors():
        total, *by_class = (
            f"{row['errors' + suffix]}/{row['predictions' + suffix]}"
            for suffix in ("", f"_{first}", f"_{second}")
        )
        table.append([str(row["classifier"]), total, f"{row['error_rate']:.3f}", *by_class])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    share1, share2 = ("undefined" if math.isnan(share) else f"{share:.1%}" for share in shares)
    return "\n".join(
        [
            f"{len(data.second)} samples ({(~data.second).sum()} {first}, {data.second.sum()} "
            f"{second}), {len(data.features):,} features ({data.features[0]} to "
            f"{data.features[-1]}), {scheme}",
            "",
            *("  ".join(map(str.ljust, line, widths)).rstrip() for line in table),
            "",
            f"The spike's share of the variance: {share1} in {first}, {share2} in {second}.",
            "Cosine between the two spikes: "
            + ("undefined" if math.isnan(cosine) else f"{cosine:.3f}")
            + " (t_gqda assumes that they share their direction).",
        ]
    )
