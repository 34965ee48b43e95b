"""Numba's disk cache, with checksums and without exceptions. Built on Numba's private classes.

Numba's own cache raises when no folder is writable, when the disk is full and when a power cut
has emptied one of its files, and it runs whatever machine code a damaged file holds. Its public
interface has no way to change that. Before it loads a kernel it also imports its whole compiler,
and SciPy if that is installed, although compiled code needs only Numba's runtime.

Importing this module, or `attach`, raises if the private classes are not as expected. The kernel
is then left uncached, never with an unchecked cache.
"""

import inspect
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

log = logging.getLogger(__name__)


def attach(
    dispatcher: Any, function: Callable[..., Any], on_unwritable: Callable[[], None]
) -> None:
    """Give `function`'s dispatcher a cache. `on_unwritable` is called when it cannot be saved."""
    _check_overrides(_ChecksummedEntries, "reduce", "rebuild")
    _check_overrides(_SafeCache, "load_overload", "save_overload", "_index_key")
    if not (hasattr(FunctionCache, "_load_overload") and hasattr(rtsys, "initialize")):
        raise TypeError("a kernel is no longer loaded by _load_overload, after rtsys.initialize")
    if not isinstance(dispatcher._cache, NullCache):
        raise TypeError("a dispatcher no longer keeps its cache in _cache")
    try:
        dispatcher._cache = _SafeCache(function, on_unwritable)
    except (RuntimeError, OSError):  # Numba found no folder that it can write to
        on_unwritable()


@cache
def _check_overrides(subclass: type, *methods: str) -> None:
    """Raise unless the base class still has these methods, with as many parameters as ours."""
    for method in methods:
        ours, theirs = (inspect.signature(getattr(c, method)) for c in subclass.__mro__[:2])
        if len(ours.parameters) != len(theirs.parameters):
            raise TypeError(f"{method} now takes {theirs}")


def _checksum_of_sources(path: Path) -> int:
    """A folder's `*_kernels.py` may call each other, so a change to one makes all of them stale."""
    family = sorted(path.parent.glob("*_kernels.py"))
    sources = [Path(__file__), *(family if path in family else [path])]
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))


class _ChecksummedEntries(CompileResultCacheImpl):  # type: ignore[misc]
    seed: int  # the checksum of what the entry was compiled from

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        # Loading a callee's environment imports its module, and an empty one is never read.
        *parts, environments = super().reduce(compiled)
        payload = dumps((*parts, tuple(each for each in environments if each.consts)))
        return zlib.crc32(payload, self.seed), payload

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, payload = entry
        if zlib.crc32(payload, self.seed) != checksum:
            raise ValueError("wrong checksum")
        return super().rebuild(context, pickle.loads(payload))


class _SafeCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _ChecksummedEntries

    def __init__(self, function: Callable[..., Any], on_unwritable: Callable[[], None]) -> None:
        super().__init__(function)
        if not isinstance(self._impl, _ChecksummedEntries):
            raise TypeError("a cache no longer makes its entries with _impl_class")
        self._on_unwritable = on_unwritable
        self._source_checksum = _checksum_of_sources(Path(inspect.getfile(function)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            self._seed_checksum(signature)
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception as error:  # unpickling damaged bytes can raise anything
            log.warning("recompiling a stale or damaged kernel, %r (%r)", self, error)
            with suppress(Exception):  # if the index cannot be emptied, the save reports it
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            self._seed_checksum(signature)
            super().save_overload(signature, compiled)
        except Exception:  # a full disk, or a damaged index that could not be replaced
            self._on_unwritable()

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._source_checksum

    def _seed_checksum(self, signature: Any) -> None:
        """Make the checksum cover the source file, the argument types and Numba's version.

        Numba reuses file names and writes its index first. After a full disk or a power cut, the
        index can therefore point to an intact file that holds other code.
        """
        key = f"{numba.__version__} {signature}"
        self._impl.seed = zlib.crc32(key.encode(), self._source_checksum)
