"""The error for bad input, kept apart from the ValueErrors that a bug can raise."""

NOT_UTF_8 = "this is not UTF-8; save the file as CSV UTF-8"


class FormatError(ValueError):
    """A file, a board's output or the `[wire]` table cannot be read as it is."""


class MixedRowsError(FormatError):
    """Rows that were taken for one channel's turn out to be from several sensors or steps."""


class LineError(FormatError):
    """One line of a file is at fault."""

    def __init__(self, number: int, problem: object) -> None:
        super().__init__(f"line {number}: {problem}")
