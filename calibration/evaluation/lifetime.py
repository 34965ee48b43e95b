"""The lifetime protocol: stream labelled batches past a learner as one run, test then train.

`stream` fixes everything that is left to chance (the order, and what the operator would answer to
each exposure), so that any two subjects meet the same run. `run` scores each guess before its
label can be given, and gives a label only on request. A subject is never told of a batch boundary,
a dead sensor or its own accuracy.
"""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from calibration.errors import InputError
from calibration.evaluation.record import Record
from calibration.gas_names import same_gas
from calibration.signals.feature_sets import TRANSIENTS, Feature, missing_mask
from calibration.sources.rows import Rows

SHUFFLES = range(20)
DAY = 86_400.0
RARE_SHARE = 0.03


class Answer(Protocol):
    """The part of a subject's result that is scored."""

    @property
    def exposure_id(self) -> int: ...
    @property
    def best_guess(self) -> str | None: ...
    @property
    def gas(self) -> str | None: ...
    @property
    def confidence(self) -> float: ...
    @property
    def wants_label(self) -> bool: ...


class Subject(Protocol):
    """What is put to the test: a Recognizer, the daemon's pipeline or a peer."""

    def observe(self, x: NDArray[np.float64], time: float | None, /) -> Answer: ...
    def teach(self, exposure_id: int, gas: str, ppm: float | None, /) -> object: ...


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How a run departs from file order with a prompt, faultless operator."""

    shuffle: int | None = None  # seed of the order inside each batch, and of every other chance
    late: int = 0  # exposures that pass between a request and its answer
    ignored: float = 0.0  # share of requests never answered
    wrong: float = 0.0  # share of answers that name another gas
    dead_sensors: int = 0  # so many sensors, picked at random, read zero from half-way on
    days: int | None = None  # thin the stream evenly to one exposure a day, and give the times
    rare_gas: str | None = None  # keep only RARE_SHARE of this gas's rows in the stream

    def __post_init__(self) -> None:
        for name in ("ignored", "wrong"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is a share: give a number from 0 to 1")


@dataclass(frozen=True)
class Stream:
    """One run's exposures in order. Arrays are (n,)."""

    rows: Rows
    batch: NDArray[np.intp]
    times: NDArray[np.float64] | None
    answers: NDArray[np.str_]  # what the operator says if asked; "" for no answer
    late: int


