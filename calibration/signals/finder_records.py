"""The fields of the records in which the Finder's kernels keep their state. All are floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# One for each sensor.
SENSOR = (
    "total",  # the sum of the samples in this tick
    "value",  # the last tick's mean
    "change",  # in `value`, since the tick before
    "baseline",
    "spread",  # the mean absolute deviation from the baseline, over minutes
    "wander",  # the same over an hour, for air that changes slowly
    "jitter",  # the mean absolute step between the last samples of successive ticks
    "resolution",  # the smallest such step
    "threshold",
    "run",  # consecutive ticks past the threshold, negative when below the baseline
    "floor",  # the least threshold that the converter's step allows
    "first",  # the value just after the start
    "taught",  # the reading in clean air when the model was taught, or NaN
    "tail",  # its sign is the side of `clean` on which past exposures have left the sensor
    "clean",  # the reading in clean air, while there is a tail
    "earlier",  # `value` about ten seconds ago
    "last_peak",  # of the last exposure
    "response",  # smoothed, and relative to the baseline
    "peak",
    "noted_peak",  # `peak` when the array's peaks last grew
    "trough",  # `response` when `remaining` was lowest
)
# The state of the rules for a sniff.
STATE = (
    # Constant:
    "tick_samples",
    "tick_seconds",
    "confirm_ticks",  # how long a change must last
    "ready_ticks",  # how long after a start the thresholds become usable
    "min_share",  # the `threshold` setting
    "purge_seconds",
    "max_seconds",
    "direction",  # the configured polarity: +1, -1, or 0 for none
    "max_gap",
    # Changing:
    "filled",  # samples so far in this tick
    "mark",
    "trough",  # the lowest `remaining` in the decay, or 1 before that
    "settled",  # consecutive ticks with most sensors settled; from `ready_ticks`, the array is warm
    "fading",  # positive while the last exposure's decay is under way
    "age",  # ticks since the start
    "ticks",  # since the onset
    "grew_at",  # `ticks` when the peaks last grew
    # Consecutive ticks with `remaining` under its purge, half and end levels, or above its trough:
    *("falling", "under_half", "under_end", "rising_again"),
)
# That of the rules for open air. Times are seconds on `clock`, which counts ticks and gaps.
AIR = (
    "clock",
    "time",  # of the last sample, on the board's clock
    "habit",  # +1 if this kind of reading usually rises with gas, else -1
    # Clean air:
    "armed",  # whether the clean level has been taken
    "confirmed",  # whether an exposure has come and gone, which shows that it is clean air
    "unproven_until",  # until then, the first clean level may turn out to have been gas
    *("first_temperature", "first_humidity"),
    "deviation",  # the usual error of the clean level
    "weather_change",  # how far the weather has moved it since the minutes that were last learned
    *("minute_ticks", "minute_seconds"),  # so far in this minute
    *("waiting", "next_minute"),  # minutes that wait to be learned, and the row for the next
    "learned_at",  # when a minute was last learned
    "quiet_at",  # when the response was last negligible
    "over_limit",  # how long it has been large enough for a slow onset
    "settled_at",  # until when the sensors may creep
    *("resuming", "resumed_at"),  # after a restart or a gap
    "resumed_tail",  # the size of the tail just after that
    "ended_at",  # when the last exposure ended
    "cut_at",  # when samples were last lost in a sniff
    "broken_until",  # an onset before this belongs to an exposure whose beginning was lost
    # Past sniffs:
    "windy",  # how many more in a row it takes to show that gusts are no longer likely
    *("sniff_seconds", "sniff_ended"),  # how long the last one's gas was there, and until when
    "repeats",  # how many in a row have been about as long as the one before
    "holding",  # whether the results of the last ones are held back, since they may be gusts
    *("hold_until", "release_level"),  # the time, or the size of the tail, that ends the hold
    *("total_peak", "like_held"),  # the next exposure's peak from clean air, and its cosine to them
    # The running exposure:
    "serial",  # of the newest gas
    *("episode", "was_episode", "gusty"),
    "sniff_like",  # a sharp and steady episode, which may still end as a sniff does
    "doubtful",  # it may yet be cancelled
    "broken",  # samples are missing from it
    "paused",  # seconds left in which the readings are not trusted
    "rose_in",  # how long its rise took, or 0 until that is over
    *("turns", "lagged", "extreme", "steepest"),  # of the slope, to tell gusts
    *("peak_at", "fall_at", "fastest_fall"),  # when the amount peaked, and then fell fastest
    "lowest",  # the amount's lowest since its peak
    "plateau",  # the longest time that it has stayed flat near its peak
    *("flat_at", "flat_for"),  # an amount, and how long the gas has stayed near it
    "other",  # the usual size of what the first gas leaves unexplained
    "trailing",  # the amount of gas a few seconds ago
    "unrest",  # how much the amount has been changing
    "aftermath",  # the amount of the last second gas, fading
    "suspected",  # for how long the unexplained part has been large enough for a second gas
    "opposed",  # whether a fall in the amount looks like a gas of the other direction
    "before",  # the amount of the first gas before a second came
    "bias",  # the error of that amount under a much stronger second gas
    *("updated", "next_update"),  # the gas that updates are timed by, and its age at the next
)
# One each for the first gas, the second gas and the oldest held sniff.
GAS = (
    "serial",  # 0 if there is no such gas
    *("start", "last_seen"),
    "amount",
    "recent",  # the last minute's mean amount
    "top",  # the highest `recent`
    "peak",  # the highest amount
    "gone",  # how long it has been absent
    "size",  # of its mean response
    "on_top",  # whether it came on top of another gas
    *("weight", "measured"),  # of its mean response, and the seconds that went into that
)


def zeros(count: int, fields: tuple[str, ...]) -> NDArray[Any]:
    return np.zeros(count, [(name, "f8") for name in fields])
