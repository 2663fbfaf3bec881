"""Putting a finished experiment on disk."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from sparsesim.config.loading import Config
from sparsesim.storage import provenance, saved_config
from sparsesim.storage.files import write_atomically
from sparsesim.storage.table import write_table


def publish(
    table: Path, records: Iterable[Mapping[str, object]], config: Config, seconds: float | None
) -> None:
    """Write the table and its provenance, and bring a config saved beside them up to date.

    An earlier table that holds anything else is first copied, and stderr says where.
    """
    write_table(table, records)
    provenance.write(table, config, seconds)
    for path in saved_config.existing(table):
        if path.resolve() != Path(config.source).resolve():
            write_atomically(path, config_text(config, path))


def config_text(config: Config, path: Path) -> str:
    """The contents of `config` when it is saved at `path`."""
    plugins = config.settings.folder if config.has_plugins else None
    return saved_config.MARK + saved_config.as_yaml(config.tree, plugins, path.parent)
