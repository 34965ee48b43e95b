"""The bench test: calibrate on one file, then stream the others through the device.

Each run is made twice on the same exposures: through the daemon's pipeline, which asks for labels
and learns, and through the calibrated model alone, which shows what drift would have cost.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

from calibration.evaluation import lifetime
from calibration.evaluation.lifetime import Conditions, Stream
from calibration.evaluation.record import Record
from calibration.learning.arrays import Floats
from calibration.learning.recognizer import Recognizer
from calibration.learning.result import Result
from calibration.sources.rows import Rows
from edge.bench.subject import device_under_test
from edge.config import Config
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.setup.training import TrainingSet, fit


class Frozen:
    """A model that neither asks nor learns."""

    def __init__(self, recognizer: Recognizer) -> None:
        self._recognizer = recognizer

    def observe(self, x: Floats, time: float | None, /) -> Result:
        return self._recognizer.classify(x)

    def teach(self, exposure_id: int, gas: str, ppm: float | None, /) -> None:
        raise RefusalError("a frozen model takes no labels")


def read_batches(paths: Sequence[Path], config: Config) -> list[Rows]:
    """Each file's rows, all of one width and with one spelling of each gas."""
    training, ends = TrainingSet(config), [0]
    for path in paths:
        training.add_table(path)
        ends.append(len(training.exposures))
    rows = training.rows
    batches = [rows.take(slice(*span)) for span in pairwise(ends)]
    if len(set(batches[0].gases)) < 2:
        raise RefusalError(f"{paths[0]} holds one gas; calibrate on a file with at least two")
    return batches


def replay(
    source: Rows,
    stream: Stream,
    config: Config,
    *,
    raw: bool = False,
    brokered: bool = False,
    progress: Callable[[int], None] | None = None,
) -> tuple[Record, Record]:
    """One run, with learning on and off.

    With `raw`, rows go through the serial link and the feature extractor. With `brokered`, results
    and labels go through the config's broker.
    """
    recognizer = fit(source, config.learner)
    frozen = lifetime.run(Frozen(recognizer), stream)
    signals = stream.rows.features if raw else None
    rig = Rig.of_table(source.features)
    with device_under_test(recognizer, rig, signals, config.mqtt if brokered else None) as subject:
        return lifetime.run(subject, stream, progress), frozen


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
