"""The device under test, behind the `observe` and `teach` interface of the lifetime protocol.

Rows reach it as features, or as raw signals through a pseudo-terminal. Results come directly from
the pipeline, or from the daemon through a broker.
"""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

from msgspec import UNSET

from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure
from edge.bench.harness import Operator, playing_board, running_daemon
from edge.bench.simulation import play_rows
from edge.config import Config
from edge.daemon.sources import open_source
from edge.device.durable_model import DurableModel
from edge.device.labels import Author
from edge.device.pipeline import Pipeline
from edge.device.rebuilding import copy_of
from edge.device.rig import Rig
from edge.device.sensing import Sensing
from edge.errors import RefusalError
from edge.mqtt.client import CommandFailedError
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label
from edge.protocol.messages import Classification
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

    def __init__(self, recognizer: Recognizer, rig: Rig, stack: ExitStack) -> None:
        self._model = DurableModel(stack.enter_context(Store.in_memory()))
        self._model.replace(copy_of(recognizer, rig), Author("calibrate"))
        self._model.commit()
        self.process = Pipeline(self._model).process

    def label(self, label: Label) -> None:
        self._model.label(label)
        self._model.commit()


class Brokered:
    """The daemon, with results and labels passing through an MQTT client."""

    def __init__(
        self, recognizer: Recognizer, rig: Rig, mqtt: MqttSettings, stack: ExitStack
    ) -> None:
        self._id = f"replay-{os.urandom(4).hex()}"
        self._operator = stack.enter_context(Operator(mqtt, self._id))
        stack.callback(self._operator.erase, self._id)
        config = Config(id=self._id, mqtt=mqtt)
        self._daemon = stack.enter_context(running_daemon(config, recognizer, rig))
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
    def __init__(self, device: Direct | Brokered, sensed: Iterator[Exposure] | None) -> None:
        self._device, self._sensed = device, sensed

    def observe(self, x: Floats, age: float | None, /) -> Answer:
        exposure = next(self._sensed) if self._sensed else Exposure.from_features(x)
        result = self._device.process(exposure, age)
        return Answer(
            result.exposure_id,
            result.best_guess,
            result.gas,
            result.confidence,
            result.label_requested,
        )

    def teach(self, exposure_id: int, gas: str, ppm: float | None, /) -> None:
        self._device.label(
            Label(exposure_id=exposure_id, gas=gas, ppm=ppm or UNSET, expect=None, by="replay")
        )


@contextmanager
def device_under_test(
    recognizer: Recognizer, rig: Rig, raw: Floats | None = None, mqtt: MqttSettings | None = None
) -> Iterator[Subject]:
    """`raw` holds the rows that will be observed, in order, so the board can play ahead."""
    with ExitStack() as stack:
        device = Brokered(recognizer, rig, mqtt, stack) if mqtt else Direct(recognizer, rig, stack)
        sensed = None if raw is None else stack.enter_context(closing(_through_serial_link(raw)))
        yield Subject(device, sensed)


def _through_serial_link(rows: Floats) -> Generator[Exposure, None, None]:
    sensing = Sensing(Config().signal)
    with (
        playing_board(play_rows(rows), math.inf) as port,
        closing(open_source(Config(port=port))) as source,
    ):
        while True:
            events = sensing.feed(source.read().items)
            yield from (event for event in events if isinstance(event, Exposure))
