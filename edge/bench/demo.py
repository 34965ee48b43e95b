"""A whole installation in one process: a broker, an ageing synthetic array, the daemon, and an
operator client that talks to it only over MQTT.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import TRANSIENTS
from calibration.sources.synthetic import CYCLE, PPM_RANGE, SyntheticArray
from edge.bench.embedded_broker import embedded_broker
from edge.bench.harness import Operator, playing_board, running_daemon
from edge.bench.simulation import Signal, hello_of, play_signals
from edge.config import Config
from edge.device.rig import Rig
from edge.device.sensing import segment, segmenter_for
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import Label
from firmware_bridge.samples import Block

DEVICE = "demo"
CALIBRATION_ROWS = 300
CYCLE_SECONDS = sum(seconds for _, seconds in CYCLE)
PER_QUARTER, QUARTER_DAYS, QUARTERS = 120, 91.3, 12


@dataclass
class Quarter:
    """Correct guesses and labels given in three simulated months."""

    frozen_correct: int = 0
    learning_correct: int = 0
    labels: int = 0


class Demo:
    def __init__(self, seed: int) -> None:
        self._array, self._random = SyntheticArray(seed=seed), np.random.default_rng(seed)
        rows = self._array.rows(CALIBRATION_ROWS)
        self._recognizer = Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm)
        self._hello = hello_of(self._array)

    def compare_with_frozen(self) -> Iterator[Quarter]:
        """Score three years with learning on and off. A simulated operator answers each request."""
        # Gas, ppm and the frozen model's guess, for each exposure that awaits the daemon's result.
        pending: deque[tuple[str, float, str | None]] = deque()
        segmenter = segmenter_for(self._hello, Config().signal)

        def blocks() -> Iterator[Block]:
            played: deque[tuple[str, float]] = deque()
            signals = self._signals(
                QUARTER_DAYS / PER_QUARTER, lambda *sample: played.append(sample)
            )
            for block in play_signals(self._hello, signals):
                for event in segment(segmenter, block):
                    if isinstance(event, Exposure):
                        guess = self._recognizer.classify(TRANSIENTS.extract(event)).best_guess
                        pending.append((*played.popleft(), guess))
                yield block

        with self._broker() as (mqtt, operator), self._device(mqtt, blocks(), 100 * CYCLE_SECONDS):
            operator.wait_until_online()
            for _ in range(QUARTERS):
                quarter = Quarter()
                for _ in range(PER_QUARTER):
                    result = operator.next_result()
                    gas, ppm, frozen_guess = pending.popleft()
                    quarter.frozen_correct += frozen_guess == gas
                    quarter.learning_correct += result.best_guess == gas
                    if result.label_requested:
                        label = Label(
                            exposure_id=result.exposure_id, gas=gas, ppm=ppm, expect=None, by="demo"
                        )
                        operator.ask(DEVICE, label)
                        quarter.labels += 1
                yield quarter

    def _signals(
        self, days_each: float, on_sample: Callable[[str, float], None]
    ) -> Iterator[Signal]:
        while True:
            gas, ppm = self._random.choice(self._array.gases), self._random.uniform(*PPM_RANGE)
            on_sample(str(gas), round(ppm))
            yield self._array.signal(str(gas), round(ppm))
            self._array.age(days_each)

    @contextmanager
    def _broker(self) -> Iterator[tuple[MqttSettings, Operator]]:
        with embedded_broker() as url:
            mqtt = MqttSettings(url=url)
            with Operator(mqtt, DEVICE) as operator:
                yield mqtt, operator

    @contextmanager
    def _device(self, mqtt: MqttSettings, blocks: Iterator[Block], speed: float) -> Iterator[None]:
        rig = Rig.of_board(self._hello, TRANSIENTS.name)
        with (
            playing_board((self._hello, blocks), speed) as port,
            running_daemon(Config(id=DEVICE, port=port, mqtt=mqtt), self._recognizer, rig),
        ):
            yield
