"""What a device publishes under `enose/<id>/`. The JSON Schemas are generated from these types."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

SCHEMA = 1
BACKGROUND = "background"  # a label for humidity steps and the like, never reported as a gas

Outcome = Literal["identified", "unknown", "no_response", "fault", "untrained"]
Link = Literal["connected", "disconnected", "silent", "noise", "wrong_array"]


class Classification(Struct, kw_only=True):
    """One exposure's result. Sent at least once and in order; drop repeats by `exposure_id`."""

    schema: int = SCHEMA
    exposure_id: int
    time: datetime
    clock_synchronised: bool
    outcome: Outcome
    gas: str | None = None
    best_guess: str | None = None
    confidence: float = 0.0
    scores: dict[str, float] = {}
    ppm: float | None = None
    flags: list[str] = []
    sensor_faults: dict[str, str] = {}
    temperature: float | None = None
    humidity: float | None = None
    sample_id: str | None = None
    known_gas: str | None = None
    label_requested: bool = False
    model_revision: int = 0
    started: datetime | None = None  # when the gas came
    duration_s: float | None = None  # how long it stayed
    intensity: float | None = None  # the largest response, as a share of that sensor's baseline


class Air(Struct, kw_only=True):
    """What is in the air now. Retained. With two gases, it describes the newer."""

    schema: int = SCHEMA
    state: Literal["clean", "gas"]
    exposure_id: int | None = None  # that its classification will have
    since: datetime | None = None
    gas: str | None = None
    confidence: float | None = None
    intensity: float | None = None


class Provisional(Struct, kw_only=True):
    """An early guess from the rise alone. The classification with the same id replaces it."""

    schema: int = SCHEMA
    provisional: Literal[True] = True
    exposure_id: int
    time: datetime
    best_guess: str
    confidence: float
    sample_id: str | None = None


class Trace(Struct):
    """A thinned response: `values[i][c]` is channel `c`, `seconds[i]` after the onset."""

    channels: list[str]
    seconds: list[float]
    phases: list[int]  # 0 baseline, 1 sample, 2 purge
    values: list[list[float]]


class LabelRequest(Struct, kw_only=True):
    """The device asks what an exposure was. Retained until answered, skipped or expired."""

    schema: int = SCHEMA
    exposure_id: int
    time: datetime
    best_guess: str | None
    confidence: float
    scores: dict[str, float]
    reason: str
    sample_id: str | None = None
    trace: Trace | None = None


class LabelEvent(Struct, kw_only=True):
    """A label was learned, changed or withdrawn. `gas` is null once it is withdrawn."""

    schema: int = SCHEMA
    exposure_id: int
    time: datetime
    action: Literal["learned", "changed", "withdrawn"]
    gas: str | None
    previous_gas: str | None = None
    ppm: float | None = None
    by: str
    sample_id: str | None = None
    model_revision: int
    cause: str = "label"  # the command that did it, or "standard" or "calibrate"


class Live(Struct, kw_only=True):
    """The newest reading, at most once a second, in the order of `Status.channels`."""

    time: datetime
    phase: str
    values: list[float]
    temperature: float | None = None
    humidity: float | None = None


class Recent(Struct, kw_only=True):
    """The counts of the latest days, and what the daily summaries show."""

    exposures: int = 0
    unknowns: int = 0
    faults: int = 0
    standards: int = 0
    standards_right: int = 0
    days_unchecked: int = 0  # since the newest standard or labelled exposure was measured
    weak_sensors: dict[str, float] = {}  # channel -> the share of its response that is left


class Status(Struct, kw_only=True):
    """The device's state. Retained, and sent again whenever it changes."""

    schema: int = SCHEMA
    version: str
    time: datetime
    clock_synchronised: bool
    exposures: int
    labels: int
    link: Link
    state: Literal["idle", "paused", "warming_up", "baseline", "sample", "purge"]
    trained: bool
    learning: bool
    verified: bool
    gases: list[str]
    model_revision: int
    label_budget: float
    open_requests: list[int]
    drift: float
    field_accuracy: float | None
    standards: int
    channels: list[str]
    units: str
    rate_hz: float | None
    sensor_health: dict[str, str]  # channel -> ok, dead, stuck, saturated or noisy
    lost_frames: int
    outbox: int
    outbox_dropped: int
    checkpoints: list[str]
    announced_sample_id: str | None
    latest: Classification | None
    problems: list[str]
    estimated_accuracy: float | None = None  # of recent best guesses, by the model's own record
    unanswered: int = 0  # label requests made since the last label
    air: Air | None = None
    rollout: str | None = None  # the digest of the rolled-out model that this one grew from
    recent: Recent | None = None


class HistoryEntry(Struct):
    """A past result, with its label in force, and every change to that label, oldest first."""

    classification: Classification
    label: LabelEvent | None
    audit: list[LabelEvent] = []


class Response(Struct, kw_only=True):
    """The answer to `request/<name>`, on `response/<name>`."""

    status: Literal["ok", "error"]
    error: str | None = None
    exposure_id: int | None = None
    transaction: str | int | None = None
    conflict: LabelEvent | None = None  # the label in force, if `expect` named another
    unsaved: bool = False  # the error is only that the change has yet to reach the disk
    retry: bool = False  # it was refused only for the rate limit


class HistoryResponse(Response, kw_only=True):
    """A page of history, newest first. Ask again with `before` set to `next_before`."""

    entries: list[HistoryEntry] = []
    next_before: int | None = None
