"""A `Recognizer` and the stored facts that it is learned from, changed together.

Each method asks the Recognizer first, since that is the step that can refuse, and only then writes.
So a refused call has changed nothing. An exposure and a first label only add a fact, which keeps
the disk's work small. Any other change also saves the learner's cache, since `rebuilding` can bring
a cache up to date only with additions.
"""

import logging

import numpy as np
from msgspec import UNSET
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from calibration.gas_names import same_gas
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from calibration.learning.result import Result
from calibration.signals.feature_sets import Floats
from edge.device import rebuilding
from edge.device.checkpoints import Checkpoints
from edge.device.conditions import TaughtConditions
from edge.device.labels import Author, Labels
from edge.device.rig import Rig
from edge.device.shared_rows import without_facts
from edge.errors import RefusalError
from edge.protocol.commands import Label, Withdraw
from edge.protocol.messages import Classification, LabelRequest
from edge.store.records import Array, Conditions, Measurement, ModelCopy, ModelInfo
from edge.store.store import ONLY, Store

log = logging.getLogger(__name__)

CACHE_EVERY = 1000  # exposures and labels


class DurableModel:
    """Its attributes may be read freely. `options`, when given, win over the stored ones."""

    def __init__(self, store: Store, options: Options | None = None) -> None:
        self.store, self.checkpoints, self._labels = store, Checkpoints(store), Labels(store)
        self.requests = dict(store.requests.after())  # those that are open
        self.recognizer: Recognizer | None = None
        self.rig: Rig | None = None
        self.taught = TaughtConditions()
        self._options = options
        self._additions = 0  # since the cache was saved
        self._next_id = 0  # the Recognizer has been given none from this one on
        # Since the last commit: whether the cache is out of date, and whether examples have gone.
        self._edited = self._examples_removed = False
        if info := store.ledger.model.info:
            self._resume(info)

    @property
    def gases(self) -> tuple[str, ...]:
        return self.recognizer.gases if self.recognizer else ()

    @property
    def revision(self) -> int:
        return self.store.ledger.model.revision

    def name_of(self, gas: str) -> str | None:
        """The model's own spelling of a gas, if it knows it."""
        return next((known for known in self.gases if same_gas(known, gas)), None)

    def existing(self) -> Recognizer:
        if self.recognizer is None:
            raise RefusalError("the device has no model, and has seen no exposure yet")
        return self.recognizer

    def commit(self, *, save_cache: bool = False) -> None:
        """Drop the requests that have closed, and make every change so far one transaction."""
        store = self.store
        still_open = self.recognizer.open_requests if self.recognizer else ()
        for number in self.requests.keys() - still_open:
            del self.requests[number]
            store.requests.delete(number, number)
        if self._edited or self._additions >= (1 if save_cache else CACHE_EVERY):
            self._save_cache()
        store.commit()
        if self._examples_removed:
            self.taught = _taught_in(self._stored())
        self._edited = self._examples_removed = False
        self._labels.release()

    def observe(
        self,
        message: Classification,
        features: Floats,
        missing: NDArray[np.bool_] | None,
        conditions: Conditions,
        age: float | None,
        ask: bool = True,
    ) -> Result:
        """Classify the exposure that `message` is about, and keep it so that it can be labelled."""
        recognizer, number = self.existing(), message.exposure_id
        announced = message.known_gas is not None or not ask
        result = recognizer.observe(
            features, age, exposure_id=number, missing=missing, ask=not announced
        )
        self._edited |= number < self._next_id  # or the cache would not catch up with it
        self._next_id = number + 1
        gaps: list[int] = []
        if missing is not None and (filled := recognizer.features_of(number)) is not None:
            features, gaps = filled, np.flatnonzero(missing).tolist()
        measurement = Measurement(
            Array.of(features), gaps, message.time, conditions, age, result.best_guess, announced
        )
        self.store.recent.put(number, measurement)
        self._additions += 1
        return result

    def open_request(self, request: LabelRequest) -> None:
        self.requests[request.exposure_id] = request
        self.store.requests.put(request.exposure_id, request)

    def skip(self, exposure_id: int) -> None:
        self.existing().skip(exposure_id)

    def label(self, command: Label, cause: str = "label") -> None:
        """A repeat changes nothing, and another gas or ppm is a correction."""
        number, author = command.exposure_id, Author(cause, command.by)
        if number >= self.store.next_exposure_id:
            raise RefusalError(f"there has been no exposure {number} yet")
        if (past := self.store.history.get(number)) and past.classification.outcome == "fault":
            raise RefusalError(f"exposure {number} was a fault, and cannot be learned from")
        if self._labels.is_repeat(command):
            return
        recognizer, label = self.existing(), self._labels.get(number)
        measurement = label.measurement if label else self.store.recent.get(number)
        if measurement is None:
            raise RefusalError(f"exposure {number} is unknown, or too old to be labelled")
        kept = len(recognizer.labelled_ids)
        recognizer.teach(number, command.gas, None if command.ppm is UNSET else command.ppm)
        if command.ppm is None:
            recognizer.remove_ppm(number)
        example = recognizer.example_of(number)
        assert example
        self._revise(edit=label is not None)
        if label:
            self._labels.correct(label, example.gas, example.ppm, author)
        else:
            request = self.requests.get(number)
            self._labels.add(
                number, example.gas, example.ppm, author, measurement, request, self._next_id
            )
            self.taught.add(measurement.conditions)
            self._additions += 1
            if len(recognizer.labelled_ids) <= kept:
                self._labels.retire_all_but(set(recognizer.labelled_ids))
                self._edited = self._examples_removed = True

    def withdraw(self, command: Withdraw) -> None:
        """If the label answered a request, the request opens again."""
        if self._labels.is_repeat(command):
            return
        recognizer, number = self.existing(), command.exposure_id
        label = self._labels.get(number)
        recognizer.withdraw(number, request=bool(label and label.request))
        assert label
        assert label.measurement
        self._revise(removal=True)
        self._labels.remove(label, Author("withdraw", command.by))
        self.store.recent.put(number, label.measurement)
        if label.request:
            self.open_request(replace(label.request, trace=self.store.traces.get(number)))

    def rename(self, gas: str, to: str, by: str | None) -> None:
        old = self._known(gas)
        if to != old:
            self.existing().rename(old, to)
            self._relabel(old, to, Author("rename", by))

    def merge(self, gas: str, into: str, by: str | None) -> None:
        old, new, before = self._known(gas), self._known(into), self.snapshot()
        self.existing().merge(old, new)
        self.checkpoints.keep_before("merge", before)
        self._relabel(old, new, Author("merge", by))

    def forget(self, gas: str, by: str | None) -> None:
        name, copy = self._known(gas), self.snapshot()
        self.checkpoints.keep_before("forget", copy)
        self.existing().forget(name)
        self._revise(removal=True)
        rows = [row for row in copy.calibration if row.gas != name]
        self.store.calibration.fill(enumerate(rows))
        self._info.calibration_rows = len(rows)
        recent = dict(self.store.recent.after())
        for label in self._labels.forget(name, Author("forget", by)):
            if label.measurement:
                recent[label.event.exposure_id] = label.measurement
        self.store.recent.fill(recent.items())
        rebuilding.offer(self.existing(), recent, self.requests)

    def service(self, channels: tuple[str, ...] | None) -> None:
        """The sensors are new, or a twin's. A twin may name its `channels` otherwise."""
        if self.recognizer and self.rig:
            self.recognizer.adapt()
            if channels and len(channels) == len(self.rig.channels):
                self.rig = self._info.rig = replace(self.rig, channels=channels)
            self._edited = True

    def copy(self) -> ModelCopy:
        """The model as it is now. Call it before any uncommitted change."""
        store, recognizer = self.store, self.existing()
        return replace(
            self._stored(),
            requests=[(r, m) for n, r in self.requests.items() if (m := store.recent.get(n))],
            cache=rebuilding.cache_of(recognizer, store.next_exposure_id, self.revision),
        )

    def snapshot(self) -> ModelCopy:
        """The same for a checkpoint, whose cache does not repeat the examples' features."""
        copy = self.copy()
        assert copy.cache
        return replace(copy, cache=without_facts(copy.cache, self.existing(), recent=False))

    def begin(self, rig: Rig, n_features: int, author: Author) -> None:
        """Start from nothing."""
        options = self._options or (self.recognizer.options if self.recognizer else Options())
        untrained = Recognizer.untrained(n_features, **asdict(options))
        self.replace(rebuilding.copy_of(untrained, rig), author)

    def replace(
        self,
        copy: ModelCopy,
        author: Author,
        *,
        keep_requests: bool = False,
        unlabelled: dict[int, Measurement] | None = None,
    ) -> None:
        """Take another model, after keeping a checkpoint of one that knows anything.

        Recent exposures, and those that lose their labels, can be labelled for the new model if it
        has the same features. The requests in `copy` open, and today's stay with `keep_requests`.
        If there are no such exposures, `unlabelled` take their place.
        """
        store, info, rig = self.store, copy.info, Rig.of_record(copy.info.rig)
        recent = {request.exposure_id: measured for request, measured in copy.requests}
        requests = {request.exposure_id: request for request, _ in copy.requests}
        if self.rig and self.rig.same_features(rig) and self._info.n_features == info.n_features:
            recent |= dict(store.recent.after())
            labels = self._labels.all().items()
            recent |= {n: each.measurement for n, each in labels if each.measurement}
            requests |= self.requests if keep_requests else {}
        recent = recent or unlabelled or {}
        options = self._options or rebuilding.stored_options(info)
        recognizer = rebuilding.restore(copy, recent, requests, options)
        if self.gases:
            self.checkpoints.keep_before(author.cause, self.snapshot())
        self.recognizer, self.rig, self.taught = recognizer, rig, _taught_in(copy)
        self.requests = {number: requests[number] for number in recognizer.open_requests}
        store.ledger.model.info = replace(info, options=asdict(options))
        self._revise()
        self._next_id = max([self._next_id - 1, *recent, *copy.labels]) + 1
        self._labels.replace_all(copy.labels, author)
        store.calibration.fill(enumerate(copy.calibration))
        store.requests.fill(self.requests.items())
        store.recent.fill((e.exposure_id, recent[e.exposure_id]) for e in recognizer.unlabelled())

    @property
    def _info(self) -> ModelInfo:
        info = self.store.ledger.model.info
        assert info  # it comes and goes with the recognizer
        return info

    def _stored(self) -> ModelCopy:
        calibration = [row for _, row in self.store.calibration.after()]
        info = replace(self._info, older_labels=dict(self._info.older_labels))
        return ModelCopy(info, calibration, self._labels.all())

    def _resume(self, info: ModelInfo) -> None:
        store = self.store
        copy = replace(self._stored(), cache=store.cache.get(ONLY))
        recent = dict(store.recent.after())
        self.rig, self.taught = Rig.of_record(info.rig), _taught_in(copy)
        self.recognizer, self._edited = rebuilding.resume(copy, recent, self.requests)
        cached = copy.cache.next_exposure_id if copy.cache else 0
        self._next_id = max([cached - 1, *recent, *copy.labels]) + 1
        self._additions = sum(number >= cached for number in recent)
        if self._options and self._options != self.recognizer.options:
            log.info("rebuilding the model with the config's options")
            self.replace(self.copy(), Author("config"))
            self.commit()

    def _known(self, gas: str) -> str:
        if (name := self.name_of(gas)) is None:
            raise RefusalError(f"there is no gas {gas!r} in {list(self.gases)}")
        return name

    def _revise(self, edit: bool = True, removal: bool = False) -> None:
        self.store.ledger.model.revision += 1
        self._edited |= edit
        self._examples_removed |= removal

    def _relabel(self, old: str, new: str, author: Author) -> None:
        store = self.store
        self._revise()
        self._labels.rename(old, new, author)
        for key, row in list(store.calibration.after()):
            if row.gas == old:
                store.calibration.put(key, replace(row, gas=new))
        for number, measurement in list(store.recent.after()):
            if measurement.guess == old:
                store.recent.put(number, replace(measurement, guess=new))

    def _save_cache(self) -> None:
        """Exposures too old to label were kept only to bring the old cache up to date."""
        store, recognizer = self.store, self.existing()
        cache = rebuilding.cache_of(recognizer, self._next_id, self.revision)
        store.cache.put(ONLY, without_facts(cache, recognizer))
        store.recent.keep_only([each.exposure_id for each in recognizer.unlabelled()])
        self._additions = 0


def _taught_in(copy: ModelCopy) -> TaughtConditions:
    measurements = [label.measurement for label in copy.labels.values()]
    measurements += [row.measurement for row in copy.calibration]
    conditions = (each.conditions for each in measurements if each)
    return TaughtConditions(conditions, copy.info.earlier_conditions)
