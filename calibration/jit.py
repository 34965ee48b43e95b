"""Numba compilation, with a disk cache that cannot stop the program.

Numba's own cache raises when no folder is writable, when the disk is full and when a power cut
has emptied one of its files, and it runs whatever machine code a damaged file holds. Here every
entry carries a checksum, and any trouble with the cache costs only a fresh compilation.

Kernels release the GIL and divide by zero as NumPy does. Numba notices a change only in a kernel's
own file, so a kernel should call only kernels from that file.
"""

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile `function` at its first call, with strict IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """The same, but sums may be reordered and fused, which lets dot products use SIMD."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    dispatcher = njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    try:
        dispatcher._cache = _ForgivingCache(function)
    except RuntimeError:  # Numba found no folder that it can write to
        _warn_uncached()
    return cast(Function, dispatcher)


@cache  # say it once, however many kernels there are
def _warn_uncached() -> None:
    log.warning(
        "compiled kernels cannot be cached, so every start will be slow; "
        "set NUMBA_CACHE_DIR to a writable folder with free space"
    )


class _ChecksummedEntries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(payload), payload

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, payload = entry
        if zlib.crc32(payload) != checksum:
            raise ValueError("wrong checksum")
        return super().rebuild(context, pickle.loads(payload))


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _ChecksummedEntries

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception as error:  # unpickling damaged bytes can raise anything
            log.warning("recompiling a damaged kernel in %s (%r)", self.cache_path, error)
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:  # a full disk, or a damaged index that could not be replaced
            _warn_uncached()
