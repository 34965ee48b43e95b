"""Numba compilation, with a disk cache that cannot stop the program.

A damaged, unwritable or full cache costs only a fresh compilation. That needs Numba's private
classes, which only `kernel_cache` uses. If a Numba release changes them, kernels run uncached.

Kernels release the GIL and divide by zero as NumPy does. Numba notices a change only in a kernel's
own file, so a kernel should call only kernels from that file. The exception is the files of one
folder that are named `*_kernels.py`, which `kernel_cache` checks together. A kernel may not
hash text, since a cached one is loaded without the part of Numba that sets that up.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

REORDERING = {"reassoc", "contract", "nsz"}

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, with strict IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """The same, but sums may be reordered and fused, which lets dot products use SIMD."""
    return _compile(function, fastmath=REORDERING)


def in_place_kernel(function: Function) -> Function:
    """A `vector_kernel` that makes no array, and so need not count references to its slices."""
    return _compile(function, fastmath=REORDERING, _nrt=False)


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, which stays plain Python to other callers.

    It is compiled into them, which is quicker than making it a kernel of its own. It may not
    allocate arrays, since it is compiled without reference counting.
    """
    return cast(Function, register_jitable(error_model="numpy", _nrt=False)(function))


def _compile(function: Function, **options: object) -> Function:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", **options)
    if dispatcher is function:  # NUMBA_DISABLE_JIT is set
        return function
    try:
        from calibration import kernel_cache

        kernel_cache.attach(dispatcher, function, on_unwritable=_warn_unwritable)
    except Exception as error:  # a change to private classes can raise anything
        log.debug("cannot cache %s: %r", function.__qualname__, error)
        _warn_uncached(
            f"the cache of Numba {numba.__version__} is not supported; "
            "upgrade enose-edge, or install an earlier Numba"
        )
    return cast(Function, dispatcher)


def _warn_unwritable() -> None:
    _warn_uncached("set NUMBA_CACHE_DIR to a writable folder with free space")


@cache  # warn once, however many kernels there are
def _warn_uncached(advice: str) -> None:
    log.warning("compiled kernels cannot be cached, so every start will be slow: %s", advice)
