"""The maths: features, learners and evaluation. It knows no port, socket or clock."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from calibration.learning.recognizer import Recognizer

__all__ = ["Recognizer"]


def __getattr__(name: str) -> Any:
    """Import the Recognizer, and Numba with it, only when it is asked for."""
    if name == "Recognizer":
        from calibration.learning.recognizer import Recognizer

        return Recognizer
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
