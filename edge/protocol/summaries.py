"""The responses that sum a device up: its trends, and the map of its gases."""

from datetime import date

from msgspec import Struct, field

from edge.protocol.messages import HistoryResponse, Response, Trace

Point = tuple[float, float]


class Period(Struct, kw_only=True):
    """One day, or several in a row. The lists are in the order of the response's `channels`."""

    start: date  # in UTC
    exposures: int = 0
    unknowns: int = 0
    faults: int = 0
    requests: int = 0
    answers: int = 0
    labels: int = 0
    standards: int = 0
    standards_right: int = 0
    services: int = 0
    estimated_accuracy: float | None = None
    drift: float | None = None
    baseline: list[float | None] = []
    sensitivity: list[float | None] = []


class TrendsResponse(Response, kw_only=True):
    """Periods of `period_days` each, oldest first. One in which the device was off is left out."""

    channels: list[str] = field(default_factory=list)
    period_days: int = 1
    periods: list[Period] = field(default_factory=list)


class GasPlace(Struct, kw_only=True):
    """Where a gas lies on the map, and how the array responds to it now."""

    gas: str
    examples: int
    calibrated: Point
    now: Point
    spread: float
    peaks: list[float] | None = None
    trace: Trace | None = None


class MapResponse(Response, kw_only=True):
    """The gases on the two axes that separated them best at calibration."""

    gases: list[GasPlace] = field(default_factory=list)
    exposure: Point | None = None


# The commands that only read, and what each is answered with.
QUERIES: dict[str, type[Response]] = {
    "history": HistoryResponse,
    "trends": TrendsResponse,
    "map": MapResponse,
}
