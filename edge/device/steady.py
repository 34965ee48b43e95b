"""Naming an exposure from its steady pattern, when its transients mean nothing.

The patterns come from the model's own examples, so whatever teaches or corrects the model does the
same for open air. They are the ratio of each sensor's response to its baseline, a feature that
every set for a board has.
"""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from calibration.gas_names import same_gas
from calibration.learning.recognizer import Recognizer
from calibration.learning.result import Result
from calibration.signals.baseline import safe_ratio
from calibration.signals.exposure import EPISODE, Exposure
from calibration.signals.signatures import Match, Signatures, response_of
from calibration.signals.whole_sample import WHOLE_SAMPLE
from edge.device import verdict
from edge.device.rig import Rig
from edge.protocol.messages import BACKGROUND

_LEAST_RESPONSE = 0.01  # a smaller one says too little about the baseline that it is a share of


def signatures_of(recognizer: Recognizer, rig: Rig) -> Signatures:
    changes, ratios = _columns(rig, "change"), _columns(rig, "ratio")
    examples = recognizer.examples()
    if not (examples and 0 < len(ratios) == len(changes) == len(rig.channels)):
        return Signatures.none(len(rig.channels))
    features = np.array([example.features for example in examples])
    shares = features[:, ratios] - 1
    baselines = safe_ratio(features[:, changes], shares)
    baselines[np.abs(shares) < _LEAST_RESPONSE] = np.nan
    gases = [example.gas for example in examples]
    background = {gas for gas in set(gases) if same_gas(gas, BACKGROUND)}
    return Signatures(response_of(features[:, ratios]), gases, baselines, background)


def missing_from(
    exposure: Exposure, rig: Rig, faults: dict[int, str], decayed: bool
) -> NDArray[np.bool_] | None:
    """Which features to do without. An episode has only its sensors' changes and ratios."""
    if WHOLE_SAMPLE in exposure.flags:
        return verdict.unusable(rig, faults, decayed=True)
    broken = verdict.unusable(rig, faults, decayed, exposure.sampling)
    if EPISODE not in exposure.flags or not (
        kept := _columns(rig, "change") + _columns(rig, "ratio")
    ):
        return broken
    missing = ~np.isin(np.arange(len(rig.layout())), kept)
    return missing if broken is None else missing | broken


def match(
    signatures: Signatures | None, exposure: Exposure, faults: dict[int, str]
) -> Match | None:
    """None until two gases are known. A saturated sensor would bend the pattern, so is left out."""
    if signatures is None or len(signatures.gases) < 2:
        return None
    return signatures.match(response_of(exposure.transients[:, 1]), faults)


def answer(result: Result, match: Match | None) -> Result:
    """The result with the pattern's answer, if there is one."""
    if match is None:
        return result
    ppm = result.ppm if result.gas == match.gas else None
    return replace(result, **match._asdict(), ppm=ppm, unknown=result.unknown and not match.gas)


def _columns(rig: Rig, name: str) -> list[int]:
    layout = enumerate(rig.layout())
    return [k for k, each in layout if each.name == f"{rig.channels[each.sensor]}_{name}"]
