"""The stored records, which are the store's format.

They hold facts: what was measured, what was published, and who labelled what. The learner's own
state is only a `Cache`, so a later learner can open the same store.

A field with a default, a ledger section or a table may be added freely. Any other change needs a
new `FORMAT` and a migration.
"""

from datetime import datetime
from typing import Any, Self

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from edge.protocol.messages import Air, Classification, LabelEvent, LabelRequest

FORMAT = 2


class Array(Struct, array_like=True):
    """A NumPy array as plain bytes."""

    dtype: str
    shape: tuple[int, ...]
    data: memoryview

    @classmethod
    def of(cls, array: NDArray[np.generic]) -> Self:
        return cls(array.dtype.str, array.shape, array.ravel().view(np.uint8).data)

    def to_numpy(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape).copy()


class Conditions(Struct, omit_defaults=True):
    """The circumstances of one exposure."""

    quantities: dict[str, float] = {}  # temperature, humidity, sample_seconds, purge_seconds
    saturated: list[int] = []  # channels
    polarity: tuple[int, ...] = ()  # for each channel: +1 if it rose, -1 if it fell
    zero: list[int] = []  # channels that read zero throughout a whole sample


class ConditionSummary(Struct):
    """The conditions of many exposures."""

    count: int = 0
    ranges: dict[str, tuple[float, float]] = {}  # of each quantity
    saturations: dict[int, int] = {}  # channel -> exposures in which it was saturated
    polarity_votes: dict[int, int] = {}  # channel -> times that it rose, less times that it fell
    zeros: dict[int, int] = {}  # channel -> whole samples in which it read zero


class RigRecord(Struct):
    """The array that a model is for, and how its exposures become features."""

    channels: tuple[str, ...]
    units: str = ""
    rate_hz: float | None = None
    columns: tuple[str, ...] = ()  # the features' names, if it was calibrated on a table
    feature_set: str = "transients"
    whole_seconds: float | None = None  # their usual length, if whole recordings were its examples


class Measurement(Struct, omit_defaults=True):
    """An exposure as a learner needs it."""

    features: Array  # with the estimate made at the time in place of any that were missing
    missing: list[int] = []  # indices into `features`
    time: datetime | None = None
    conditions: Conditions = field(default_factory=Conditions)
    age: float | None = None  # the device's, in seconds
    guess: str | None = None  # the model's best guess
    announced: bool = False  # no label was to be requested: a standard, or a known pattern


class CalibrationRow(Struct):
    measurement: Measurement
    gas: str
    ppm: float | None = None


class LabelRecord(Struct):
    """A label in force."""

    event: LabelEvent  # that set it, with the gas under its present name
    measurement: Measurement | None  # None once it has made room for newer examples
    first_revision: int = 0  # of the model when it was first labelled, which orders the examples
    next_exposure_id: int = 0  # the learner had then been given none from this id on
    request: LabelRequest | None = None  # that it answered, less the trace


class RolloutRecord(Struct):
    """Where a rolled-out model came from, and how to go back from it."""

    digest: str
    was_verified: bool  # the model before it
    checkpoint: str | None = None  # of that model, unless it knew no gas


class ModelInfo(Struct):
    """What a model is, apart from its examples."""

    rig: RigRecord
    n_features: int
    options: dict[str, Any]
    calibration_rows: int = 0
    label_rows: int = 0
    older_labels: dict[str, int] = {}  # by gas: labels too old to have a record
    # Format 1 kept only a summary of the calibration set's conditions.
    earlier_conditions: ConditionSummary = field(default_factory=ConditionSummary)
    rollout: RolloutRecord | None = None


class SharedRows(Struct, array_like=True):
    """Where to find the rows that were left out of one array of a cache."""

    keys: Array  # one for each row of the whole array
    checksum: int  # of the whole array


class Cache(Struct):
    """`Recognizer.state()`, and the point in the facts at which it was taken."""

    state: dict[str, Array]
    next_exposure_id: int  # the learner had been given none from this id on
    revision: int
    shared: dict[str, SharedRows] = {}  # by the name in `state`


class ModelCopy(Struct):
    """A whole model, as a checkpoint keeps it."""

    info: ModelInfo
    calibration: list[CalibrationRow]
    labels: dict[int, LabelRecord] = {}
    requests: list[tuple[LabelRequest, Measurement]] = []
    cache: Cache | None = None


