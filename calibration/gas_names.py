"""What can name a gas, and when two names are one gas. The MQTT clients import this: no NumPy.

Names that differ only in letter case, Unicode composition, the kind of space or the spaces around
them are one gas, so that neither a phone's automatic capital nor pasted text splits it in two.
"""

import unicodedata
from functools import lru_cache

from calibration.errors import InputError

MAX_NAME_LENGTH = 64


def checked_name(name: object) -> str:
    """`name` with ordinary spaces and none around it, or an InputError if it cannot name a gas."""
    if not isinstance(name, str):
        raise InputError(f"a gas name must be text, not {type(name).__name__}")
    text = _with_plain_spaces(str(name))
    if not 0 < len(text) <= MAX_NAME_LENGTH or not text.isprintable():
        raise InputError(
            f"a gas name must be 1 to {MAX_NAME_LENGTH} printable characters, "
            f"not {text[: MAX_NAME_LENGTH + 1]!r}"
        )
    return text


@lru_cache(maxsize=1024)  # each result compares every name with the background's
def gas_key(name: str) -> str:
    """Equal for the names of one gas."""
    return unicodedata.normalize("NFC", _with_plain_spaces(name)).casefold()


def same_gas(one: str | None, other: str | None) -> bool:
    """None stands for no gas, which is the same only as itself."""
    if one is None or other is None:
        return one is other
    return gas_key(one) == gas_key(other)


def _with_plain_spaces(name: str) -> str:
    if not name.isascii():
        name = "".join(" " if unicodedata.category(c) == "Zs" else c for c in name)
    return name.strip()
