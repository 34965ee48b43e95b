"""Keeping the daemon small between the moments when it needs more."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_freed() -> None:
    """Return freed memory to the system. glibc would hold on to what a snapshot once used."""
    if _malloc_trim:
        _malloc_trim(0)