class Past(Struct):
    """A row of the history."""

    classification: Classification


class Day(Struct, omit_defaults=True):
    """A daily summary. The lists are sums for each of `channels`, so that days can be added."""

    counts: dict[str, int] = {}  # under the names of `Period`
    estimated_accuracy: float | None = None
    drift: float | None = None
    channels: tuple[str, ...] = ()
    readings: int = 0  # of clean air, summed in `baseline`
    baseline: list[float] = []
    measured: int = 0  # identified exposures, summed in the next two
    response: list[float] = []  # as a share of the baseline
    expected: list[float] = []  # the same gas's response at calibration


class Outgoing(Struct, array_like=True):
    leaf: str
    payload: bytes


class Progress(Struct):
    """Written by `Store`."""

    commits: int = 0
    next_exposure_id: int = 1
    exposures: int = 0
    outbox_dropped: int = 0
    tables: list[str] = []  # that the file has, so that a lost table is told from a new one


class ModelSection(Struct):
    """Written by `DurableModel`, and its label counts by `Labels`."""

    info: ModelInfo | None = None  # None until it is calibrated or has seen an exposure
    revision: int = 0  # rises whenever a person changes the model

    @property
    def labels(self) -> int:
        return self.info.label_rows + sum(self.info.older_labels.values()) if self.info else 0


class Modes(Struct):
    """Written by `Handlers`."""

    paused: bool = False
    frozen: bool = False


class Announcement(Struct):
    sample_id: str
    gas: str | None
    ppm: float | None
    by: str | None
    unix_time: float  # when it was made, by both clocks
    monotonic_time: float


class StandardsSection(Struct):
    """Written by `Standards`."""

    announced: Announcement | None = None
    passed: list[bool] = []  # whether each recent standard was identified
    # For the newest of those: its exposure id, and the gas that subscribers were told.
    told: list[tuple[int, str | None]] = []
    to_pass: int = 0  # results are unverified until this is 0


class AgeSection(Struct):
    """Written by `Age`."""

    seconds: float = 0.0  # that the device has lived
    unix_time: float | None = None  # at that age, if the clock was synchronised


class BoardSection(Struct):
    """The header that a text board last sent, and on which port. Written by `BoardMemory`."""

    port: str = ""
    separator: str = ""
    names: tuple[str, ...] = ()


class TrendsSection(Struct):
    """Written by `Trends`. Days are ordinals of UTC dates."""

    day: int = 0
    counts: dict[str, int] = {}  # of that day
    checked: int = 0  # the day of the newest standard or labelled exposure
    serviced: int = 0


class OngoingRecord(Struct):
    """An exposure that is still running."""

    since: datetime
    exposure_id: int | None = None  # once it has been reserved
    risen: bool = False  # its rise is over
    observed: bool = False  # the Recognizer has been given it, and cannot be again


class HeldSniff(Struct):
    """A finished exposure whose result waits, in case it was the first gust of an episode."""

    exposure: bytes  # as MessagePack
    unix_time: float  # when its `age_seconds` was true


class AirSection(Struct):
    """Written by `Ongoing`."""

    ongoing: dict[int, OngoingRecord] = {}  # by the segmenter's serial
    held: dict[int, HeldSniff] = {}  # likewise


class AirMemory(Struct):
    """`Segmenter.memory()`: the model of clean air, and any running episode."""

    channels: tuple[str, ...]
    arrays: dict[str, Array]
    unix_time: float  # of the last samples
    air: Air  # as it was last published


class Ledger(Struct):
    """The small state that every transaction rewrites. Each section has one writer."""

    progress: Progress = field(default_factory=Progress)
    model: ModelSection = field(default_factory=ModelSection)
    checkpoints: dict[str, int] = {}  # name -> key, oldest first. Written by `Checkpoints`.
    modes: Modes = field(default_factory=Modes)
    standards: StandardsSection = field(default_factory=StandardsSection)
    age: AgeSection = field(default_factory=AgeSection)
    air: AirSection = field(default_factory=AirSection)
    board: BoardSection = field(default_factory=BoardSection)
    trends: TrendsSection = field(default_factory=TrendsSection)
