"""The Python entry point. Importing it is cheap; the heavy libraries load when it is called."""

import io
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def run(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    output: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    replicates: int | None = None,
    fresh: bool = False,
    dask: str | None = None,
    progress: bool = False,
) -> "pd.DataFrame":
    """Run a config, given as a file or a dict, and return its table.

    Nothing is written unless `output` is given here or in the config; then the run resumes from
    its journal as the command does. Bad input raises `InputError`. Rows that fail stay in the
    table with the reason in `note`, and a warning names them.
    """
    import pandas as pd
    from threadpoolctl import threadpool_limits

    from sparsesim.config.loading import load
    from sparsesim.experiment import pipeline, recap
    from sparsesim.experiment.grid import expand
    from sparsesim.storage import table
    from sparsesim.storage.files import output_path

    source = config if isinstance(config, Mapping) else Path(config)
    loaded = load(source, seed=seed, replicates=replicates)
    target = output_path(os.fspath(output)) if output else loaded.output
    how = pipeline.Execution(jobs=jobs, dask=dask, fresh=fresh, progress=progress)
    with threadpool_limits(1):
        plan = pipeline.run(expand(loaded), target, how)
        text = table.render(plan.records())
    if failures := recap.failures(plan):
        warnings.warn(failures, stacklevel=2)
    rounds = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)  # unless it is told not to
    exact: dict[str, Any] = {"float_precision": "round_trip"} if rounds else {}
    frame: pd.DataFrame = pd.read_csv(
        io.StringIO(text),
        keep_default_na=False,
        na_values=[""],
        dtype={"classifier": str},
        low_memory=False,
        **exact,
    )
    return frame
