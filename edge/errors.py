"""Refusals: errors whose cause is the user's input, and whose message says what to change.

Only these are reported as the user's mistake. Any other ValueError is a bug, and keeps its
traceback.
"""

from calibration.errors import InputError
from firmware_bridge.errors import FormatError


class RefusalError(ValueError):
    """A command, an option or a state folder was refused, and nothing has changed."""


REFUSALS = (RefusalError, InputError, FormatError)
