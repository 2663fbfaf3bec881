"""What produced a table: the code that shapes its numbers, and the record kept beside it."""

import json
import platform
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
import scipy

import sparsesim
from sparsesim import studies
from sparsesim.config.classifiers import describe
from sparsesim.config.loading import Config
from sparsesim.runner.blocks import digest
from sparsesim.storage.files import beside, write_atomically

_SHARED = ("noise.py", "runner/blocks.py", "twoclass/risk.py")


@cache
def environment(module: str) -> dict[str, str]:
    """A study's work is reused, merged or farmed out only where all of this is the same."""
    package = Path(sparsesim.__file__).parent
    sources = [*sorted(studies.folder(module).rglob("*.py")), *(package / name for name in _SHARED)]
    return {
        "sparsesim": sparsesim.__version__,
        "source": digest("".join(path.read_text(encoding="utf-8") for path in sources)),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }


def differences(found: Mapping[str, object], expected: Mapping[str, object]) -> str:
    return ", ".join(
        "other source code" if key == "source" else f"{key} {found.get(key)} instead of {value}"
        for key, value in expected.items()
        if found.get(key) != value
    )


def write(table: Path, config: Config, seconds: float | None) -> None:
    record = {
        "table": table.name,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": seconds and round(seconds, 2),
        "command": sys.argv,
        "host": platform.node(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": {"python": platform.python_version(), **environment(config.module)},
        "config": config.tree,
    }
    text = json.dumps(record, indent=2, ensure_ascii=False, default=describe)
    write_atomically(beside(table, ".provenance.json"), text + "\n")
