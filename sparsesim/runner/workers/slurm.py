"""A Slurm job array of shards, and the job that merges them."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sparsesim.errors import InputError


def _directive(option: str) -> str:
    """sbatch splits these lines itself: at spaces outside quotes, with backslash escapes."""
    if re.fullmatch(r"[\w%+,./:=@-]+", option):
        return option
    return '"' + re.sub(r'(["\\])', r"\\\1", option) + '"'


@dataclass(frozen=True)
class Submission:
    arguments: Sequence[str]
    """What `run` and `merge` both take: the config, the output and any overrides."""
    logs: Path
    shards: int
    array: str
    cpus: int | None
    options: Sequence[Sequence[str]]
    """Further sbatch options for both jobs, each split into its words."""

    def __post_init__(self) -> None:
        words = [*self.arguments, *(word for option in self.options for word in option)]
        if broken := next((word for word in words if re.search(r"[\n\r]", word)), None):
            raise InputError(f"{broken!r} cannot go in a batch script; remove its line break")
        if "\\" in str(self.logs):
            raise InputError(f"Slurm cannot log to {self.logs}; choose a path with no backslash")

    def _script(self, name: str, log: str, options: Sequence[str], command: str) -> str:
        pattern = f"{str(self.logs).replace('%', '%%')}/{log}.log"
        own = [f"--job-name={name}", f"--output={pattern}", "--ntasks=1", *options]
        lines = [*([option] for option in own), *self.options]
        directives = (f"#SBATCH {' '.join(map(_directive, line))}" for line in lines)
        return "\n".join(["#!/bin/sh", *directives, f"exec {command}", ""])

    def _command(self, name: str) -> str:
        return shlex.join([sys.executable, "-P", "-m", "sparsesim", name, *self.arguments])

    def array_script(self) -> str:
        # The count is written out: SLURM_ARRAY_TASK_COUNT is smaller when only some are rerun.
        run = f'{self._command("run")} --shard "$SLURM_ARRAY_TASK_ID/{self.shards}"'
        options = [
            f"--array={self.array}",
            *([f"--cpus-per-task={self.cpus}"] if self.cpus else []),
        ]
        return self._script("sparsesim", "shard-%a-%A", options, run)

    def printable(self) -> str:
        merge = self._command("merge")
        return f"{self.array_script()}# When the array has ended, build the table with:\n# {merge}"

    def send(self) -> tuple[str, str]:
        """Submit both jobs and return their ids."""
        array = _sbatch(self.array_script())
        # After any ending, so that a lost shard gives a message and not a job that waits for ever.
        after = [f"--dependency=afterany:{array}"]
        script = self._script("sparsesim-merge", "merge-%j", [], self._command("merge"))
        try:
            return array, _sbatch(script, *after)
        except InputError as error:
            raise InputError(f"{error}\nThe array is job {array}; run `merge` after it") from None


def _sbatch(script: str, *options: str) -> str:
    try:
        done = subprocess.run(
            ["sbatch", "--parsable", *options], input=script, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise InputError("sbatch was not found; submit on a login node, or use --print") from None
    job = re.search(r"^\d+(?=;|$)", done.stdout, re.MULTILINE)
    if done.returncode or not job:
        raise InputError(f"sbatch gave no job: {(done.stderr or done.stdout).strip()}")
    return job[0]
