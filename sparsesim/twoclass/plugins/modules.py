"""Importing a user's code as it is on disk now, and keeping it from disturbing the process.

Python imports a module once, so a second run in one process would miss an edit. So each plug-in
has its own copies of the user's modules, new in each run. Libraries are shared: they are slow to
import, and compiled ones cannot be imported twice.
"""

import importlib
import importlib.machinery
import os
import random
import sys
import sysconfig
import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_LIBRARY_ROOTS = (sysconfig.get_path("stdlib"), f"{Path(np.__file__).parents[1]}{os.sep}")
_SPARSESIM = f"{Path(__file__).parents[2]}{os.sep}"
_COMPILED = tuple(importlib.machinery.EXTENSION_SUFFIXES)

_turn = threading.RLock()
"""The threads of a Dask worker share the global random states, so they take turns."""
_libraries: dict[str, tuple[int, int] | None] = {}
"""The library modules that plug-ins have imported, with the `_stamp` that each had then."""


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
    return installed or file.startswith((*_LIBRARY_ROOTS, _SPARSESIM, "<frozen"))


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


def _forget_edited_libraries() -> None:
    """So that an installed package of the user's is read again once it has changed."""
    edited = {
        _package(name)
        for name, stamp in _libraries.items()
        if name in sys.modules and _stamp(sys.modules[name]) != stamp
    }
    for name in users_modules(*edited) if edited else ():
        if _package(name) in edited:
            del sys.modules[name]
    importlib.invalidate_caches()


class Surroundings:
    """The process-wide state that one plug-in sees, which is put in place while it runs.

    `module` is the one that it is named by, or None for an object given from Python.
    """

    def __init__(self, folder: Path, module: str | None) -> None:
        self._packages = [_package(module)] if module else []
        self._paths = [str(folder)]
        with _turn:
            if module:
                _forget_edited_libraries()
            self._names = set(users_modules(*self._packages) if module else ())
        self.modules: dict[str, ModuleType] = {}
        """Its own copies of the user's modules that it has imported."""
        self.filters: list[Any] = []
        """The warning filters that its module set."""
        self.float_errors: Any = {"all": "warn", "under": "ignore"}
        """NumPy's handling of them, as its module left it."""

    def import_module(self, name: str) -> ModuleType:
        """Import it, and keep the settings that it makes for itself."""
        with self.entered(), warnings.catch_warnings(record=True), np.errstate(**self.float_errors):
            warnings.resetwarnings()
            seed_globals(0)
            path = sys.path.copy()
            module = importlib.import_module(name)
            self._paths[:0] = [one for one in sys.path if one not in path]
            self.filters = [one for one in warnings.filters if one[0] in ("ignore", "error")]
            self.float_errors = np.geterr()
        return module

    def files(self) -> list[Path]:
        """Those of its modules that are in its own package, or in a folder that it imports from."""
        folders = [Path(one).resolve() for one in self._paths]
        files = {name: Path(file_of(self.modules[name])) for name in sorted(self.modules)}
        return [
            file
            for name, file in files.items()
            if _package(name) in self._packages
            or any(
                file.parent.resolve() == one or file.resolve().is_relative_to(one / _package(name))
                for one in folders
            )
        ]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Afterwards the caller has its own modules, path and global random states again."""
        with _turn:
            states = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
            callers, path = self._take_modules(), sys.path.copy()
            sys.modules.update(self.modules)
            sys.path[:0] = self._paths
            before = set(sys.modules)
            # Cached bytecode would hide an edit made within the second.
            writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
            try:
                yield
            finally:
                if new := sys.modules.keys() - before:
                    self._names |= new & users_modules(*self._packages).keys()
                    _libraries.update({one: _stamp(sys.modules[one]) for one in new - self._names})
                self.modules = self._take_modules()
                sys.modules.update(callers)
                sys.path[:], sys.dont_write_bytecode = path, writes
                np.random.set_state(states[0])  # noqa: NPY002
                random.setstate(states[1])

    def _take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in self._names if name in sys.modules}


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
