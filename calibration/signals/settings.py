"""The [signal] table of the config file."""

import math
from typing import Literal

import msgspec

from calibration.errors import InputError


class SignalSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    # "rising" or "falling": movement the other way is never gas. "either" is the same as "auto".
    polarity: Literal["auto", "rising", "falling", "either"] = "auto"
    detect: bool = True  # with no valve marks: find exposures, rather than wait for commands
    threshold: float = 0.02  # the smallest response, as a share of the baseline
    warm_up_seconds: float = 0.0  # nothing is measured for this long after a start
    purge_seconds: float = 30.0  # how long the decay is followed when no mark ends it
    max_seconds: float = 900.0  # a longer marked sample is cut off, and flagged `never_ended`
    max_gap_seconds: float | None = None  # None: 0.25 s, or 2.5 sample periods if that is longer

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 10:
            raise InputError(f"threshold must be above 0 and at most 10, not {self.threshold}")
        for name in ("warm_up_seconds", "purge_seconds", "max_seconds", "max_gap_seconds"):
            seconds = getattr(self, name)
            least = 0 if name == "warm_up_seconds" else math.ulp(0)
            if seconds is not None and not least <= seconds <= 1e6:
                raise InputError(f"{name} must be a positive number up to 1000000, not {seconds}")

    def max_gap(self, rate_hz: float) -> float:
        """The longest pause between two samples that is not a gap, in seconds."""
        return self.max_gap_seconds or max(0.25, 2.5 / rate_hz)

    @property
    def direction(self) -> int:
        """+1 or -1 when the polarity is given, else 0."""
        return {"rising": 1, "falling": -1}.get(self.polarity, 0)
