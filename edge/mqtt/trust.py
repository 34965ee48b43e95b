"""Whether a device can still be trusted, for `enose status` and the dashboard alike.

The checks run in the order in which their remedies are best applied: the hardware, then the open
label requests, then standards. The first that fails gives the verdict.
"""

from typing import Literal, NamedTuple

from edge.mqtt.fleet import Device
from edge.protocol.messages import Recent, Status

Verdict = Literal["needs service", "needs answers", "needs standards", "good"]

LEAST_ACCURACY = 0.9  # by the device's own estimate
LEAST_STANDARDS, LEAST_EXPOSURES = 3, 20  # before a share of them is judged
LEAST_STANDARDS_RIGHT = 0.8
MOST_UNNAMED = 0.25  # the share of unknowns, or of faults
MOST_OPEN_REQUESTS, MANY_UNANSWERED = 4, 10
DAYS_TO_ANSWER, DAYS_UNCHECKED = 14, 90

RUN_STANDARDS = "Run a standard of each gas: announce it with its gas, then offer it."
CHECK_BOARD = "Check the board and its cable, with `enose doctor`."
REPLACE = "Check or replace the sensor, then record a service."


class Trust(NamedTuple):
    verdict: Verdict
    reason: str
    advice: str  # the next thing to do


def trust_of(device: Device) -> Trust:
    status = device.status
    if not device.online:
        advice = "Check its power, its network and its daemon."
        return Trust("needs service", "It is offline.", advice)
    if status is None:
        return Trust("needs service", "It has published no status.", "Read its daemon's log.")
    recent = status.recent or Recent()
    return (
        _hardware(device, status, recent)
        or _answers(status, recent)
        or _standards(status, recent)
        or _other_problem(status)
        or Trust("good", _evidence(status, recent), _upkeep(status))
    )


def _hardware(device: Device, status: Status, recent: Recent) -> Trust | None:
    # A saturated sensor works, and has only been given too much gas.
    broken = [
        f"{n} is {h}" for n, h in status.sensor_health.items() if h not in ("ok", "saturated")
    ]
    weak = [f"{n} has {left:.0%} of its response left" for n, left in recent.weak_sensors.items()]
    if status.link != "connected":
        return Trust(
            "needs service", f"It gets no usable readings ({device.condition}).", CHECK_BOARD
        )
    if faults := broken or weak:
        others = f", and {len(faults) - 1} more like it" if faults[1:] else ""
        return Trust("needs service", f"Sensor {faults[0]}{others}.", REPLACE)
    if _too_many(recent.faults, recent):
        reason = f"{recent.faults / recent.exposures:.0%} of recent exposures were faults."
        return Trust("needs service", reason, CHECK_BOARD)
    return None


def _answers(status: Status, recent: Recent) -> Trust | None:
    waiting = len(status.open_requests)
    if not status.trained:
        advice = "Offer it samples, and answer its label requests."
        return Trust(
            "needs answers", "It knows fewer than two gases.", _unfreeze_first(status, advice)
        )
    if not waiting:
        return None
    requests = f"{waiting} label requests are open" if waiting > 1 else "1 label request is open"
    if recent.days_unchecked > DAYS_TO_ANSWER:
        reason = f"{requests}, and {_unchecked(recent)}."
    elif doubt := _doubt(status, recent):
        reason = f"{doubt}. {requests}."
    elif waiting > MOST_OPEN_REQUESTS:
        reason = f"{requests}."
    else:
        return None
    return Trust("needs answers", reason, _unfreeze_first(status, "Answer them, newest first."))


def _standards(status: Status, recent: Recent) -> Trust | None:
    right, scored = recent.standards_right, recent.standards
    if not status.verified:
        reason = "Since its service or rollout, it has not named three standards in a row."
    elif scored >= LEAST_STANDARDS and right < LEAST_STANDARDS_RIGHT * scored:
        reason = f"It named only {right} of {scored} recent standards."
    elif doubt := _doubt(status, recent):
        reason = f"{doubt}."
    elif recent.days_unchecked > DAYS_UNCHECKED:
        reason = f"{_unchecked(recent).capitalize()}."
    else:
        return None
    return Trust("needs standards", reason, _unfreeze_first(status, RUN_STANDARDS))


def _other_problem(status: Status) -> Trust | None:
    """Such as a disk that cannot be written. Problems of learning are caught earlier."""
    if not status.problems:
        return None
    return Trust(
        "needs service", f"It reports that {status.problems[0]}.", "Read its daemon's log."
    )


def _doubt(status: Status, recent: Recent) -> str | None:
    if (accuracy := status.estimated_accuracy) is not None and accuracy < LEAST_ACCURACY:
        return f"It estimates its own accuracy at {accuracy:.0%}"
    if status.unanswered >= MANY_UNANSWERED:
        return f"Its last {status.unanswered} label requests got no answer"
    if _too_many(recent.unknowns, recent):
        return f"{recent.unknowns / recent.exposures:.0%} of recent exposures were unknown"
    return None


def _unchecked(recent: Recent) -> str:
    return f"no result of the last {recent.days_unchecked} days has been checked"


def _too_many(count: int, recent: Recent) -> bool:
    return recent.exposures >= LEAST_EXPOSURES and count > MOST_UNNAMED * recent.exposures


def _unfreeze_first(status: Status, advice: str) -> str:
    return advice if status.learning else f"Unfreeze its learning first. {advice}"


def _evidence(status: Status, recent: Recent) -> str:
    if recent.standards:
        return f"It named {recent.standards_right} of {recent.standards} recent standards."
    return "Nothing points to a fault, but no recent standard confirms it."


def _upkeep(status: Status) -> str:
    if status.state == "paused":
        return "It is paused: resume it to measure."
    return "Answer its label requests when you can." if status.open_requests else "Nothing to do."
