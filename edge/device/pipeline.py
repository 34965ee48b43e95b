"""Exposure in, classification out, as one transaction. The daemon, `replay` and `classify` all
run this, on the one thread that owns the model.
"""

import logging
from collections.abc import Iterable
from dataclasses import replace

from msgspec import UNSET

from calibration.gas_names import same_gas
from calibration.learning.result import Result
from calibration.signals import feature_sets
from calibration.signals.exposure import EPISODE, SECOND_GAS, Exposure, Rise
from calibration.signals.signatures import Match
from calibration.signals.windows import Naming, WindowModel
from edge import clock
from edge.device import steady, verdict
from edge.device.conditions import conditions_of
from edge.device.durable_model import DurableModel
from edge.device.labels import Author
from edge.device.ongoing import Ongoing, is_nameable
from edge.device.rig import Rig
from edge.device.sensing import NO_MODEL, Expectations
from edge.device.standards import Standards
from edge.errors import REFUSALS, RefusalError
from edge.protocol.commands import Label
from edge.protocol.messages import BACKGROUND, Air, Classification, Provisional
from edge.store.records import Announcement, OngoingRecord
from firmware_bridge.samples import Hello

log = logging.getLogger(__name__)

RATE_TOLERANCE = 0.2
UNLIKE_ANY_GAS = 0.05  # a pattern with less confidence than this overrules any name
# With one of these flags, a sniff that was found in the air is unlike those that were taught.
UNTAUGHT_CONDITIONS = {"timing_changed", "temperature_out_of_range", "humidity_out_of_range"}


