"""The responses to `trends` and `map`, as rows for the terminal."""

from edge.protocol.summaries import MapResponse, Point, TrendsResponse
from edge.terminal import chance

Rows = list[tuple[object, ...]]


def trend_rows(trends: TrendsResponse) -> Rows:
    """Each sensor's figures are too many for a table, and are left to --json."""
    header = "FROM EXPOSURES UNKNOWN FAULTS ANSWERED ESTIMATED STANDARDS DRIFT SERVICES"
    return [
        tuple(header.split()),
        *(
            (
                period.start,
                period.exposures,
                period.unknowns,
                period.faults,
                f"{period.answers} of {period.requests}",
                "-" if period.estimated_accuracy is None else chance(period.estimated_accuracy),
                f"{period.standards_right} of {period.standards}" if period.standards else "-",
                "-" if period.drift is None else f"{period.drift:.2f}",
                period.services,
            )
            for period in trends.periods
        ),
    ]


def map_rows(gas_map: MapResponse) -> Rows:
    rows: Rows = [("GAS", "EXAMPLES", "CALIBRATED", "NOW", "SPREAD")]
    for place in gas_map.gases:
        points = _point(place.calibrated), _point(place.now)
        rows.append((place.gas, place.examples, *points, f"{place.spread:.2f}"))
    if gas_map.exposure:
        rows.append((f"#{gas_map.exposure_id}", "-", "-", _point(gas_map.exposure), "-"))
    return rows


def _point(point: Point) -> str:
    return f"{point[0]:+.2f}, {point[1]:+.2f}"
