"""Finished blocks on disk, in a folder beside the table.

Every process appends to a new file of its own, so nothing needs a lock. A file is a header and then
records, one a line, each behind its checksum. A line that fails its checksum is work not done.
"""

import json
import os
import time
import uuid
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sparsesim.config.loading import Config
from sparsesim.errors import InputError
from sparsesim.runner.blocks import Outcomes, digest
from sparsesim.runner.contracts import Failure
from sparsesim.runner.ledger import Tallies
from sparsesim.storage.files import beside, unwritten, write_atomically
from sparsesim.storage.provenance import differences, environment

FORMAT = 1
SUFFIX = ".blocks"
_SYNC_SECONDS = 2.0

Record = tuple[str, int, int, Outcomes]
"""A block's stream, index and size, and what it gave."""


def encode(value: object) -> bytes:
    payload = json.dumps(value, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(payload), payload)


def decode(line: bytes) -> Any:
    """The value on an intact line, or None."""
    checksum, _, payload = line.strip().partition(b" ")
    return json.loads(payload) if payload and checksum == b"%08x" % zlib.crc32(payload) else None


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*" + SUFFIX))


@dataclass
class Contents:
    """What one file held."""

    path: Path
    foreign: str = ""
    """Why its work cannot be used here, if it cannot."""
    started: float = 0.0
    shards: int | None = None
    streams: set[str] = field(default_factory=set)


class Journal:
    """The journal of one table. Its own file is created by the first `append`."""

    def __init__(self, table: Path, config: Config, shard: tuple[int, int] | None = None) -> None:
        self.folder, self.shard = beside(table, ".journal"), shard
        self.identity: dict[str, object] = {"format": FORMAT, "study": config.name}
        self.identity |= {"seed": config.seed, **environment(config.module)}
        self.prefix = f"shard-{shard[0]}-of-{shard[1]}-" if shard else "run-"
        self._descriptor: int | None = None
        self._synced = time.monotonic()
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder} is in the journal's way; move it, or change -o")

    def read(self, paths: Iterable[Path], tallies: Tallies, *, failures: bool) -> list[Contents]:
        """Add the files' blocks to `tallies`, each once. Failures count only with `failures`."""
        found = []
        for path in paths:
            try:
                with path.open("rb") as file:
                    contents = self._header(path, file.readline(10_000))
                    for line in () if contents.foreign else file:
                        if isinstance(records := decode(line), list):
                            _add(records, contents, tallies, failures)
                        elif records and differences(records, self.identity):
                            break  # the header of foreign work, where files have been joined
            except FileNotFoundError:  # another run has just started afresh
                continue
            except OSError as error:
                raise InputError(f"cannot read the journal {path} ({error.strerror})") from None
            found.append(contents)
        return found

    def _header(self, path: Path, line: bytes) -> Contents:
        header = decode(line)
        if not isinstance(header, dict):
            return Contents(path, "no intact journal header" if line else "")
        foreign = differences(header, self.identity)
        return Contents(path, foreign, header.get("started", 0.0), header.get("shards"))

    def clear(self) -> None:
        """Start over. A shard drops only its own files, as the others may be running."""
        for path in files_in(self.folder):
            if not self.shard or path.name.startswith(self.prefix):
                path.unlink(missing_ok=True)

    def adopt(self, path: Path) -> None:
        """Take a copy of a file from elsewhere, under a name that its contents decide."""
        text = path.read_text(encoding="ascii", errors="replace")
        write_atomically(self.folder / f"merged-{digest(text)}{SUFFIX}", text)

    def announce(self, shards: int) -> None:
        """Record the number of shards, so that `status` knows it before any has started."""
        write_atomically(self.folder / f"submitted{SUFFIX}", self._own_header(shards))

    def _own_header(self, shards: int | None) -> bytes:
        return encode(self.identity | {"started": time.time(), "shards": shards})

    def append(self, records: Sequence[Record]) -> None:
        try:
            data = encode(records) if records else b""
            if self._descriptor is None:
                self.folder.mkdir(parents=True, exist_ok=True)
                path = self.folder / f"{self.prefix}{uuid.uuid4().hex[:12]}{SUFFIX}"
                self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
                data = self._own_header(self.shard[1] if self.shard else None) + data
            while data:
                data = data[os.write(self._descriptor, data) :]
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                os.fsync(self._descriptor)
                self._synced = time.monotonic()
        except OSError as error:
            raise unwritten(self.folder, error) from None

    def close(self) -> None:
        """A network file system may report a full disk only now."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            try:
                os.fsync(descriptor)
            except OSError as error:
                raise unwritten(self.folder, error) from None
            finally:
                with suppress(OSError):
                    os.close(descriptor)


def _add(records: list[Any], contents: Contents, tallies: Tallies, failures: bool) -> None:
    for stream, index, size, outcomes in records:
        contents.streams.add(stream)
        known = tallies.at(stream, index, size)
        for name, tally in outcomes.items():
            if tally and isinstance(tally[0], str):  # a Failure, which JSON holds as [reason]
                if failures:
                    known.setdefault(name, Failure(*tally))
            elif name not in known or isinstance(known[name], Failure):
                known[name] = tally
            elif known[name] != tally:
                raise InputError(
                    f"{contents.path} conflicts with other work: one block has two results. Either "
                    "a plug-in draws outside its `rng` or the machines differ; rerun with --fresh"
                )