class Pipeline:
    """Set `hello` to the board's, or leave it None for rows of features."""

    def __init__(self, model: DurableModel) -> None:
        self.model, self.store = model, model.store
        self.standards = Standards(model.store.ledger.standards)
        self.hello: Hello | None = None
        self.ongoing = Ongoing(model.store)
        self._previews = 0
        self._expectations: tuple[object, Expectations] = None, NO_MODEL  # and what they are of

    @property
    def channels(self) -> tuple[str, ...]:
        described = self.hello or self.model.rig
        return described.channels if described else ()

    @property
    def mismatch(self) -> str | None:
        """Why the model cannot serve the board. One that knows no gas gives way to any board."""
        rig = self.model.rig
        return rig.mismatch(self.hello) if rig and self.hello and self.model.gases else None

    @property
    def expectations(self) -> Expectations:
        """The same object until the model changes."""
        model, rig = self.model, self.model.rig
        if not (rig and model.gases) or self.mismatch:
            return NO_MODEL
        if self._expectations[0] != (key := (model.revision, rig)):
            has_background = model.name_of(BACKGROUND) is not None
            expected = (
                Expectations(
                    windows=WindowModel(rig.whole_seconds, self._name_window, has_background)
                )
                if rig.whole_seconds
                else Expectations(steady.signatures_of(model.existing(), rig))
            )
            self._expectations = key, expected
        return self._expectations[1]

    def onset(self) -> None:
        """An exposure has begun."""
        if self.standards.begin_exposure():
            self.model.commit()

    def notice(self, present: Iterable[Exposure]) -> None:
        """Take the latest reports of exposures that are still running."""
        if sum(map(self.ongoing.note, present)):
            self.model.commit()

    def air(self) -> Air:
        """The newest running exposure, unless it is the background."""
        for record, so_far in reversed(self.ongoing.oldest_first()):
            number = self.ongoing.id_of(record)
            result = self._early_result(so_far) if is_nameable(record, so_far) else None
            gas, confidence = (result.gas, round(result.confidence, 4)) if result else (None, None)
            if record.observed and (label := self.store.labels.get(number)):
                gas, confidence = label.event.gas, 1.0
            if not same_gas(gas, BACKGROUND):
                return Air(
                    state="gas",
                    exposure_id=number,
                    since=record.since,
                    gas=gas,
                    confidence=confidence if gas else None,
                    intensity=verdict.intensity_of(so_far),
                )
        return Air(state="clean")

    def provisional(self, rise: Rise) -> Provisional | None:
        """The early answer, if there is a gas to name."""
        record, sample = self.ongoing.record_of(rise.so_far), self.standards.running
        record.risen = True
        result = self._early_result(rise.so_far)
        if result is None or result.gas is None or same_gas(result.gas, BACKGROUND):
            return None
        return Provisional(
            exposure_id=self.ongoing.id_of(record),
            time=clock.now(),
            best_guess=result.gas,
            confidence=round(result.confidence, 4),
            sample_id=sample.sample_id if sample else None,
        )

    def prepare_label(self, exposure_id: int) -> None:
        """If that exposure is still running, give it to the model as it is so far."""
        if self.ongoing.awaits_readings(exposure_id):
            raise RefusalError(
                f"exposure {exposure_id} has had no readings since the restart; try again soon"
            )
        for record, so_far in self.ongoing.oldest_first():
            if self.ongoing.id_of(record) == exposure_id and not record.observed:
                if not is_nameable(record, so_far):
                    raise RefusalError(
                        f"exposure {exposure_id} has only just begun; try again soon"
                    )
                self.ongoing.reserve(record)
                self._observe_ongoing(up_to=exposure_id, age=None, ask=False)

    def preview(self, exposure: Exposure) -> Classification:
        """Classify, and neither learn nor store anything. Previews count from 1."""
        self._previews += 1
        return self._classify(exposure, self._previews, self.ongoing.record_of(exposure))[0]

    def process(self, exposure: Exposure, age: float | None = None) -> Classification:
        """Classify, ask or learn, and commit. `age` is the device's, in seconds."""
        model, learn = self.model, not self.store.ledger.modes.frozen
        self._ensure_model(exposure)
        record = self.ongoing.close(exposure)
        number = self.ongoing.id_of(record)
        self._observe_ongoing(up_to=number, age=age)
        message, result = self._classify(
            exposure, number, record, learn and not record.observed, age
        )
        message.label_requested |= number in model.requests
        sample = None if SECOND_GAS in exposure.flags else self.standards.end_exposure()
        self.store.add_result(message)
        self._request_label(message, result, exposure)
        if sample and sample.gas:
            if model.name_of(sample.gas):  # or the model could not have named it
                self.standards.score(message)
            if result and learn:
                self._learn_standard(message.exposure_id, sample.gas, sample)
                if trace := verdict.trace_of(exposure, self.channels):
                    self.store.traces.put(message.exposure_id, trace)  # a typical curve
        model.commit()
        return message

    def _observe_ongoing(self, up_to: int, age: float | None, ask: bool = True) -> None:
        """The model takes exposures in the order of their ids, so one may not wait for its end."""
        for record, so_far in self.ongoing.oldest_first():
            if (number := record.exposure_id) and number <= up_to and not record.observed:
                self._ensure_model(so_far)
                record.observed, learn = True, not self.store.ledger.modes.frozen
                unended = replace(so_far, flags=(*so_far.flags, "never_ended"))
                message, result = self._classify(unended, number, record, learn, age, ask)
                self._request_label(message, result, so_far)
        self.ongoing.pass_over(up_to)

    def _request_label(
        self, message: Classification, result: Result | None, exposure: Exposure
    ) -> None:
        if result and result.wants_label:
            self.model.open_request(verdict.label_request(message, result, exposure, self.channels))

    def _early_result(self, so_far: Exposure) -> Result | None:
        """What a running exposure is taken for, if the model can say."""
        model, rig = self.model, self.model.rig
        if not (rig and model.gases and rig.measured_alike(so_far)) or self.mismatch:
            return None
        faults = model.taught.abnormal(so_far.faults)
        if verdict.screen(so_far, faults):
            return None
        missing = steady.missing_from(so_far, rig, faults, decayed=False)
        result = model.existing().classify(rig.features(so_far), missing=missing)
        # A rise is always shorter than the sample, so its timing says nothing.
        flags = set(model.taught.flags(conditions_of(so_far))) - {"timing_changed"}
        return steady.answer(result, self._match(so_far, faults, flags, early=result))

    def _name_window(self, window: Exposure) -> Naming:
        result = self._early_result(window)
        guess, sure = (result.best_guess, result.gas is not None) if result else (None, False)
        return Naming(guess, sure, same_gas(guess, BACKGROUND))

    def _match(
        self,
        exposure: Exposure,
        faults: dict[int, str],
        flags: Iterable[str],
        early: Result | None = None,
    ) -> Match | None:
        """The steady pattern's answer, if it is to be given in place of the Recognizer's."""
        episode, unusual = EPISODE in exposure.flags, bool(UNTAUGHT_CONDITIONS.intersection(flags))
        if not (exposure.found and (episode or unusual or early)):
            return None
        match = steady.match(self.expectations.signatures, exposure, faults)
        if match is None or episode or match.confidence < UNLIKE_ANY_GAS:
            return match
        return match if match.gas and (unusual or not (early and early.gas)) else None

    def _ensure_model(self, exposure: Exposure) -> None:
        """A model that knows no gas is replaced by one for whatever is being measured."""
        model, hello = self.model, self.hello
        if model.gases:
            return
        rig = model.rig
        if exposure.row is not None:
            if rig and len(exposure.row) == model.existing().n_features:
                return
            rig = Rig.of_table(exposure.row[None])
        else:
            assert hello  # the segmenter is made from it
            if rig and not rig.mismatch(hello) and rig.measured_alike(exposure):
                return
            rig = Rig.of_board(hello, feature_sets.DEFAULT.name)
        model.begin(rig, len(rig.features(exposure)), Author("reset"))
        model.commit()

    def _classify(
        self,
        exposure: Exposure,
        number: int,
        record: OngoingRecord,
        learn: bool = False,
        age: float | None = None,
        ask: bool = True,
    ) -> tuple[Classification, Result | None]:
        model, rig, sample = self.model, self.model.rig, self.standards.running
        sample = None if SECOND_GAS in exposure.flags else sample
        assert rig  # it comes and goes with the recognizer
        faults = model.taught.abnormal(exposure.faults)
        message = Classification(
            exposure_id=number,
            time=clock.now(),
            clock_synchronised=clock.synchronised(),
            outcome="fault",
            flags=list(exposure.flags),
            sensor_faults={self.channels[channel]: fault for channel, fault in faults.items()},
            temperature=exposure.temperature,
            humidity=exposure.humidity,
            sample_id=sample.sample_id if sample else None,
            known_gas=sample.gas if sample else None,
            model_revision=model.revision,
        )
        if exposure.row is None:
            message.started, message.duration_s = record.since, round(exposure.sample_seconds, 1)
            message.intensity = verdict.intensity_of(exposure)
        if self.mismatch or not rig.measured_alike(exposure):
            message.flags.append("wrong_array")
            return message, None
        if outcome := verdict.screen(exposure, faults):
            message.outcome = outcome
            return message, None
        conditions = conditions_of(exposure)
        message.flags += model.taught.flags(conditions)
        if (
            self.hello
            and rig.rate_hz
            and abs(self.hello.rate_hz / rig.rate_hz - 1) > RATE_TOLERANCE
        ):
            message.flags.append("rate_changed")
        if not self.standards.verified:
            message.flags.append("unverified")
        missing = steady.missing_from(exposure, rig, faults, "never_ended" not in exposure.flags)
        match = self._match(exposure, faults, message.flags)
        if learn:
            ask = ask and not (match and match.gas and EPISODE in exposure.flags)
            result = model.observe(message, rig.features(exposure), missing, conditions, age, ask)
        else:
            result = model.existing().classify(rig.features(exposure), missing=missing)
        result = steady.answer(result, match)
        verdict.conclude(message, result)
        return message, result

    def _learn_standard(self, number: int, gas: str, sample: Announcement) -> None:
        label = Label(exposure_id=number, gas=gas, ppm=sample.ppm or UNSET, by=sample.by)
        try:
            self.model.label(label, cause="standard")
        except REFUSALS as refusal:  # the model has filled up with gases since the announcement
            log.warning("the standard in exposure %d was not learned: %s", number, refusal)
