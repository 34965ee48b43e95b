"""Migrating a store of format 1, which version 0.1.0 wrote.

Format 1 held a snapshot of the Recognizer and a journal of the method calls made since. Here both
are read as facts, and no learner is run: the snapshot's arrays give the examples and the recent
exposures, and each call is applied to those.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from calibration.gas_names import checked_name, same_gas
from edge import clock
from edge.protocol.messages import Classification, LabelEvent, LabelRequest
from edge.store import records
from edge.store.database import DamageError, Database, as_damage
from edge.store.records import Array, Cache, CalibrationRow, Conditions, LabelRecord, Measurement
from edge.store.store import ONLY, Store
from edge.store.table import Table

Snapshot = dict[str, Array]
NO_ID = -1  # of a calibration row, and of an empty place in the pool
DROPPED_AT_ONCE = 100  # labels, when a model had `max_labels` of them


class Rig(Struct):
    channels: tuple[str, ...]
    units: str = ""
    rate_hz: float | None = None
    taught: int = 0
    ranges: dict[str, tuple[float, float]] = {}
    saturations: dict[int, int] = {}
    polarity_votes: dict[int, int] = {}
    columns: tuple[str, ...] = ()


class Call(Struct, array_like=True):
    method: str
    values: dict[str, Any]
    arrays: dict[str, Array]


class Checkpoint(Struct):
    snapshot: Snapshot
    rig: Rig


class Past(Struct):
    classification: Classification
    conditions: Conditions


class Ledger(Struct):
    """An announcement is left out: nothing says whether it has lapsed."""

    commits: int
    next_exposure_id: int
    exposures: int
    edits: int
    calls: int
    outbox_dropped: int
    rig: Rig | None
    checkpoints: dict[str, int]
    paused: bool
    frozen: bool
    standards_to_pass: int
    standards: list[bool]
    age: float
    aged_at: float | None


@dataclass
class _Past:
    """What the old store knows of each exposure beside its features."""

    results: dict[int, Past]
    events: dict[int, LabelEvent]  # the last thing said of it

    def measurement(self, number: int, features: Any, **known: Any) -> Measurement:
        if past := self.results.get(number):
            known |= {"time": past.classification.time, "conditions": past.conditions}
        return Measurement(Array.of(features), **known)

    def event(self, number: int, gas: str, ppm: float | None) -> LabelEvent:
        """Who labelled it and when, if the last thing said of it was a label."""
        said = self.events.get(number)
        if said is None or said.gas is None:
            said = LabelEvent(
                exposure_id=number,
                time=said.time if said else clock.now(),
                action="learned",
                gas=gas,
                by="anonymous",
                model_revision=0,
            )
        return replace(said, gas=gas, ppm=ppm)

    def request(self, number: int) -> LabelRequest | None:
        """The request as it was made, but for its reason and trace, which were not kept."""
        past = self.results.get(number)
        if past is None or not (result := past.classification).label_requested:
            return None
        return LabelRequest(
            exposure_id=number,
            time=result.time,
            best_guess=result.best_guess,
            confidence=result.confidence,
            scores=result.scores,
            reason={"untrained": "untrained", "unknown": "unknown"}.get(
                result.outcome, "uncertain"
            ),
            sample_id=result.sample_id,
        )


class _Model:
    """The facts in a snapshot. Its public methods are the calls that a journal can hold."""

    def __init__(self, snapshot: Snapshot, rig: Rig, past: _Past) -> None:
        state = {name: array.to_numpy() for name, array in snapshot.items()}
        names = dict(zip(state["gases.ids"].tolist(), state["gases.names"].tolist(), strict=True))
        self._rig, self._past, self._examples = rig, past, state["journal.features"]
        self._options = msgspec.json.decode(str(state["options"]))
        self._next_id = int(state["counts"][0]) + 1
        self._calibration: list[CalibrationRow] = []
        self._labels: dict[int, LabelRecord] = {}
        self._revision = 0
        self.recent: dict[int, Measurement] = {}
        columns = (state[f"journal.{name}"].tolist() for name in ("exposure_ids", "gases", "ppm"))
        for features, number, gas, level in zip(self._examples, *columns, strict=True):
            measurement, ppm = past.measurement(number, features), level if level > 0 else None
            if number == NO_ID:
                self._calibration.append(CalibrationRow(measurement, names[gas], ppm))
            else:
                self._add_label(number, measurement, names[gas], ppm)
        for ring in ("pool.recent", "pool.requests"):
            columns = (state[f"{ring}.{name}"].tolist() for name in ("ids", "guesses"))
            for features, number, guess in zip(state[f"{ring}.features"], *columns, strict=True):
                if number != NO_ID:
                    self.recent[number] = past.measurement(number, features, guess=names.get(guess))
        self.requested = [n for n in state["pool.requests.ids"].tolist() if n != NO_ID]
        self._cache = Cache(snapshot, self._next_id, self._revision)

    def observe(self, exposure_id: int, x: Any, time: Any, missing: Any, ask: bool) -> None:
        gaps = [] if missing is None else np.flatnonzero(missing).tolist()
        x[gaps] = np.median(self._examples[:, gaps], axis=0) if len(self._examples) else 0.0
        past = self._past.results.get(exposure_id)
        guess = past.classification.best_guess if past else None
        self.recent[exposure_id] = self._past.measurement(
            exposure_id, x, missing=gaps, age=time, guess=guess, announced=not ask
        )
        self._next_id = exposure_id + 1

    def teach(self, exposure_id: int, gas: str, ppm: float | None) -> None:
        gas = next((name for name in self._gases() if same_gas(name, gas)), checked_name(gas))
        if label := self._labels.get(exposure_id):
            ppm = ppm or (label.event.ppm if gas == label.event.gas else None)
            label.event = self._past.event(exposure_id, gas, ppm)
        else:
            self._add_label(exposure_id, self.recent[exposure_id], gas, ppm)

    def withdraw(self, exposure_id: int) -> None:
        if measurement := self._labels.pop(exposure_id).measurement:
            self.recent[exposure_id] = measurement

    def rename(self, old: str, new: str) -> None:
        named: list[CalibrationRow | LabelEvent] = [label.event for label in self._labels.values()]
        for each in [*named, *self._calibration]:
            if same_gas(each.gas, old):
                each.gas = checked_name(new)
        for measurement in self.recent.values():
            if same_gas(measurement.guess, old):
                measurement.guess = checked_name(new)
        cached = self._cache.state["gases.names"].to_numpy().tolist()
        renamed = [checked_name(new) if same_gas(name, old) else name for name in cached]
        self._cache.state["gases.names"] = Array.of(np.array(renamed, str))

    def forget(self, gas: str) -> None:
        self._calibration = [row for row in self._calibration if not same_gas(row.gas, gas)]
        for number in [n for n, label in self._labels.items() if same_gas(label.event.gas, gas)]:
            del self._labels[number]
            self.recent.pop(number, None)

    def skip(self, exposure_id: int) -> None:
        """The table of open requests has this already."""

    def refill_budget(self) -> None:
        """The budget is part of the cache."""

    def copy(self, requests: dict[int, LabelRequest]) -> records.ModelCopy:
        rig, bound = self._rig, self._options["max_labels"]
        for label in list(self._labels.values())[:-bound]:
            label.measurement = None
        # A model that has had its fill of labels has dropped the oldest, which are still in force.
        dropped = self._dropped_labels() if len(self._labels) > bound - DROPPED_AT_ONCE else {}
        labels = dropped | self._labels
        feature_set = "transients" if rig.channels else "table"
        info = records.ModelInfo(
            records.RigRecord(rig.channels, rig.units, rig.rate_hz, rig.columns, feature_set),
            self._examples.shape[1],
            self._options,
            len(self._calibration),
            len(labels),
            earlier_conditions=self._calibration_conditions(),
        )
        waiting = [(request, self.recent[number]) for number, request in requests.items()]
        return records.ModelCopy(info, self._calibration, labels, waiting, self._cache)

    def _gases(self) -> set[str]:
        labelled = {str(label.event.gas) for label in self._labels.values()}
        return labelled | {row.gas for row in self._calibration}

    def _add_label(self, number: int, measured: Measurement, gas: str, ppm: float | None) -> None:
        self._revision += 1
        event, request = self._past.event(number, gas, ppm), self._past.request(number)
        self._labels[number] = LabelRecord(event, measured, self._revision, self._next_id, request)

    def _dropped_labels(self) -> dict[int, LabelRecord]:
        """Those older than every label that is kept of their gas, under its present name."""
        oldest: dict[str | None, float] = {}
        present: dict[str | None, str | None] = {}
        for number, label in self._labels.items():
            said, gas = self._past.events.get(number, label.event), label.event.gas
            oldest[gas] = min(oldest.get(gas, math.inf), said.model_revision)
            present[said.gas] = gas
        return {
            number: LabelRecord(replace(said, gas=present[said.gas]), None)
            for number, said in self._past.events.items()
            if said.gas and said.gas in present and number not in self._labels
            if said.model_revision < oldest[present[said.gas]]
        }

    def _calibration_conditions(self) -> records.ConditionSummary:
        """The rig's summary less the labels' share, as far as that can be taken out."""
        if not self._calibration:
            return records.ConditionSummary()
        rig = self._rig
        taught = [each.measurement.conditions for each in self._labels.values() if each.measurement]
        saturations = Counter(rig.saturations) - Counter(c for t in taught for c in t.saturated)
        count = max(rig.taught - len(taught), 0)
        return records.ConditionSummary(count, rig.ranges, dict(saturations), rig.polarity_votes)


def migrate(old: Database) -> Store:
    """A store in memory with all that is whole in `old`. Its `verify` reports any damage."""
    store = Store.in_memory()

    def salvaged(name: str, kind: type[Any]) -> dict[int, Any]:
        table = Table(old, name, kind)
        try:
            with as_damage():
                table.verify()
        except DamageError as damage:
            store.damage = str(damage)
        return dict(table.salvaged())

    past = _Past(salvaged("history", Past), salvaged("labels", LabelEvent))
    for number, row in past.results.items():
        store.history.put(number, records.Past(row.classification))
    for number, event in past.events.items():
        store.audit.put(number, [event])
    for key, message in salvaged("outbox", records.Outgoing).items():
        store.outbox.table.put(key, message)
    for key, kept in salvaged("checkpoints", Checkpoint).items():
        model = _Model(kept.snapshot, kept.rig, past)
        requests = {n: request for n in model.requested if (request := past.request(n))}
        store.checkpoints.put(key, model.copy(requests))
    try:
        with as_damage():
            _migrate_model(old, store, past)
        store.ledgers.put(ONLY, store.ledger)
    except DamageError as damage:
        store.damage = str(damage)
        store.ledgers.delete()
    store.database.commit()
    return store


def _migrate_model(old: Database, store: Store, past: _Past) -> None:
    ledger = Table(old, "ledger", Ledger).get(ONLY)
    snapshot = Table(old, "snapshot", Snapshot).get(ONLY)
    calls = [call for _, call in Table(old, "journal", Call).after()]
    if ledger is None or len(calls) != ledger.calls or (snapshot is None) != (ledger.rig is None):
        raise DamageError("part of its model is missing")
    counts = ledger.commits, ledger.next_exposure_id, ledger.exposures, ledger.outbox_dropped
    store.ledger = records.Ledger(
        records.Progress(*counts, store.ledger.progress.tables),
        records.ModelSection(None, ledger.edits),
        ledger.checkpoints,
        records.Modes(ledger.paused, ledger.frozen),
        records.StandardsSection(passed=ledger.standards, to_pass=ledger.standards_to_pass),
        records.AgeSection(ledger.age, ledger.aged_at),
    )
    if snapshot is None or ledger.rig is None:
        return
    model = _Model(snapshot, ledger.rig, past)
    for call in calls:
        arrays = {name: array.to_numpy() for name, array in call.arrays.items()}
        getattr(model, call.method)(**call.values, **arrays)
    requests = dict(Table(old, "requests", LabelRequest).after())
    copy = model.copy(requests)
    newest = max((label.first_revision for label in copy.labels.values()), default=0)
    store.ledger.model = records.ModelSection(copy.info, max(ledger.edits, newest))
    store.calibration.fill(enumerate(copy.calibration))
    store.labels.fill(copy.labels.items())
    store.requests.fill(requests.items())
    store.recent.fill(model.recent.items())
    store.cache.fill([(ONLY, copy.cache)] if copy.cache else [])
