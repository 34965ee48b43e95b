"""The error for bad input, kept apart from the ValueErrors that a bug can raise."""


class InputError(ValueError):
    """The caller's data or arguments were refused, and nothing has changed."""
