"""The device under test, behind the `observe` and `teach` interface of the lifetime protocol.

Rows reach it as features, or as raw signals through a pseudo-terminal. Results come directly from
the model or the pipeline, or from the daemon through a broker.
"""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from calibration.gas_names import same_gas
from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import TRANSIENTS
from edge.bench.harness import Operator, playing_board, temporary_daemon
from edge.bench.simulation import play_rows
from edge.bench.start import Start
from edge.config import Config
from edge.daemon.sources import open_source
from edge.device.durable_model import DurableModel
from edge.device.pipeline import Pipeline
from edge.device.sensing import Sensing
from edge.errors import RefusalError
from edge.mqtt.client import CommandFailedError
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label
from edge.protocol.messages import BACKGROUND, Classification
from edge.setup.scoring import answers_of
from edge.store.folder import owning
from edge.store.store import Store
from firmware_bridge.samples import Floats


class Answer(NamedTuple):
    exposure_id: int
    best_guess: str | None
    gas: str | None
    confidence: float
    wants_label: bool


class Direct:
    """The pipeline, on a store in memory."""

    def __init__(self, start: Start, stack: ExitStack) -> None:
        store = stack.enter_context(Store.in_memory())
        start.copy_to(store)
        self._model = DurableModel(store)
        self._pipeline = Pipeline(self._model)

    def process(self, exposure: Exposure, age: float | None) -> Classification:
        outbox = self._model.store.outbox
        outbox.taken = outbox.last  # there is no broker to keep results for
        return self._pipeline.process(exposure, age)

    def label(self, label: Label) -> None:
        self._model.label(label)
        self._model.commit()


class Frozen:
    """The starting model, which neither asks nor learns."""

    def __init__(self, start: Start) -> None:
        self._pipeline = Pipeline(start.model)

    def process(self, exposure: Exposure, age: float | None) -> Classification:
        return self._pipeline.preview(exposure)

    def label(self, label: Label) -> None:
        raise RefusalError("a frozen model takes no labels")


class Brokered:
    """The daemon, with results and labels passing through an MQTT client."""

    def __init__(self, start: Start, mqtt: MqttSettings, stack: ExitStack) -> None:
        def prepare(folder: Path) -> None:
            with owning(folder) as store:
                start.copy_to(store)

        self._id = f"replay-{os.urandom(4).hex()}"
        self._operator = stack.enter_context(Operator(mqtt, self._id))
        stack.callback(self._operator.erase, self._id)
        config = Config(id=self._id, mqtt=mqtt, learner=start.options)
        self._daemon = stack.enter_context(temporary_daemon(config, prepare))
        self._operator.wait_until_online()

    def process(self, exposure: Exposure, age: float | None) -> Classification:
        self._daemon.submit(exposure, age)
        return self._operator.next_result()

    def label(self, label: Label) -> None:
        try:
            self._operator.ask(self._id, label)
        except CommandFailedError as refusal:
            raise RefusalError(str(refusal)) from refusal


class Subject:
    """Takes the stream's exposures from `exposures`. `age` is the device's at the start."""

    def __init__(
        self, device: Direct | Frozen | Brokered, exposures: Iterator[Exposure], age: float = 0.0
    ) -> None:
        self._device, self._exposures, self._age = device, exposures, age

    def observe(self, _row: Floats, time: float | None, /) -> Answer:
        age = None if time is None else self._age + time
        result = self._device.process(next(self._exposures), age)
        best_guess, gas = answers_of(result)
        return Answer(
            result.exposure_id, best_guess, gas, result.confidence, result.label_requested
        )

    def teach(self, exposure_id: int, gas: str, ppm: float | None, /) -> None:
        self._device.label(
            Label(exposure_id=exposure_id, gas=gas, ppm=ppm or UNSET, expect=None, by="replay")
        )


class RowSubject:
    """The starting model alone, for rows of features, which it takes from `rows`.

    A row has no sensor faults, conditions or steady pattern, so all that the pipeline would add to
    the Recognizer's answer is a message and a transaction, which cost more than the answer.
    """

    def __init__(self, start: Start, rows: Iterator[Floats], learns: bool) -> None:
        self._recognizer, self._rows, self._learns = start.model.existing(), rows, learns
        if learns:
            self._recognizer = Recognizer.from_state(self._recognizer.state())
        store = start.model.store
        self._ids, self._age = count(store.next_exposure_id), store.ledger.age.seconds

    def observe(self, _row: Floats, time: float | None, /) -> Answer:
        number, row = next(self._ids), next(self._rows)
        if self._learns:
            age = None if time is None else self._age + time
            result = self._recognizer.observe(row, age, exposure_id=number)
        else:
            result = self._recognizer.classify(row)
        guess, gas = result.best_guess, result.gas
        if same_gas(guess, BACKGROUND):  # as `answers_of` reads it from a message
            return Answer(number, BACKGROUND, gas and BACKGROUND, 0.0, result.wants_label)
        return Answer(number, guess, gas, result.confidence, result.wants_label)

    def teach(self, exposure_id: int, gas: str, ppm: float | None, /) -> None:
        self._recognizer.teach(exposure_id, gas, ppm)


@contextmanager
def device_under_test(
    start: Start, exposures: Iterator[Exposure], raw: bool, mqtt: MqttSettings | None
) -> Iterator[Subject]:
    with ExitStack() as stack:
        if raw:
            rows = [exposure.row for exposure in exposures]
            if any(row is None for row in rows):
                raise RefusalError(
                    "--raw is for tables: recordings go through the extractor anyway"
                )
            if start.rig.feature_set != TRANSIENTS.name:
                raise RefusalError("--raw needs rows that are the eight features of each sensor")
            exposures = stack.enter_context(closing(_through_serial_link(np.array(rows))))
        device = Brokered(start, mqtt, stack) if mqtt else Direct(start, stack)
        yield Subject(device, exposures, start.model.store.ledger.age.seconds)


def _through_serial_link(rows: Floats) -> Generator[Exposure, None, None]:
    sensing = Sensing(Config().signal)
    with (
        playing_board(play_rows(rows), math.inf) as port,
        closing(open_source(Config(port=port))) as source,
    ):
        while True:
            events = sensing.feed(source.read().items)
            yield from (event for event in events if isinstance(event, Exposure))
