"""BLAS results differ in their last digits with the number of threads, so everything uses one."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""The environment for a process that has not loaded NumPy yet."""

_limits = ExitStack()


def limit() -> None:
    """Hold every library that is loaded to one thread. Costs nothing until the next import."""
    _limit(modules_loaded=len(sys.modules))


@lru_cache(maxsize=1)
def _limit(modules_loaded: int) -> None:
    from threadpoolctl import threadpool_limits

    _limits.enter_context(threadpool_limits(1))


@contextmanager
def borrowed() -> Iterator[None]:
    """For a user's own process: afterwards each library has its threads back, even a new one."""
    _limit.cache_clear()
    with _limits:
        limit()
        yield
    _limit.cache_clear()
