"""Finds exposures in a signal that has no valve marks, and marks it as valves would have.

Samples are averaged into ticks of about a quarter of a second. Two sets of rules see each tick.

The rules for a sniff (`finder_kernels.py`) compare each sensor with its last half minute. An onset
is two sensors past their thresholds, or one far past. The rise is over when the peaks stop growing,
and the purge begins when the response falls. The sniff ends when the steepest part of the decay is
past, or when a new rise begins on its tail. A step with a flat signal on both sides is not gas,
since sensors respond gradually: it is a loose wire, a reset or a join between recordings.

The rules for open air (`air_kernels.py`) compare the array with a model of clean air that follows
the weather (`clean_air_kernels.py`). That finds gas which builds too slowly for the first rules,
and tells them which movements are only a return to clean air.

    clean air --sharp onset--> sniff --lasts, or comes in gusts--> episode --gone--> clean air
    clean air --slow onset--> episode

The clean level is held through an episode, which may carry a second gas (`episode_kernels.py`).
A sniff is cancelled if it turns out to be the weather, or a gas leaving.

A decision takes a few ticks, so each mark belongs to the sample `delay` samples earlier.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.signals import pattern_kernels as rows
from calibration.signals.air_kernels import find, skip
from calibration.signals.clean_air_kernels import DELAY_MINUTES, PRIOR, TERMS, WEATHER_ROWS
from calibration.signals.exposure import BASELINE, SAMPLE
from calibration.signals.samples import Floats, Samples
from calibration.signals.settings import SignalSettings
from calibration.signals.signatures import Signatures

Memory = dict[str, NDArray[Any]]

_PAUSE_SECONDS = 30  # in an episode, after a restart: the sensors may be cold
_MIN_MEASURED_SECONDS = 20  # a pattern from less than this is still distorted by the rise
_TICK_HZ = 4  # averages noise away, and is still faster than a sensor responds
_CONFIRM_TICKS, _CONFIRM_SECONDS = 3, 1.25  # a change must last both, to rule out a glitch
_READY_TICKS, _READY_SECONDS = 5, 3  # the least clean air that gives a usable threshold

_SENSOR_FIELDS = (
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
_STATE_FIELDS = (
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
# Times are in seconds on `clock`, which counts the ticks and the gaps between them.
_AIR_FIELDS = (
    "clock",
    "time",  # of the last sample, on the board's clock
    "habit",  # +1 if this kind of reading usually rises with gas, else -1
    # Clean air:
    "armed",  # whether the clean level has been taken
    "confirmed",  # whether an exposure has come and gone, which shows that it is clean air
    *("first_temperature", "first_humidity"),
    "deviation",  # the usual error of the clean level
    "weather_change",  # how far the weather has moved it since the minutes that were last learned
    *("minute_ticks", "minute_seconds"),  # so far in this minute
    *("waiting", "next_minute"),  # minutes that wait to be learned, and the row for the next
    "quiet_at",  # when the response was last negligible
    "over_limit",  # how long it has been large enough for a slow onset
    "settled_at",  # until when the sensors may creep
    *("resuming", "resumed_at"),  # after a restart or a gap
    "cut_at",  # when samples were last lost in a sniff
    "windy",  # how many more sniffs in a row it takes to show that gusts are no longer likely
    "broken_until",  # an onset before this belongs to an exposure whose beginning was lost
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
    "suspected",  # how long that has been large enough for a second gas
    "before",  # the amount of gas before a second came, or just after a restart
    *("updated", "next_update"),  # the gas that updates are timed by, and its age at the next
)
_GAS_FIELDS = (
    "serial",  # 0 if there is no such gas
    *("start", "last_seen"),
    "amount",
    "recent",  # the last minute's mean amount
    "top",  # the highest `recent`
    "peak",  # the highest amount
    "gone",  # how long it has been absent
    "size",  # of its mean response
    *("weight", "measured"),  # of its mean response, and the seconds that went into that
)


@dataclass(frozen=True)
class Gas:
    """One gas of the exposure that the Finder is following, or has just ended."""

    serial: int
    onset_time: float  # on the board's clock, as if that had run without a break
    age_seconds: float
    duration_seconds: float
    baseline: Floats  # (channels,)
    level: Floats  # the mean reading that this gas alone would give
    peak: Floats  # the same at its strongest
    now: Floats  # and at present
    measured: bool  # for long enough to trust its pattern
    gone: bool
    failed: list[int]  # sensors


class Finder:
    def __init__(
        self, channels: int, rate_hz: float, settings: SignalSettings, habit: int = 1
    ) -> None:
        samples = max(1, round(rate_hz / _TICK_HZ))
        seconds = samples / rate_hz
        confirm = max(_CONFIRM_TICKS, math.ceil(_CONFIRM_SECONDS / seconds))
        self.delay = (confirm + 2) * samples  # two more, to reach back before the crossing
        self._points = np.zeros((2 * confirm, channels))  # each tick's last sample, oldest first
        self._sensors = _records(channels, _SENSOR_FIELDS)
        self._sensors["resolution"], self._sensors["taught"] = np.inf, np.nan
        self._state = state = _records(1, _STATE_FIELDS)
        state["tick_samples"], state["tick_seconds"] = samples, seconds
        state["confirm_ticks"] = confirm
        state["ready_ticks"] = max(_READY_TICKS, _READY_SECONDS / seconds)
        state["min_share"] = settings.threshold
        state["purge_seconds"], state["max_seconds"] = settings.purge_seconds, settings.max_seconds
        state["direction"], state["max_gap"] = settings.direction, settings.max_gap(rate_hz)
        self._air = air = _records(1, _AIR_FIELDS)
        air["time"] = air["first_temperature"] = air["first_humidity"] = np.nan
        air["habit"], air["cut_at"] = settings.direction or habit, -np.inf
        self._gases = _records(2, _GAS_FIELDS)
        self._vectors = np.zeros((rows.ROWS, channels))
        self._weather = np.zeros((WEATHER_ROWS, TERMS))
        self._weather[:TERMS] = np.diag(PRIOR**2)
        self._coefficients = np.zeros((TERMS, channels))
        self._minutes = np.zeros((DELAY_MINUTES, channels + TERMS))
        self._patterns = np.empty((0, channels))

    @property
    def steady(self) -> bool:
        """Whether the array has settled since it was switched on."""
        return bool(self._state["settled"][0] >= self._state["ready_ticks"][0])

    @property
    def armed(self) -> bool:
        """Whether it has taken a clean level."""
        return bool(self._air["armed"][0])

    @property
    def in_episode(self) -> bool:
        return bool(self._air["episode"][0])

    @property
    def was_episode(self) -> bool:
        """Whether the exposure that ended last was one."""
        return bool(self._air["was_episode"][0])

    @property
    def doubtful(self) -> bool:
        """Whether the running exposure may yet turn out to be no gas."""
        return bool(self._air["doubtful"][0])

    @property
    def broken(self) -> bool:
        """Whether samples are missing from the running exposure, or from its beginning."""
        return bool(self._air["broken"][0])

    def expect(self, signatures: Signatures) -> None:
        self._patterns, self._sensors["taught"] = signatures.patterns(), signatures.baseline

    def marks(self, samples: Samples) -> tuple[NDArray[np.uint8], int]:
        """Marks for the samples up to the first new mark or event, and that event."""
        marks = np.empty(len(samples), np.uint8)
        count, event = find(
            *(samples.values, samples.time, samples.climate, marks),
            *(self._sensors, self._state, self._points, self._air, self._gases, self._vectors),
            *(self._weather, self._coefficients, self._minutes, self._patterns),
        )
        return marks[:count], event

    def gases(self) -> list[Gas]:
        """The first gas, and the second if there is one."""
        return [self._gas(k) for k in range(2) if self._gases["serial"][k]]

    def drop(self, which: int) -> None:
        """One of two gases has been reported, and the other goes on alone."""
        if which == 0:
            self._vectors[rows.FIRST] = self._second_alone()
            self._gases[0], self._air["aftermath"] = self._gases[1], self._gases["top"][0]
            self._air["before"], self._air["turns"] = self._gases["amount"][0], 0
        self._gases["serial"][1] = 0

    def restart(self, seconds: float = -1.0) -> None:
        """The samples stopped for `seconds`, if that is known. Only an episode outlasts that."""
        state, air = self._state, self._air
        skip(state.view(np.recarray)[0], air.view(np.recarray)[0], seconds)
        self._sensors["total"] = state["filled"] = state["age"] = state["settled"] = 0
        air["time"] = np.nan
        if self.in_episode:
            air["paused"] = _PAUSE_SECONDS
        else:
            self.abandon()

    def abandon(self) -> None:
        """Stop following the running exposure. What is left of it is recovery."""
        air = self._air
        self._state["mark"], self._gases["serial"], self._vectors[rows.SHIFT] = BASELINE, 0, 0
        air["episode"] = air["sniff_like"] = air["doubtful"] = 0
        air["resuming"], air["resumed_at"] = air["armed"], air["clock"]
        self._sensors["baseline"] = self._sensors["value"]

    def memory(self) -> Memory:
        """A copy of what is worth keeping through a restart of the program, as plain arrays."""
        air = self._air.copy()
        air["episode"] = self._state["mark"] != BASELINE and not self.doubtful
        arrays = self._kept(air)
        return {name: np.array(array.view(np.float64)) for name, array in arrays.items()}

    def recall(self, memory: Memory) -> bool:
        """Go on from `memory`, unless it is of another array or version. Call `restart` next."""
        arrays = {name: array.view(np.float64) for name, array in self._kept(self._air).items()}
        if {n: a.shape for n, a in arrays.items()} != {n: a.shape for n, a in memory.items()}:
            return False
        for name, array in arrays.items():
            array[...] = memory[name]
        self._air["sniff_like"] = self._air["waiting"] = 0  # the waiting minutes are not kept
        self._state["mark"] = SAMPLE if self.in_episode else BASELINE
        return True

    def _kept(self, air: NDArray[Any]) -> Memory:
        return {
            "sensors": self._sensors,
            "air": air,
            "gases": self._gases,
            "vectors": self._vectors,
            "weather": self._weather,
            "coefficients": self._coefficients,
        }

    def _second_alone(self) -> Floats:
        """The second gas's response. Gases that move a sensor opposite ways multiply, not add."""
        vectors = self._vectors
        share = self._air["before"][0] / max(self._gases["size"][0], rows.TINY)
        first, added = share * vectors[rows.FIRST], vectors[rows.SECOND]
        distance = _distance(first + added) - _distance(first)
        return np.where(first * added < 0, np.sign(distance) * np.expm1(np.abs(distance)), added)

    def _gas(self, which: int) -> Gas:
        gas, vectors, clock = self._gases[which], self._vectors, self._air["clock"][0]
        response = self._second_alone() if which else vectors[rows.FIRST]
        size = max(gas["size"], rows.TINY)
        baseline = vectors[rows.SCALE] * np.sinh(vectors[rows.HELD])

        def reading(share: float) -> Floats:
            distance = _distance(response * max(share, 0.0))
            return np.asarray(vectors[rows.SCALE] * np.sinh(vectors[rows.HELD] + distance))

        return Gas(
            serial=int(gas["serial"]),
            onset_time=float(np.nan_to_num(self._air["time"][0]) - clock + gas["start"]),
            age_seconds=float(clock - gas["start"]),
            duration_seconds=float((gas["last_seen"] if gas["gone"] else clock) - gas["start"]),
            baseline=baseline,
            level=reading(1.0),
            peak=reading(gas["peak"] / size),
            now=reading(gas["amount"] / size),
            measured=bool(gas["measured"] >= _MIN_MEASURED_SECONDS),
            gone=bool(gas["gone"]),
            failed=np.flatnonzero(vectors[rows.MUTED]).tolist(),
        )


def _distance(response: Floats) -> Floats:
    """Fold changes, as distances on the logarithmic scale."""
    return np.asarray(np.sign(response) * np.log1p(np.abs(response)))


def _records(count: int, fields: tuple[str, ...]) -> NDArray[Any]:
    return np.zeros(count, [(name, "f8") for name in fields])
