"""Exposure in, classification out, as one transaction. The daemon, `replay` and `classify` all
run this, on the one thread that owns the model.
"""

import time

import numpy as np

from calibration.gas_names import same_gas
from calibration.learning.result import Result
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure, Rise
from edge import clock
from edge.device import labels, verdict
from edge.device.durable_model import DurableModel
from edge.device.rig import Conditions, Rig
from edge.protocol.commands import Announce, Label
from edge.protocol.messages import BACKGROUND, Classification, Provisional
from edge.store.records import Past
from firmware_bridge.samples import Hello

ANNOUNCEMENT_SECONDS = 3600
STANDARDS_TO_VERIFY = 3
STANDARDS_SCORED = 50


class Pipeline:
    """Set `hello` to the board's, or leave it None for rows of features."""

    def __init__(self, model: DurableModel) -> None:
        self.model, self.store, self.ledger = model, model.store, model.store.ledger
        self.hello: Hello | None = None
        self._sample: Announce | None = None  # what the running exposure is of
        self._announced_at = time.monotonic()

    @property
    def channels(self) -> tuple[str, ...]:
        described = self.hello or self.ledger.rig
        return described.channels if described else ()

    @property
    def mismatch(self) -> str | None:
        """Why the model cannot serve the board. One that knows no gas gives way to any board."""
        rig = self.ledger.rig
        return rig.mismatch(self.hello) if rig and self.hello and self.model.gases else None

    @property
    def announced(self) -> Announce | None:
        """The next sample. It lapses, or a forgotten one would teach the wrong gas."""
        fresh = time.monotonic() - self._announced_at < ANNOUNCEMENT_SECONDS
        return self.ledger.announced if fresh else None

    def announce(self, sample: Announce) -> None:
        self.ledger.announced, self._announced_at = sample, time.monotonic()

    def onset(self) -> None:
        """An exposure has begun, and uses up the announcement."""
        self._sample = self.announced
        if self.ledger.announced:
            self.ledger.announced = None
            self.model.commit()

    def provisional(self, rise: Rise) -> Provisional | None:
        """The early answer, if there is a gas to name."""
        recognizer, channels = self.model.recognizer, len(self.channels)
        rig, so_far = self.ledger.rig, rise.so_far
        if not recognizer or not rig or not self.model.gases or self.mismatch:
            return None
        if verdict.mostly_broken(so_far.faults, channels):
            return None
        missing = verdict.unusable(rig, so_far.faults, decayed=False)
        result = recognizer.classify(rig.features(so_far), missing=missing)
        if result.gas is None or same_gas(result.gas, BACKGROUND):
            return None
        return Provisional(
            exposure_id=self.ledger.next_exposure_id,
            time=clock.now(),
            best_guess=result.gas,
            confidence=round(result.confidence, 4),
            sample_id=self._sample.sample_id if self._sample else None,
        )

    def preview(self, exposure: Exposure) -> Classification:
        """Classify, and neither learn nor store anything."""
        message, _ = self._classify(exposure, Conditions.of(exposure), learn=False)
        self.ledger.next_exposure_id += 1
        return message

    def process(self, exposure: Exposure, age: float | None = None) -> Classification:
        """Classify, ask or learn, and commit. `age` is the device's, in seconds."""
        ledger, conditions = self.ledger, Conditions.of(exposure)
        self._ensure_model(exposure)
        message, result = self._classify(exposure, conditions, not ledger.frozen, age)
        sample, self._sample = self._sample, None
        ledger.next_exposure_id += 1
        ledger.exposures += 1
        past = Past(message, conditions)
        self.store.history.put(message.exposure_id, past)
        self.store.outbox.add("classification", message)
        if result and result.wants_label:
            self.model.open_request(verdict.label_request(message, result, exposure, self.channels))
        if result and sample and sample.gas:
            self._score_standard(sample.gas, result)
            if not ledger.frozen:
                label = Label(
                    exposure_id=message.exposure_id, gas=sample.gas, ppm=sample.ppm, by=sample.by
                )
                labels.learn_standard(self.model, label, past)
        self.model.commit()
        return message

    def _ensure_model(self, exposure: Exposure) -> None:
        rig = self.ledger.rig
        if rig is None or (self.hello and rig.mismatch(self.hello) and not self.model.gases):
            rig = (
                Rig.describe(self.hello, [], feature_sets.DEFAULT.name)
                if self.hello
                else Rig.of_table(np.atleast_2d(np.asarray(exposure.row)))
            )
            self.model.begin(len(rig.features(exposure)), rig)

    def _classify(
        self, exposure: Exposure, conditions: Conditions, learn: bool, age: float | None = None
    ) -> tuple[Classification, Result | None]:
        ledger, sample, recognizer = self.ledger, self._sample, self.model.existing()
        assert ledger.rig is not None  # it comes and goes with the recognizer
        faults = ledger.rig.abnormal(exposure.faults)
        message = Classification(
            exposure_id=ledger.next_exposure_id,
            time=clock.now(),
            clock_synchronised=clock.synchronised(),
            outcome="fault",
            flags=list(exposure.flags),
            sensor_faults={self.channels[channel]: fault for channel, fault in faults.items()},
            temperature=exposure.temperature,
            humidity=exposure.humidity,
            sample_id=sample.sample_id if sample else None,
            known_gas=sample.gas if sample else None,
            model_revision=ledger.edits,
        )
        if self.mismatch:
            message.flags.append("wrong_array")
            return message, None
        if outcome := verdict.screen(exposure, faults):
            message.outcome = outcome
            return message, None
        message.flags += ledger.rig.flags(self.hello, conditions)
        if ledger.standards_to_pass:
            message.flags.append("unverified")
        decayed = "never_ended" not in exposure.flags
        missing = verdict.unusable(ledger.rig, faults, decayed)
        if learn:
            result = self.model.call(
                "observe",
                x=ledger.rig.features(exposure),
                time=age,
                exposure_id=message.exposure_id,
                missing=missing,
                ask=message.known_gas is None,
            )
        else:
            result = recognizer.classify(ledger.rig.features(exposure), missing=missing)
        verdict.conclude(message, result)
        return message, result

    def _score_standard(self, gas: str, result: Result) -> None:
        if result.best_guess is None or not self.model.knows(gas):
            return  # the model could not have known it
        ledger, passed = self.ledger, same_gas(result.best_guess, gas)
        ledger.standards = [*ledger.standards, passed][-STANDARDS_SCORED:]
        if ledger.standards_to_pass:
            ledger.standards_to_pass = (
                ledger.standards_to_pass - 1 if passed else STANDARDS_TO_VERIFY
            )
