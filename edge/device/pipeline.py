"""Exposure in, classification out, as one transaction. The daemon, `replay` and `classify` all
run this, on the one thread that owns the model.
"""

import logging

from msgspec import UNSET

from calibration.gas_names import same_gas
from calibration.learning.result import Result
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure, Rise
from edge import clock
from edge.device import verdict
from edge.device.conditions import conditions_of
from edge.device.durable_model import DurableModel
from edge.device.labels import Author
from edge.device.rig import Rig
from edge.device.standards import Standards
from edge.errors import REFUSALS
from edge.protocol.commands import Label
from edge.protocol.messages import BACKGROUND, Classification, Provisional
from edge.store.records import Announcement
from firmware_bridge.samples import Hello

log = logging.getLogger(__name__)

RATE_TOLERANCE = 0.2


class Pipeline:
    """Set `hello` to the board's, or leave it None for rows of features."""

    def __init__(self, model: DurableModel) -> None:
        self.model, self.store = model, model.store
        self.standards = Standards(model.store.ledger.standards)
        self.hello: Hello | None = None
        self._previews = 0

    @property
    def channels(self) -> tuple[str, ...]:
        described = self.hello or self.model.rig
        return described.channels if described else ()

    @property
    def mismatch(self) -> str | None:
        """Why the model cannot serve the board. One that knows no gas gives way to any board."""
        rig = self.model.rig
        return rig.mismatch(self.hello) if rig and self.hello and self.model.gases else None

    def onset(self) -> None:
        """An exposure has begun."""
        if self.standards.begin_exposure():
            self.model.commit()

    def provisional(self, rise: Rise) -> Provisional | None:
        """The early answer, if there is a gas to name."""
        rig, so_far, sample = self.model.rig, rise.so_far, self.standards.running
        if not rig or not self.model.gases or self.mismatch:
            return None
        if rig.whole_seconds or verdict.mostly_broken(so_far.faults, len(self.channels)):
            return None
        missing = verdict.unusable(rig, so_far.faults, decayed=False)
        result = self.model.existing().classify(rig.features(so_far), missing=missing)
        if result.gas is None or same_gas(result.gas, BACKGROUND):
            return None
        return Provisional(
            exposure_id=self.store.next_exposure_id,
            time=clock.now(),
            best_guess=result.gas,
            confidence=round(result.confidence, 4),
            sample_id=sample.sample_id if sample else None,
        )

    def preview(self, exposure: Exposure) -> Classification:
        """Classify, and neither learn nor store anything. Previews count from 1."""
        self._previews += 1
        return self._classify(exposure, self._previews, learn=False)[0]

    def process(self, exposure: Exposure, age: float | None = None) -> Classification:
        """Classify, ask or learn, and commit. `age` is the device's, in seconds."""
        model, learn = self.model, not self.store.ledger.modes.frozen
        self._ensure_model(exposure)
        message, result = self._classify(exposure, self.store.next_exposure_id, learn, age)
        sample = self.standards.end_exposure()
        self.store.add_result(message)
        if result and result.wants_label:
            model.open_request(verdict.label_request(message, result, exposure, self.channels))
        if sample and sample.gas:
            if model.name_of(sample.gas):  # or the model could not have named it
                self.standards.score(message)
            if result and learn:
                self._learn_standard(message.exposure_id, sample.gas, sample)
                if trace := verdict.trace_of(exposure, self.channels):
                    self.store.traces.put(message.exposure_id, trace)  # a typical curve
        model.commit()
        return message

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
        self, exposure: Exposure, number: int, learn: bool, age: float | None = None
    ) -> tuple[Classification, Result | None]:
        model, rig, sample = self.model, self.model.rig, self.standards.running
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
        missing = verdict.unusable(rig, faults, decayed="never_ended" not in exposure.flags)
        if learn:
            result = model.observe(message, rig.features(exposure), missing, conditions, age)
        else:
            result = model.existing().classify(rig.features(exposure), missing=missing)
        verdict.conclude(message, result)
        return message, result

    def _learn_standard(self, number: int, gas: str, sample: Announcement) -> None:
        label = Label(exposure_id=number, gas=gas, ppm=sample.ppm or UNSET, by=sample.by)
        try:
            self.model.label(label, cause="standard")
        except REFUSALS as refusal:  # the model has filled up with gases since the announcement
            log.warning("the standard in exposure %d was not learned: %s", number, refusal)
