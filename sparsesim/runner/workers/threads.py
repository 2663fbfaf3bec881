"""BLAS results differ in their last digits with the number of threads, so everything uses one."""

from functools import lru_cache

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""The environment for a process that has not loaded NumPy yet."""


@lru_cache(maxsize=1)
def limit(modules_loaded: int) -> None:
    """For a process that has. An import may bring another BLAS, so then it looks again."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
