"""The device's daily summaries. Only this module writes them.

Today's counts are in the ledger, so they reach the disk with commits that happen anyway. The rest
of today is held in memory, and written every six hours, at midnight UTC and at a stop.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

import numpy as np

from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import Floats
from edge import clock
from edge.device import periods
from edge.device.examples import calibration_of, ratio_columns
from edge.device.pipeline import Pipeline
from edge.protocol import commands
from edge.protocol.messages import Classification, Recent
from edge.protocol.summaries import TrendsResponse
from edge.store.records import Day

DAYS_KEPT = 1830
MAX_PERIODS = 92  # in a response
# `Recent` goes back as many days as it takes to have this many of each, within RECENT_DAYS.
RECENT_EXPOSURES, RECENT_STANDARDS, RECENT_DAYS = 50, 10, 30
SAVE_SECONDS = 6 * 3600
FIRST_DAY = date(2024, 1, 1).toordinal()  # a clock that says less has not been set


class Trends:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._model, self._table = pipeline, pipeline.model, pipeline.store.days
        self._stored = pipeline.store.ledger.trends
        self._today = self._table.get(self._stored.day) or Day()
        self._today.counts = self._stored.counts
        self._saved_at = time.monotonic()
        self._past: tuple[list[Day], dict[str, float]] | None = None  # see `_recent_past`
        self._revision = -1  # of the model that the next two are for
        self._columns: list[int] = []
        self._expected: dict[str, Floats] = {}

    def tick(self) -> None:
        """Call often, between transactions."""
        if self._turn_day() or time.monotonic() > self._saved_at + SAVE_SECONDS:
            self.save()
            self._model.commit()

    def save(self) -> None:
        """Write today with the next commit."""
        self._saved_at = time.monotonic()
        if self._stored.day:
            self._table.put(self._stored.day, self._snapshot())

    def add_result(self, result: Classification, exposure: Exposure) -> None:
        self.tick()
        score = self._score_of(result.exposure_id)
        self._count(
            exposures=1,
            unknowns=result.outcome == "unknown",
            faults=result.outcome == "fault",
            requests=result.label_requested,
            standards=score is not None,
            standards_right=bool(score),
        )
        if score is not None:
            self._stored.checked = self._stored.day
        self.add_clean_air(exposure.baseline)
        if result.gas and self._model.rig:
            self._add_response(result.gas, self._model.rig.features(exposure))

    def add_clean_air(self, reading: Floats) -> None:
        today = self._sensors_today()
        if len(reading) == len(today.channels) > 0 and np.isfinite(reading).all():
            today.baseline = _added(today.baseline, reading)
            today.readings += 1

    @contextmanager
    def counting(self, command: commands.Command) -> Iterator[None]:
        """Count what a command does inside this, unless it is refused."""
        model, number = self._model, getattr(command, "exposure_id", -1)
        asked, score, labels = number in model.requests, self._score_of(number), self._labels()
        yield
        self._turn_day()
        if isinstance(command, commands.Label | commands.Withdraw):
            added = self._labels() - labels
            answered = added if asked or number in model.requests else 0
            self._count(labels=added, answers=answered)
            self._rescore(number, score, self._score_of(number))
            if added > 0:
                self._stored.checked = max(self._stored.checked, self._day_of(number))
        elif isinstance(command, commands.Service):
            self._count(services=1)
            self._stored.serviced, self._past = self._stored.day, None

    def recent(self) -> Recent:
        past, weak = self._recent_past()
        days, stored = [self._today, *past], self._stored
        counts = periods.counts_until(days, "exposures", RECENT_EXPOSURES)
        scored = periods.counts_until(days, "standards", RECENT_STANDARDS)
        return Recent(
            exposures=counts["exposures"],
            unknowns=counts["unknowns"],
            faults=counts["faults"],
            standards=scored["standards"],
            standards_right=scored["standards_right"],
            days_unchecked=max(0, stored.day - stored.checked),
            weak_sensors=weak,
        )

    def respond(self, command: commands.Trends) -> TrendsResponse:
        self.tick()
        today, channels = self._stored.day, self._pipeline.channels
        end = command.before.toordinal() if command.before else today + 1
        kept = [n for n in (*self._table.ids(), today) if n and end - command.days <= n < end]
        size = math.ceil((end - min(kept)) / MAX_PERIODS) if kept else 1
        groups = defaultdict(list)
        for number in sorted(set(kept)):
            groups[end - size * math.ceil((end - number) / size)].append(number)
        return TrendsResponse(
            status="ok",
            channels=list(channels),
            period_days=size,
            periods=[
                periods.period_of(start, [self._day(number) for number in numbers], channels)
                for start, numbers in groups.items()
            ],
        )

    def _day(self, number: int) -> Day:
        return self._snapshot() if number == self._stored.day else self._table.get(number) or Day()

    def _snapshot(self) -> Day:
        """Today, with the learner's figures as they are now."""
        if (recognizer := self._model.recognizer) and self._today.counts.get("exposures"):
            self._today.drift = recognizer.drift
            self._today.estimated_accuracy = recognizer.estimated_accuracy
        return self._today

    def _turn_day(self) -> bool:
        """Go on to the clock's day, if that is another. A day met twice is added to."""
        stored, number = self._stored, clock.now().toordinal()
        if number == stored.day or number < FIRST_DAY:
            return False
        if stored.day:
            self.save()
            self._today = self._table.get(number) or Day()
        self._table.trim(DAYS_KEPT)
        stored.day, stored.counts, self._past = number, self._today.counts, None
        stored.checked = min(stored.checked or number, number)
        return True

    def _count(self, **changes: int) -> None:
        _add_counts(self._today, changes)

    def _labels(self) -> int:
        return self._pipeline.store.ledger.model.labels

    def _day_of(self, exposure_id: int) -> int:
        """When it was measured: today if it is still running, and 0 if the history has lost it."""
        history, today = self._model.store.history, self._stored.day
        if past := history.get(exposure_id):
            return min(past.classification.time.toordinal(), today)
        return today if exposure_id > max(history.ids(), default=0) else 0

    def _score_of(self, exposure_id: int) -> bool | None:
        """Whether that exposure was named rightly, if it is among the scored standards."""
        scored = self._pipeline.store.ledger.standards
        newest_first = zip(reversed(scored.told), reversed(scored.passed), strict=False)
        return next((passed for (number, _), passed in newest_first if number == exposure_id), None)

    def _rescore(self, exposure_id: int, was: bool | None, now: bool | None) -> None:
        """A standard's label was corrected or withdrawn, so mend the day on which it was run."""
        if was is None or was == now or not (past := self._model.store.history.get(exposure_id)):
            return
        number = past.classification.time.toordinal()
        day, self._past = self._day(number), None
        _add_counts(day, {"standards": -(now is None), "standards_right": bool(now) - was})
        self._table.put(number, day)

    def _sensors_today(self) -> Day:
        """Today, with its sensor figures started again if the array is another."""
        today, channels = self._today, self._pipeline.channels
        if today.channels != channels:
            today.channels, today.readings, today.measured = channels, 0, 0
            today.baseline, today.response, today.expected = [], [], []
        return today

    def _add_response(self, gas: str, features: Floats) -> None:
        model, today = self._model, self._sensors_today()
        if self._revision != model.revision and model.rig:
            self._revision, self._columns = model.revision, ratio_columns(model.rig)
            self._expected = {
                name: np.abs(rows[:, self._columns] - 1).mean(axis=0)
                for name, rows in calibration_of(model.existing().examples()).items()
            }
        if gas in self._expected and len(self._columns) == len(today.channels) > 0:
            today.response = _added(today.response, np.abs(features[self._columns] - 1))
            today.expected = _added(today.expected, self._expected[gas])
            today.measured += 1

    def _recent_past(self) -> tuple[list[Day], dict[str, float]]:
        """The recent days before today, newest first, and the weak sensors. Read once a day."""
        if self._past is None:
            today, channels = self._stored.day, self._pipeline.channels
            ids = [number for number in self._table.ids() if self._stored.serviced < number < today]
            recent = self._days_of([number for number in ids[::-1] if number > today - RECENT_DAYS])
            first = periods.first_measured(self._days_of(ids), channels)
            last = periods.first_measured(self._days_of(ids[::-1]), channels)
            self._past = [Day(day.counts) for day in recent], periods.weak_sensors(first, last)
        return self._past

    def _days_of(self, numbers: list[int]) -> Iterator[Day]:
        return (day for number in numbers if (day := self._table.get(number)))


def _add_counts(day: Day, changes: dict[str, int]) -> None:
    for name, change in changes.items():
        if change:
            day.counts[name] = max(0, day.counts.get(name, 0) + change)


def _added(sums: list[float], values: Floats) -> list[float]:
    total: list[float] = (values + sums if sums else values).tolist()
    return total
