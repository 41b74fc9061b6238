"""Compiled loops and the threads that run them."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.extending import intrinsic

Item = TypeVar("Item")
Result = TypeVar("Result")

_OPTIONS = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Result], **options: bool) -> Callable[..., Result]:
    """Compile on first use and keep the machine code on disk. A kernel runs without the GIL."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no folder can be written, as in a read-only container
        return numba.njit(**_OPTIONS, **options)(function)


def inner_kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """A kernel that allocates nothing. It counts no references, over which threads that share arrays would fight."""
    return kernel(function, _nrt=False, forceinline=True)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a kernel, `prefetch(array, index)` starts to load an item of the flat array into the cache."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        item = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        kind = ir.FunctionType(ir.VoidType(), [address, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address], kind)
        builder.call(function, [builder.bitcast(item, address), number(0), number(3), number(1)])

    return numba.void(array, numba.int64), generate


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