def stream(batches: Sequence[Rows], conditions: Conditions) -> Stream:
    """Lay `batches` end to end under `conditions`."""
    rng = np.random.default_rng(conditions.shuffle or 0)
    batch = np.repeat(np.arange(len(batches)), [len(rows) for rows in batches])
    joined = Rows.join(batches)
    order = np.arange(len(batch))
    if conditions.shuffle is not None:
        order = np.concatenate([rng.permutation(order[batch == i]) for i in range(len(batches))])
    if conditions.rare_gas is not None:
        rare = np.flatnonzero([same_gas(gas, conditions.rare_gas) for gas in joined.gases[order]])
        if not len(rare):
            known = ", ".join(np.unique(joined.gases))
            raise InputError(f"cannot thin {conditions.rare_gas!r}: the stream holds only {known}")
        order = np.delete(order, rng.permutation(rare)[math.ceil(RARE_SHARE * len(rare)) :])
    times = None
    if conditions.days is not None:
        days = min(conditions.days, len(order))
        order, times = order[np.arange(days) * len(order) // days], np.arange(0.0, days * DAY, DAY)

    rows = joined.take(order)
    answers = _answers(rows.gases, conditions, rng)
    if (dead := dead_features(rows.features.shape[1], conditions.dead_sensors, rng)) is not None:
        rows.features[len(rows) // 2 :, dead] = 0.0
    return Stream(rows, batch[order], times, answers, conditions.late)


def _answers(
    truth: NDArray[np.str_], conditions: Conditions, rng: np.random.Generator
) -> NDArray[np.str_]:
    names, index = np.unique(truth, return_inverse=True)
    slip = rng.integers(1, max(len(names), 2), len(truth))
    slip *= rng.random(len(truth)) < conditions.wrong
    said = names[(index + slip) % len(names)]
    return np.where(rng.random(len(truth)) < conditions.ignored, "", said)


def dead_features(
    width: int, count: int, rng: np.random.Generator, layout: Sequence[Feature] = ()
) -> NDArray[np.bool_] | None:
    """The features of `count` random sensors. With no `layout`, each sensor has the eight."""
    if not count:
        return None
    layout = layout or TRANSIENTS.layout([""] * (width // len(TRANSIENTS.layout([""]))))
    sensors = len({feature.sensor for feature in layout})
    if len(layout) != width or count > sensors:
        raise InputError(
            f"cannot kill {count} sensors: the rows have {width} features, "
            f"which are not those of {count} sensors or more"
        )
    return missing_mask(layout, rng.choice(sensors, count, replace=False).tolist(), decayed=True)


def run(subject: Subject, stream: Stream, progress: Callable[[int], None] | None = None) -> Record:
    """Stream the exposures past `subject`. `progress` is called with 1 after each."""
    rows = stream.rows
    times = [None] * len(rows) if stream.times is None else stream.times.tolist()
    guess, confidence = np.empty(len(rows), object), np.empty(len(rows))
    identified, asked, taught = np.zeros((3, len(rows)), bool)
    waiting: deque[tuple[int, int]] = deque()  # (position in the stream, exposure id)
    for position, (x, time) in enumerate(zip(rows.features, times, strict=True)):
        result = subject.observe(x, time)
        guess[position] = sys.intern(str(result.best_guess or ""))  # one copy of each name
        identified[position], asked[position] = result.gas is not None, result.wants_label
        confidence[position] = result.confidence
        if result.wants_label and stream.answers[position]:
            waiting.append((position, result.exposure_id))
        if waiting and waiting[0][0] + stream.late <= position:
            asked_at, exposure_id = waiting.popleft()
            taught[asked_at] = _answer(subject, stream, asked_at, exposure_id)
        if progress:
            progress(1)
    return Record(rows.gases, stream.batch, guess, identified, confidence, asked, taught)


def _answer(subject: Subject, stream: Stream, position: int, exposure_id: int) -> bool:
    """Give the operator's answer. Only a late one may be refused: its exposure may be long gone."""
    ppm = float(stream.rows.ppm[position])
    try:
        subject.teach(exposure_id, str(stream.answers[position]), ppm if ppm > 0 else None)
    except ValueError:
        if not stream.late:
            raise
        return False
    return True


# The conditions that the documented figures are measured under. Each is run on every shuffle,
# but for file order, which has none, and the rare gas, which takes each gas in turn.
TRIALS = {
    "shuffled": Conditions(),
    "file order": Conditions(),
    "late": Conditions(late=100),
    "wrong": Conditions(wrong=0.1),
    "ignored": Conditions(ignored=0.5),
    "dead sensors": Conditions(dead_sensors=2),
    "daily": Conditions(days=1095),
    "rare gas": Conditions(),
}


def measure(
    new_subject: Callable[[], Subject],
    batches: Sequence[Rows],
    trial: str = "shuffled",
    shuffles: Iterable[int] = SHUFFLES,
) -> tuple[float, float]:
    """Mean (share correct, labels) in one of TRIALS; for "rare gas", the share is its recall."""
    runs = [replace(TRIALS[trial], shuffle=seed) for seed in shuffles]
    if trial == "file order":
        runs = [TRIALS[trial]]
    elif trial == "rare gas":
        gases = np.unique(Rows.join(batches).gases).tolist()
        runs = [replace(conditions, rare_gas=gas) for conditions in runs for gas in gases]
    scores = []
    for conditions in runs:
        record = run(new_subject(), stream(batches, conditions))
        rare = conditions.rare_gas
        scores.append((record.recall[rare] if rare else record.accuracy, record.labels))
    share, labels = np.mean(scores, axis=0)
    return float(share), float(labels)
