"""What the trends and the gas map read from a model's examples."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from calibration.learning.facts import LabelledExposure
from calibration.signals.feature_sets import Floats
from edge.device.rig import Rig

FIRST_LABELS = 5  # stand in for the calibration of a gas that was taught later


def calibration_of(examples: Iterable[LabelledExposure]) -> dict[str, Floats]:
    """Each gas's (n, d) calibration rows, or else its earliest examples."""
    by_gas: dict[str, list[LabelledExposure]] = defaultdict(list)
    for example in examples:
        by_gas[example.gas].append(example)
    found = {}
    for gas, own in by_gas.items():
        rows = [example for example in own if example.exposure_id is None]
        rows = rows or sorted(own, key=lambda example: example.exposure_id or 0)[:FIRST_LABELS]
        found[gas] = np.array([example.features for example in rows])
    return found


def ratio_columns(rig: Rig) -> list[int]:
    """Where each sensor's peak over its baseline is among the features. Empty if it is not."""
    places = {feature.name: place for place, feature in enumerate(rig.layout())}
    names = [f"{channel}_ratio" for channel in rig.channels]
    return [places[name] for name in names] if places.keys() >= set(names) else []
