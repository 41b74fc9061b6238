"""Compiled loops and the threads that run them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile on first use and keep the machine code on disk. A kernel runs without the GIL."""
    return cast(
        Function,
        numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function),
    )


def thread_count() -> int:
    """torch's count, so that `OMP_NUM_THREADS` and `torch.set_num_threads` govern everything."""
    import torch

    return torch.get_num_threads()


def threaded(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all threads, for work that spends its time in kernels."""
    items = list(items)
    if len(items) < 2 or thread_count() == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, items))
