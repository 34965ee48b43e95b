"""What a Recognizer can be rebuilt from, in terms that no learner owns.

A program that stores these can open its model under any later learner.
"""

from typing import NamedTuple

from calibration.learning.arrays import Floats


class LabelledExposure(NamedTuple):
    exposure_id: int | None  # None for a row of the calibration set
    features: Floats  # (d,), with an estimate in place of any that were missing
    gas: str
    ppm: float | None


class UnlabelledExposure(NamedTuple):
    exposure_id: int
    features: Floats
    guess: str | None  # the model's best guess at the time
    requested: bool  # whether a label request is open for it
