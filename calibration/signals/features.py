"""The eight features of each sensor."""

from calibration.signals.exposure import FEATURES_PER_SENSOR, RISE_FEATURES

__all__ = ["FEATURES_PER_SENSOR", "RISE_FEATURES"]
