"""From an exposure and the Recognizer's result to what is published."""

import numpy as np
from numpy.typing import NDArray

from calibration.gas_names import same_gas
from calibration.learning.result import Result
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import missing_mask
from edge.device.rig import Rig
from edge.protocol.messages import (
    BACKGROUND,
    Classification,
    LabelRequest,
    Outcome,
    Trace,
)


def unusable(
    rig: Rig, faults: dict[int, str], decayed: bool, sampling: bool = False
) -> NDArray[np.bool_] | None:
    """Which features to do without, if any."""
    if decayed and not faults:
        return None
    return missing_mask(rig.layout(), _broken(faults), decayed, sampling)


def mostly_broken(faults: dict[int, str], channels: int) -> bool:
    return len(_broken(faults)) > channels / 2


def screen(exposure: Exposure, faults: dict[int, str]) -> Outcome | None:
    """The outcome of an exposure that must not reach the learner, or None if it may."""
    channels = len(exposure.baseline)
    if "gap" in exposure.flags or mostly_broken(faults, channels):
        return "fault"
    if not exposure.responded:
        return "fault" if len(faults) > channels / 2 else "no_response"
    return None


def conclude(message: Classification, result: Result) -> None:
    """Fill in the model's answer. The background is never given as a gas."""
    message.label_requested = result.wants_label
    if result.best_guess is None:
        message.outcome = "untrained"
        return
    if result.gas is None and not result.unknown:
        message.flags.append("unsure")
    message.scores = _rounded(
        {gas: score for gas, score in result.scores.items() if not same_gas(gas, BACKGROUND)}
    )
    if same_gas(result.best_guess, BACKGROUND):
        message.outcome = "no_response" if result.gas else "unknown"
        message.flags.append(BACKGROUND)
        return
    message.outcome = "identified" if result.gas else "unknown"
    message.gas, message.best_guess = result.gas, result.best_guess
    message.confidence = round(result.confidence, 4)
    message.ppm = significant(result.ppm, 4) if result.gas and result.ppm is not None else None


def trace_of(exposure: Exposure, channels: tuple[str, ...]) -> Trace | None:
    trace = Trace(
        list(channels),
        np.round(exposure.trace_time, 2).tolist(),
        exposure.trace_phase.tolist(),
        [[significant(value) for value in row] for row in exposure.trace.tolist()],
    )
    return trace if trace.values else None


def label_request(
    message: Classification, result: Result, exposure: Exposure, channels: tuple[str, ...]
) -> LabelRequest:
    return LabelRequest(
        exposure_id=message.exposure_id,
        time=message.time,
        best_guess=result.best_guess,
        confidence=round(result.confidence, 4),
        scores=_rounded(result.scores),
        reason=result.reason or "",
        sample_id=message.sample_id,
        trace=trace_of(exposure, channels),
    )


def intensity_of(exposure: Exposure) -> float | None:
    return None if exposure.intensity is None else significant(exposure.intensity, 3)


def significant(value: float, digits: int = 6) -> float:
    return float(f"{value:.{digits}g}")


def _broken(faults: dict[int, str]) -> list[int]:
    """A saturated sensor still says something."""
    return [channel for channel, fault in faults.items() if fault != "saturated"]


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {gas: round(score, 4) for gas, score in scores.items()}
