"""A compiled parser for rows of decimal numbers, for long files and a port that is catching up.

A number is read as an integer of up to 18 digits and a power of ten. Where both are exact as
floats, one multiplication or division rounds as `float()` does. A longer integer is divided in
two parts, which differs from `float()` only where the text is all but halfway between two floats.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from calibration.jit import kernel
from firmware_bridge.parsing.lines import MAX_LINE
from firmware_bridge.samples import Floats

POWERS = np.array([float(10**power) for power in range(23)])  # the ones that floats hold exactly
NEWLINE, SPACE, QUOTE, PLUS, MINUS, ZERO, NINE, LOWER_E, UPPER_E = b'\n "+-09eE'
SKIPPED, EMPTY = -1, -2  # in place of where a column goes in the result
FULL = 10**17  # one more digit still fits in an int64
SPLITTER = 2.0**27 + 1  # splits a float into halves whose products are exact (Dekker, 1971)


def parse(
    text: str, separator: str, widths: tuple[int, int], wanted: Sequence[int | None], mark: str
) -> Floats | None:
    places = [SKIPPED] * widths[0] + [EMPTY] * (widths[1] - widths[0])
    for place, at in enumerate(wanted):
        if at is not None:
            places[at] = place
    data = np.frombuffer((text if text.endswith("\n") else f"{text}\n").encode(), np.uint8)
    out = np.empty((np.count_nonzero(data == NEWLINE), len(wanted)))
    rows = _parse(data, ord(separator), ord(mark), np.array(places), out)
    return out[:rows] if rows > 0 else None


@kernel
def _parse(
    data: NDArray[np.uint8], separator: int, mark: int, places: NDArray[np.int64], out: Floats
) -> int:
    """Fills `out`, and returns the number of rows, or -1. `data` ends with a newline."""
    one = np.uint64(1)  # an unsigned index spares each look-up a test for being negative
    at, rows, last = np.uint64(0), 0, len(places) - 1
    while at < np.uint64(len(data)):
        start = at
        while data[at] == SPACE:
            at += one
        if data[at] == NEWLINE:
            at += one
            continue
        for column in range(last + 1):
            while data[at] == SPACE:
                at += one
            if places[column] == SKIPPED:
                if separator == SPACE and data[at] == NEWLINE:
                    return -1
                while data[at] != separator and data[at] != NEWLINE:
                    if data[at] == QUOTE:
                        return -1
                    at += one
            elif places[column] != EMPTY:
                is_negative = data[at] == MINUS
                if is_negative or data[at] == PLUS:
                    at += one
                whole, power, first = np.int64(0), np.int64(0), at
                while ZERO <= data[at] <= NINE:
                    if whole >= FULL:
                        return -1
                    whole = 10 * whole + (np.int64(data[at]) - ZERO)
                    at += one
                if data[at] == mark:
                    at += one
                    first += one
                    while ZERO <= data[at] <= NINE:
                        if whole < FULL:
                            whole = 10 * whole + (np.int64(data[at]) - ZERO)
                            power -= 1
                        at += one
                if at == first:
                    return -1
                if data[at] == LOWER_E or data[at] == UPPER_E:
                    at += one
                    sign = -1 if data[at] == MINUS else 1
                    if data[at] == MINUS or data[at] == PLUS:
                        at += one
                    exponent, first = np.int64(0), at
                    while ZERO <= data[at] <= NINE and exponent < 1000:
                        exponent = 10 * exponent + (np.int64(data[at]) - ZERO)
                        at += one
                    if at == first:
                        return -1
                    power += sign * exponent
                if abs(power) >= len(POWERS) or (power > 0 and whole > 2**53):
                    return -1
                high, scale = float(whole), POWERS[abs(power)]
                value = high * scale if power > 0 else high / scale
                if whole > 2**53:  # correct the quotient by what is left of `whole` after it
                    a, b = SPLITTER * value, SPLITTER * scale
                    a, b = a - (a - value), b - (b - scale)
                    product = value * scale
                    error = a * b - product + a * (scale - b) + (value - a) * b
                    error += (value - a) * (scale - b)
                    value += (high - product - error + (whole - np.int64(high))) / scale
                out[rows, places[column]] = -value if is_negative else value
            if separator != SPACE or column == last:
                while data[at] == SPACE:
                    at += one
            if data[at] != (NEWLINE if column == last else separator):
                return -1
            at += one
        if at - start > np.uint64(MAX_LINE):
            return -1
        rows += 1
    return rows
