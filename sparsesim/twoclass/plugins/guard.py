"""Calling a plug-in so that it repeats, disturbs nothing else, and says where it went wrong."""

import copy
import math
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparsesim.runner.contracts import Failure
from sparsesim.twoclass.plugins import modules, warned
from sparsesim.twoclass.plugins.plugin import Plugin

Array = NDArray[np.float64]
Result = TypeVar("Result")


class PluginError(Exception):
    """A plug-in gave no usable result. Its `failure` stands in for the block's tally."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.reason)
        self.failure = failure


class _WrongResult(Exception):
    """What a plug-in returned, and what was needed."""


class Guard:
    """One plug-in during one block of replicates. Use it in a `with`; several may be open at once.

    Before each call the global states of `np.random` and `random` are seeded from `seeds`, so that
    drawing from them repeats and seeding them reaches no other call. Arrays and options are handed
    over as copies. `replicate` counts from 0 within the block, and `hypothesis` is 0 or 1.
    """

    def __init__(self, plugin: Plugin, seeds: np.random.SeedSequence) -> None:
        self.plugin = plugin
        self.warnings: dict[str, int] = {}
        """How often each warning was given so far."""
        *entropy, self._seed = seeds.generate_state(9)[4:].tolist()
        self._rng = np.random.default_rng(entropy)
        self._mutable = not all(isinstance(v, str | float | int) for v in plugin.options.values())
        self._filters: list[Any] = list(warned.FILTERS)
        self._target: Any = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(modules.isolated(self.plugin.folder))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def number(
        self, *arguments: Any, replicate: int, hypothesis: int | None = None, **keywords: Any
    ) -> float:
        """The function's score. Give every keyword of its `Call` but `rng`."""
        inputs = dict(zip(self.plugin.call.positional, arguments, strict=True)) | keywords
        return self._run(
            lambda: _number(self._call(arguments, keywords)), inputs, replicate, hypothesis
        )

    def weights(
        self,
        *arguments: Any,
        size: int,
        replicate: int,
        hypothesis: int | None = None,
        **keywords: Any,
    ) -> Array:
        """The function's `size` finite numbers, shape (size,)."""
        inputs = dict(zip(self.plugin.call.positional, arguments, strict=True)) | keywords
        return self._run(
            lambda: _numbers(self._call(arguments, keywords), size), inputs, replicate, hypothesis
        )

    def fit(self, X: Array, y: NDArray[Any], *, replicate: int) -> Any:
        """A new estimator, fitted to samples X, shape (n, d), whose classes y are 0 or 1."""

        def fitted() -> Any:
            estimator = self.plugin.estimator(self._seed)
            estimator.fit(X.copy(), y.copy())
            return estimator

        return self._run(fitted, {"X": X, "y": y}, replicate, None)

    def predict(
        self, estimator: Any, X: Array, *, replicate: int, hypothesis: int | None = None
    ) -> NDArray[np.bool_]:
        """Whether each sample of X is put in class 1, shape (n,)."""

        def classes() -> Array:
            predicted = _numbers(estimator.predict(X.copy()), len(X))
            if not ((predicted == 0) | (predicted == 1)).all():
                raise _WrongResult("predicted something other than the classes 0 and 1")
            return predicted

        return np.equal(self._run(classes, {"X": X}, replicate, hypothesis), 1)

    def decision(
        self, estimator: Any, X: Array, *, replicate: int, hypothesis: int | None = None
    ) -> Array:
        """Each sample's evidence for class 1, shape (n,), by the finest method that it has."""

        def evidence() -> Array:
            if hasattr(estimator, "decision_function"):
                return _numbers(estimator.decision_function(X.copy()), len(X))
            if hasattr(estimator, "predict_proba"):
                return _numbers(np.asarray(estimator.predict_proba(X.copy()))[:, -1], len(X))
            return _numbers(estimator.predict(X.copy()), len(X))

        return self._run(evidence, {"X": X}, replicate, hypothesis)

    def _call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        plugin = self.plugin
        return self._target(
            *[one.copy() if isinstance(one, np.ndarray) else one for one in arguments],
            **{name: self._rng if name == "rng" else keywords[name] for name in plugin.keywords},
            **(copy.deepcopy(plugin.options) if self._mutable else plugin.options),
        )

    def _run(
        self,
        action: Callable[[], Result],
        inputs: dict[str, Any],
        replicate: int,
        hypothesis: int | None,
    ) -> Result:
        try:
            if self._target is None:
                code = self.plugin.code
                self._target, self._filters[:0] = code.target, code.filters
                sys.path[:0] = code.paths
            self._seed = (self._seed + 1) % 2**32
            modules.seed_globals(self._seed)
            with warnings.catch_warnings(record=True) as caught:
                warnings.filters[:] = self._filters  # type: ignore[index]
                result = action()
        except (Exception, SystemExit) as error:
            what = f"raised {modules.describe(error)}"
            if isinstance(error, _WrongResult):
                what = f"{error}{modules.defined_at(self._target)}"
            under = "" if hypothesis is None else f" under H{hypothesis}"
            reason = f"{self.plugin.name} {what} in replicate {replicate + 1}{under}"
            raise PluginError(Failure(reason)) from error
        for warning in caught:
            warned.count(self.warnings, warning)
        return result


def _number(result: Any) -> float:
    if not isinstance(result, float):
        values = np.asarray(result, dtype=object)
        value = values.item() if values.size == 1 else None
        if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
            raise _WrongResult(f"returned {type(result).__name__}, not one number")
        result = math.nan if np.ma.is_masked(result) else value
    if math.isnan(result):
        raise _WrongResult("returned NaN")
    return float(result)


def _numbers(result: Any, size: int) -> Array:
    values = np.asarray(result)
    if values.dtype.kind not in "biuf" or values.shape != (size,):
        shape = f" of shape {values.shape}" if values.ndim else ""
        raise _WrongResult(f"returned {type(result).__name__}{shape}, not {size:,} numbers")
    if not np.isfinite(values).all() or np.ma.is_masked(result):
        raise _WrongResult("returned NaN or an infinite value")
    return values.astype(float)
