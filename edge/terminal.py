"""Terminal output. Control characters in text from a broker or a user are escaped."""

import math
from collections.abc import Sequence
from datetime import datetime

import click
import msgspec

from edge.protocol.messages import Air, Classification


def plain(text: str) -> str:
    """Replace control characters, line breaks and direction marks with backslash escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def echo_json(value: object) -> None:
    """Print one line of JSON, also escaping the unprintable characters that JSON allows."""
    line = msgspec.json.encode(value).decode()
    if not line.isprintable():
        import json

        line = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)
    click.echo(line)


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lines of left-aligned columns."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def local_time(time: datetime) -> str:
    try:
        time = time.astimezone()
    except (OverflowError, ValueError):
        return time.isoformat()  # local time would be outside years 1 to 9999
    return f"{time:%Y-%m-%d %H:%M:%S}"


def duration(seconds: float) -> str:
    """A length of time, rounded down, such as `40 s` or `3 days`."""
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit}"
    return f"{int(seconds)} s"


def chance(share: float) -> str:
    """A model's confidence or estimate, which rounding must not turn into certainty."""
    return ">99%" if share > 0.99 else f"{int(100 * share + 0.5)}%"


def estimated_ppm(value: float) -> str:
    """The device's own estimate, to two digits. A half rounds up, as it does in the dashboard."""
    return f"~{float(f'{math.nextafter(value, 2 * value):.2g}'):.12g} ppm"


def describe(result: Classification) -> str:
    """A result in a few words, such as `ethanol 97% ~120 ppm`. Print it through `plain`."""
    if result.gas is not None:
        amount = "" if result.ppm is None else f" {estimated_ppm(result.ppm)}"
        return f"{result.gas} {chance(result.confidence)}{amount}"
    if result.outcome == "unknown":
        return "unknown gas" + (f" (nearest: {result.best_guess})" if result.best_guess else "")
    return result.outcome.replace("_", " ")


def describe_air(air: Air) -> str:
    """What is in the air, such as `#7 smoke 97% since 2025-01-04 12:00:00`, or `clean`."""
    if air.state == "clean":
        return "clean"
    gas = f"{air.gas} {chance(air.confidence or 0)}" if air.gas else "unnamed gas"
    return f"#{air.exposure_id} {gas}" + (f" since {local_time(air.since)}" if air.since else "")
