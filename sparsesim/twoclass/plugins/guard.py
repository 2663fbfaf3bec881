"""Calling a plug-in so that it repeats, disturbs nothing else, and says where it went wrong."""

import copy
import dataclasses
import functools
import math
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparsesim.runner import traces, warned
from sparsesim.runner.contracts import Failure
from sparsesim.twoclass.plugins import modules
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
        self._trace = traces.start(plugin.identity)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with suppress(Exception, SystemExit):  # the first call meets it again, and reports it
            self._stack.enter_context(self.plugin.code.surroundings.entered())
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
        return plugin.code.target(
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
        trace = self._trace
        if not trace.admits(replicate):
            raise PluginError(traces.ENOUGH)
        started = time.perf_counter()
        try:
            surroundings = self.plugin.code.surroundings
            self._seed = (self._seed + 1) % 2**32
            modules.seed_globals(self._seed)
            with (
                warnings.catch_warnings(record=True) as caught,
                np.errstate(**surroundings.float_errors),
            ):
                warnings.filters[:] = *surroundings.filters, *warned.FILTERS  # type: ignore[index]
                result = action()
        except (Exception, SystemExit) as error:
            what = f"raised {modules.describe(error)}"
            if isinstance(error, _WrongResult):
                what = f"{error}{modules.defined_at(self.plugin.code.target)}"
            failure = Failure(
                reason=f"{self.plugin.name} {what}",
                replicate=replicate,
                hypothesis=hypothesis,
                inputs=_arrays(inputs),
            )
            raise PluginError(failure) from error
        for warning in caught:
            warned.add(self.warnings, warned.message_of(warning), 1)
        if not trace.full:
            trace.add(_checksum(result), time.perf_counter() - started)
        return result


def _arrays(inputs: dict[str, Any]) -> dict[str, NDArray[Any]]:
    """A call's arguments as arrays to save. A record such as `ZScores` gives one for each field."""
    flat: dict[str, Any] = {}
    for name, value in inputs.items():
        if dataclasses.is_dataclass(value):
            flat |= {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        elif value is not None:
            flat[name] = value
    return {name: np.asarray(value) for name, value in flat.items()}


@functools.lru_cache(maxsize=8)
def _mixer(bits: int) -> Array:
    return np.cos(np.arange(2**bits))


def _checksum(result: Any) -> float:
    """One number that moves with a score, with any entry of an array, or with a linear fit."""
    if isinstance(result, float):
        return result
    if isinstance(result, np.ndarray) and result.dtype.kind == "f":
        return float(result.ravel().dot(_mixer(result.size.bit_length())[: result.size]))
    fitted = [getattr(result, "__dict__", {}).get(name) for name in ("coef_", "intercept_")]
    return sum((_checksum(one) for one in fitted if one is not None), 0.0)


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
