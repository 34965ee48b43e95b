"""Three simulated noses with a year behind them, for trying the dashboard.

The year is lived through the device's own pipeline and commands, under a simulated clock. Each
nose then goes on as a real daemon, which reads its array from a pseudo-terminal.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import TRANSIENTS
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge import clock
from edge.bench.demo import CALIBRATION_ROWS, CYCLE_SECONDS
from edge.bench.embedded_broker import embedded_broker
from edge.bench.harness import Operator, playing_board, temporary_daemon
from edge.bench.simulation import Signal, hello_of, play_signals
from edge.config import Config
from edge.device.durable_model import DurableModel
from edge.device.handlers import Handlers
from edge.device.labels import Author
from edge.device.pipeline import Pipeline
from edge.device.rebuilding import copy_of
from edge.device.rig import Rig
from edge.device.sensing import Sensing, segment, segmenter_for
from edge.mqtt.client import ClientError
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Announce, Command, Label, Service
from edge.store.folder import STORE
from edge.store.store import Store

DAYS, EXPOSURES_A_DAY, DAYS_BETWEEN_STANDARDS = 365, 3, 4
FAILING_SENSOR, FAILING_DAYS, LEFT_AFTER_FAILING = 6, 90, 0.04
NEW_GAS = "toluene"
SPEED = CYCLE_SECONDS / 15  # of the live boards: a sample every 15 seconds
OPERATOR = "demo operator"


@dataclass(frozen=True)
class Life:
    name: str
    tended_days: int = DAYS  # in which its requests are answered and standards are run
    service_day: int | None = None
    has_failing_sensor: bool = False
    new_gas_day: int = 0  # before which it never meets NEW_GAS


LIVES = (
    Life("healthy", service_day=150),
    Life("neglected", tended_days=60, new_gas_day=335),
    Life("failing-sensor", has_failing_sensor=True),
)


class Nose:
    def __init__(self, life: Life, seed: int) -> None:
        self.life, self._array = life, SyntheticArray(seed=seed)
        self._random, self._jars = np.random.default_rng(seed), count(1)
        self.hello = hello_of(self._array)

    def live_a_year(self, folder: Path) -> None:
        """Leave a state folder whose year ends now."""
        array, life, start = self._array, self.life, clock.now() - timedelta(days=DAYS)
        rows = array.rows(CALIBRATION_ROWS)
        rows = rows.take(np.isin(rows.gases, self._gases()))
        recognizer = Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm)
        rig = Rig.of_board(self.hello, TRANSIENTS.name)
        with Store.in_memory() as store:
            model = DurableModel(store)
            model.replace(copy_of(recognizer, rig), Author("calibrate"))
            model.commit()
            pipeline = Pipeline(model)
            pipeline.hello = self.hello
            handlers = Handlers(pipeline, Sensing(Config().signal))
            for step in range(DAYS * EXPOSURES_A_DAY):
                day, of_day = divmod(step, EXPOSURES_A_DAY)
                array.age(step / EXPOSURES_A_DAY - array.days)
                with clock.simulated(start + timedelta(days=array.days)):
                    if (day, of_day) == (life.service_day, 0):
                        _send(handlers, Service())
                    is_standard = of_day == 0 and day % DAYS_BETWEEN_STANDARDS == 0
                    self._measure(pipeline, handlers, day < life.tended_days, is_standard)
            handlers.trends.save()
            store.ledger.age.seconds = array.days * 86400
            store.outbox.table.delete()  # as if it had all been published
            model.commit(save_cache=True)
            store.save_as(folder / STORE)

    def signals(self, operator: Operator) -> Iterator[Signal]:
        """Samples without end, each announced under an id that says what it is."""
        operator.wait_until_online()
        while True:
            announcement, signal = self._next_sample()
            device = operator.devices().get(self.life.name)
            if not (device and device.status and device.status.announced_sample_id):
                with suppress(ClientError):  # as when the demo is ending
                    operator.ask(self.life.name, Announce(sample_id=announcement.sample_id))
            yield signal

    def _measure(
        self, pipeline: Pipeline, handlers: Handlers, tended: bool, is_standard: bool
    ) -> None:
        sample, signal = self._next_sample()
        sample.by = OPERATOR
        pipeline.standards.announce(
            sample if tended and is_standard else Announce(sample_id=sample.sample_id)
        )
        (block,) = play_signals(self.hello, [signal])
        events = segment(segmenter_for(self.hello, Config().signal), block)
        exposure = next(event for event in events if isinstance(event, Exposure))
        pipeline.onset()
        result = pipeline.process(exposure, self._array.days * 86400)
        handlers.trends.add_result(result, exposure)
        if result.label_requested and tended and sample.gas:
            _send(handlers, Label(exposure_id=result.exposure_id, gas=sample.gas, ppm=sample.ppm))

    def _gases(self) -> list[str]:
        has_come = self._array.days >= self.life.new_gas_day
        return [gas for gas in self._array.gases if has_come or gas != NEW_GAS]

    def _next_sample(self) -> tuple[Announce, Signal]:
        array = self._array
        gas = str(self._random.choice(self._gases()))
        ppm = round(np.exp(self._random.uniform(*np.log(PPM_RANGE))))  # as in its calibration
        values, marks = array.signal(gas, ppm)
        if self.life.has_failing_sensor:
            worn = np.clip(1 - (DAYS - array.days) / FAILING_DAYS, 0, 1)
            sensor = values[:, FAILING_SENSOR]
            sensor[:] = sensor[0] + (sensor - sensor[0]) * LEFT_AFTER_FAILING**worn
        name = f"jar {next(self._jars)}: {gas}, {ppm} ppm"
        return Announce(sample_id=name, gas=gas, ppm=ppm), (values, marks)


@contextmanager
def running_fleet(seed: int, on_nose: Callable[[str], None]) -> Iterator[MqttSettings]:
    """`on_nose` is called with each name, before the seconds that its year takes."""
    with ExitStack() as stack:
        mqtt = MqttSettings(url=stack.enter_context(embedded_broker()))
        for number, life in enumerate(LIVES):
            on_nose(life.name)
            nose = Nose(life, seed + number)
            operator = stack.enter_context(Operator(mqtt, life.name))
            blocks = play_signals(nose.hello, nose.signals(operator))
            port = stack.enter_context(playing_board((nose.hello, blocks), SPEED))
            config = Config(id=life.name, port=port, mqtt=mqtt)
            stack.enter_context(temporary_daemon(config, nose.live_a_year))
            operator.wait_until_online()
        yield mqtt


def _send(handlers: Handlers, command: Command) -> None:
    command.by = OPERATOR
    response = handlers.handle(type(command).__name__.lower(), msgspec.json.encode(command))
    assert response.status == "ok", response.error
