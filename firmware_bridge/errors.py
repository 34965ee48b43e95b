"""The error for bad input, kept apart from the ValueErrors that a bug can raise."""


class FormatError(ValueError):
    """A file, a board's output or the `[wire]` table cannot be read as it is."""
