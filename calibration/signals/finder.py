"""Finds exposures in a signal that has no valve marks, and marks it as valves would have.

Samples are averaged into ticks of about a quarter of a second. Two sets of rules see each tick.

The rules for a sniff (`sniff_kernels.py`) compare each sensor with its last half minute. An onset
is two sensors past their thresholds, or one far past. The rise is over when the peaks stop growing,
and the purge begins when the response falls. The sniff ends when the steepest part of the decay is
past, or when a new rise begins on its tail. A step with a flat signal on both sides is not gas,
since sensors respond gradually: it is a loose wire, a reset or a join between recordings.

The rules for open air compare the array with a model of clean air that follows the weather. That
finds gas which builds too slowly for the first rules, and tells them which movements are only a
return to clean air.

    clean air --sharp onset--> sniff --lasts, or comes in gusts--> episode --gone--> clean air
    clean air --slow onset--> episode

The clean level is held through an episode, which may carry a second gas. A sniff is cancelled if it
turns out to be the weather, or a gas leaving. These rules are in the other `*_kernels.py`:

    finder      the loop                      clean_air   the model of clean air
    onset       a tick with no exposure       gust        gusts or sniffs
    exposure    a tick of an exposure         gas         how much there is of one gas, or of two
    transition  from one to the other         leaving     a gas that leaves, or one that comes

A decision takes a few ticks, so each mark belongs to the sample `delay` samples earlier.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.signals import finder_records as records
from calibration.signals import mixtures
from calibration.signals import pattern_kernels as rows
from calibration.signals.clean_air_kernels import DELAY_MINUTES, PRIOR, TERMS, WEATHER_ROWS
from calibration.signals.exposure import BASELINE, SAMPLE
from calibration.signals.finder_kernels import find, skip
from calibration.signals.samples import Floats, Samples
from calibration.signals.settings import SignalSettings
from calibration.signals.signatures import Signatures

Memory = dict[str, NDArray[Any]]

_PAUSE_SECONDS = 30  # in an episode, after a restart: the sensors may be cold
_MIN_MEASURED_SECONDS = 20  # a pattern from less than this is still distorted by the rise
_INFERRED_SECONDS = 15  # of measurement that a pattern inferred from a mixture is worth
_TICK_HZ = 4  # averages noise away, and is still faster than a sensor responds
_CONFIRM_TICKS, _CONFIRM_SECONDS = 3, 1.25  # a change must last both, to rule out a glitch
_READY_TICKS, _READY_SECONDS = 5, 3  # the least clean air that gives a usable threshold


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
    on_top: bool  # of another gas, when it came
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
        self._sensors = records.zeros(channels, records.SENSOR)
        self._sensors["resolution"], self._sensors["taught"] = np.inf, np.nan
        self._state = state = records.zeros(1, records.STATE)
        state["tick_samples"], state["tick_seconds"] = samples, seconds
        state["confirm_ticks"] = confirm
        state["ready_ticks"] = max(_READY_TICKS, _READY_SECONDS / seconds)
        state["min_share"] = settings.threshold
        state["purge_seconds"], state["max_seconds"] = settings.purge_seconds, settings.max_seconds
        state["direction"], state["max_gap"] = settings.direction, settings.max_gap(rate_hz)
        self._air = air = records.zeros(1, records.AIR)
        air["time"] = air["first_temperature"] = air["first_humidity"] = np.nan
        air["habit"] = settings.direction or habit
        air["cut_at"] = air["ended_at"] = -np.inf
        self._gases = records.zeros(3, records.GAS)
        self._vectors = np.zeros((rows.ROWS, channels))
        self._weather = np.zeros((WEATHER_ROWS, TERMS))
        self._weather[:TERMS] = np.diag(PRIOR**2)
        self._coefficients = np.zeros((TERMS, channels))
        self._minutes = np.zeros((DELAY_MINUTES, channels + TERMS))
        self.expect(Signatures.none(channels))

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

    @property
    def holding(self) -> bool:
        """Whether the sniffs that ended last may yet turn out to be the gusts of a plume."""
        return bool(self._air["holding"][0])

    def release(self) -> None:
        """The held sniffs have been reported."""
        self._air["holding"] = 0

    def expect(self, signatures: Signatures) -> None:
        self._signatures, self._patterns = signatures, signatures.patterns()
        self._sensors["taught"] = signatures.baseline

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
            gas, size = self._gases[0], rows.size(self._vectors, rows.FIRST)
            for field in ("amount", "recent", "top", "peak", "size"):
                gas[field] *= size / max(self._gases["size"][1], rows.TINY)
            # Its pattern was inferred, and can now be measured.
            gas["weight"] = _INFERRED_SECONDS * size**2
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
        # The waiting minutes and the held sniffs are not kept.
        self._air["sniff_like"] = self._air["waiting"] = self._air["holding"] = 0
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
        """The response that the second gas would give without the first."""
        vectors = self._vectors
        share = self._air["before"][0] / max(self._gases["size"][0], rows.TINY)
        first, added = share * vectors[rows.FIRST], vectors[rows.SECOND]
        taught = self._signatures.patterns_by_gas
        return mixtures.second_alone(first, first + added, vectors[rows.WEIGHT], taught)

    def _gas(self, which: int) -> Gas:
        gas, vectors, clock = self._gases[which], self._vectors, self._air["clock"][0]
        response = self._second_alone() if which else vectors[rows.FIRST]
        size = max(gas["size"], rows.TINY)
        baseline = vectors[rows.SCALE] * np.sinh(vectors[rows.HELD])

        def reading(share: float) -> Floats:
            distance = mixtures.log_distance(response * max(share, 0.0))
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
            on_top=bool(gas["on_top"]),
            failed=np.flatnonzero(vectors[rows.MUTED]).tolist(),
        )
