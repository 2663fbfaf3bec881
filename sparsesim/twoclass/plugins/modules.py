"""Importing a user's code as it is on disk now, and keeping it from disturbing the process.

Python imports a module once, so a second run in one process would miss an edit. Here the user's
own modules are imported again for each run. Libraries are not: they are slow to import, and
compiled ones cannot be imported twice.
"""

import importlib
import importlib.machinery
import os
import random
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import numpy as np

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_SPARSESIM = f"{Path(__file__).parents[2]}{os.sep}"
_COMPILED = tuple(importlib.machinery.EXTENSION_SUFFIXES)

_turn = threading.RLock()
"""The threads of a Dask worker share the global random states, so they take turns."""
_imported: dict[str, tuple[int, int] | None] = {}
"""The modules that plug-ins have imported, with the `_stamp` that each one's file had then."""


def file_of(module: object) -> str:
    """Read from the module's own dictionary, as a lazy module would load on `getattr`."""
    return (isinstance(module, ModuleType) and vars(module).get("__file__")) or ""


def _stamp(module: object) -> tuple[int, int] | None:
    try:
        status = Path(file_of(module)).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _is_library(file: str) -> bool:
    installed = any(folder in file for folder in _LIBRARY_FOLDERS)
    return installed or file.startswith((_STANDARD_LIBRARY, _SPARSESIM, "<frozen"))


def _package(name: str) -> str:
    return name.partition(".")[0]


def users_modules(*packages: str) -> dict[str, ModuleType]:
    """The loaded modules that are no library's, and those of `packages`; never compiled ones."""
    modules = sys.modules.copy()
    files = {name: file for name, module in modules.items() if (file := file_of(module))}
    own = {_package(name) for name, file in files.items() if not _is_library(file)}
    compiled = {_package(name) for name, file in files.items() if file.endswith(_COMPILED)}
    own = own.union(packages) - compiled - {"sparsesim", "__main__", "__mp_main__"}
    return {name: module for name, module in modules.items() if _package(name) in own}


def seed_globals(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


@contextmanager
def isolated(folder: Path) -> Iterator[None]:
    """Put `folder` first on the path. Afterwards restore that and the global random states."""
    with _turn:
        numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        path, before = sys.path.copy(), set(sys.modules)
        sys.path.insert(0, str(folder))
        # Cached bytecode would hide an edit made within the second.
        writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            with np.errstate(divide="warn", over="warn", under="ignore", invalid="warn"):
                yield
        finally:
            for name in sys.modules.keys() - before:
                _imported[name] = _stamp(sys.modules[name])
            sys.path[:], sys.dont_write_bytecode = path, writes
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


@contextmanager
def importing_afresh(name: str, folder: Path) -> Iterator[None]:
    """Set aside the user's modules, so that importing module `name` reads them again.

    Those that the caller had imported, and the plug-in does not, are put back afterwards.
    """
    with _turn:
        edited = {
            _package(one)
            for one, stamp in _imported.items()
            if one in sys.modules and _stamp(sys.modules[one]) != stamp
        }
        hidden = users_modules(_package(name), *edited)
        callers = {one: module for one, module in hidden.items() if one not in _imported}
        for one in hidden:
            del sys.modules[one]
        importlib.invalidate_caches()
        try:
            with isolated(folder):
                seed_globals(0)
                yield
        finally:
            again = {_package(one) for one in sys.modules}
            sys.modules.update({one: callers[one] for one in callers if _package(one) not in again})


def describe(error: BaseException) -> str:
    """The error, and the last line of the user's code that it passed through.

    A plug-in that is installed has no such line, so the line where it was raised is given.
    """
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        message = error.msg
    places = [place for place in places if not place[0].startswith((_SPARSESIM, "<frozen"))]
    own = [place for place in places if not _is_library(place[0]) and ".pyx" not in place[0]]
    text = f"{type(error).__name__}: {' '.join(message.split())}".removesuffix(": ")
    if places and (own or not isinstance(error, ImportError)):
        file, line = (own or places)[-1]
        return f"{text} ({Path(file).name}, line {line})"
    return text


def defined_at(function: object) -> str:
    """Such as ` (rules.py, line 8)`; empty for a class or an estimator."""
    code = getattr(function, "__code__", None)
    return f" ({Path(code.co_filename).name}, line {code.co_firstlineno})" if code else ""
