"""The bench test: start from a model, then stream labelled exposures through the device.

Each run is made twice on the same exposures: through the daemon's pipeline, which asks for labels
and learns, and through the starting model alone, which shows what drift would have cost.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from calibration.evaluation import lifetime
from calibration.evaluation.lifetime import Conditions, Stream
from calibration.evaluation.record import Record
from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import Floats
from edge.bench.start import Start
from edge.bench.subject import Frozen, RowSubject, Subject, device_under_test
from edge.bench.targets import Targets
from edge.config import Config
from edge.mqtt.settings import MqttSettings
from edge.setup.folders import Choices
from edge.setup.training import gather
from edge.store.store import Store


@dataclass(frozen=True)
class Inputs:
    source: Path  # what to calibrate on or, if `is_deployed`, a state folder or a backup
    is_deployed: bool
    targets: Sequence[Path]
    choices: Choices


@dataclass(frozen=True)
class Bench:
    start: Start
    targets: Targets

    def stream(self, conditions: Conditions) -> Stream:
        """Its rows are places among the targets, so `run` applies the dead sensors."""
        return lifetime.stream(self.targets.batches, replace(conditions, dead_sensors=0))

    def run(
        self,
        conditions: Conditions,
        *,
        raw: bool = False,
        mqtt: MqttSettings | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> tuple[Record, Record]:
        """One run, with learning on and off.

        With `raw`, rows go through the serial link and the feature extractor. With `mqtt`, results
        and labels go through that broker.
        """
        stream, start = self.stream(conditions), self.start
        if not (raw or mqtt or self.targets.has_recordings):
            learning = RowSubject(start, self._rows(stream, conditions), learns=True)
            still = RowSubject(start, self._rows(stream, conditions), learns=False)
            return lifetime.run(learning, stream, progress), lifetime.run(still, stream)
        with device_under_test(start, self._exposures(stream, conditions), raw, mqtt) as device:
            live = lifetime.run(device, stream, progress)
        frozen = Subject(Frozen(start), self._exposures(stream, conditions))
        return live, lifetime.run(frozen, stream)

    def _exposures(self, stream: Stream, conditions: Conditions) -> Iterator[Exposure]:
        for place, dead in self._places(stream, conditions):
            exposure = self.targets.exposure(place)
            if dead is not None:
                features = np.where(dead, 0.0, self.start.rig.features(exposure))
                exposure = Exposure.from_features(features)
            yield exposure

    def _rows(self, stream: Stream, conditions: Conditions) -> Iterator[Floats]:
        for place, dead in self._places(stream, conditions):
            row = self.targets.row(place)
            yield row if dead is None else np.where(dead, 0.0, row)

    def _places(
        self, stream: Stream, conditions: Conditions
    ) -> Iterator[tuple[Floats, NDArray[np.bool_] | None]]:
        """Each exposure's place among the targets, and its features that are to read zero."""
        places = stream.rows.features
        dead = lifetime.dead_features(
            self.start.model.existing().n_features,
            conditions.dead_sensors,
            np.random.default_rng(conditions.shuffle or 0),
            self.start.rig.layout(),
        )
        return zip(places, chain(repeat(None, len(places) // 2), repeat(dead)), strict=False)


@contextmanager
def open_bench(inputs: Inputs, config: Config | None) -> Iterator[Bench]:
    """With no config, a deployed model keeps its own learner's options."""
    settings = config or Config()
    with Store.in_memory() as store, tempfile.TemporaryFile(prefix="enose-") as spool:
        skipped: dict[str, str] = {}
        if inputs.is_deployed:
            start = Start.deployed(inputs.source, config.learner if config else None, store)
        else:
            training = gather([inputs.source], settings, choices=inputs.choices)
            start, skipped = Start.calibrated(training, store), training.skipped
        targets = Targets(start, settings, inputs.choices, spool)
        targets.skipped |= skipped
        for path in inputs.targets:
            targets.add(path)
        yield Bench(start, targets)


def describe(runs: Sequence[Conditions]) -> str:
    """The conditions of a bench test, in a few words."""
    first = runs[0]
    order = "file order" if first.shuffle is None else f"shuffle {first.shuffle}"
    options = {
        f"answers late by {first.late}": first.late,
        f"{first.ignored:.0%} of requests ignored": first.ignored,
        f"{first.wrong:.0%} of answers wrong": first.wrong,
        f"{first.dead_sensors} of the sensors dead from half-way": first.dead_sensors,
        f"thinned to {first.days} exposures, one a day": first.days,
        f"{first.rare_gas} thinned to {lifetime.RARE_SHARE:.0%}": first.rare_gas,
    }
    phrases = [phrase for phrase, applies in options.items() if applies]
    return ", ".join([f"mean of {len(runs)} shuffles" if len(runs) > 1 else order, *phrases])
