"""Gathers labelled data for `enose calibrate`, and says how well it can be learned."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from calibration.evaluation.crossval import cross_validate
from calibration.gas_names import checked_name, gas_key
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure
from calibration.sources.rows import Rows
from edge.config import Config
from edge.device import verdict
from edge.device.conditions import TaughtConditions, conditions_of
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.setup.recordings import NO_EXPOSURE, exposures_in, recordings_in
from edge.setup.tables import read_rows
from firmware_bridge.samples import Hello


class Confusion(msgspec.Struct):
    gas: str
    taken_for: str
    count: int


class Report(msgspec.Struct):
    """What `enose calibrate` prints. Accuracies are None when nothing could be held out."""

    exposures: int
    features: int
    channels: int  # 0 for a table that does not have eight features a sensor
    gases: dict[str, int]
    accuracy: float | None
    folds: int
    untested: list[str]
    confusions: list[Confusion]
    baseline_accuracy: float | None  # from the readings before the gas alone
    chance: float | None
    sensor_faults: dict[str, int]  # "name fault" -> exposures
    skipped: dict[str, str]  # recording -> why some or all of it was left out


def fit(rows: Rows, options: Options) -> Recognizer:
    settings = msgspec.structs.asdict(options)
    return Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm, **settings)


@dataclass
class TrainingSet:
    config: Config
    feature_set: str = feature_sets.DEFAULT.name  # for recordings
    hello: Hello | None = None  # of the first recording
    columns: tuple[str, ...] = ()  # of the first feature table
    exposures: list[Exposure] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    _parts: list[Rows] = field(default_factory=list)
    _groups: list[int] = field(default_factory=list)
    _spellings: dict[str, str] = field(default_factory=dict)

    @property
    def rows(self) -> Rows:
        return Rows.join(self._parts)

    @property
    def rig(self) -> Rig:
        if self.hello is None:
            return Rig.of_table(self.rows.features, self.columns)
        rig = Rig.of_board(self.hello, self.feature_set)
        return msgspec.structs.replace(rig, columns=self.columns)

    def add_table(self, path: Path) -> None:
        rows = read_rows(path, self.columns, self.config.wire)
        self.columns = self.columns or rows.columns
        self._groups += range(len(self.exposures), len(self.exposures) + len(rows))
        self._add(path, rows, [Exposure.from_features(row) for row in rows.features])

    def add_recording(self, path: Path) -> None:
        """Its folder names its gas."""
        order = self.hello.channels if self.hello else ()
        hello, found = exposures_in(path, self.config.wire, self.config.signal, order)
        self.hello = self.hello or hello
        rig = Rig.of_board(self.hello, self.feature_set)
        if mismatch := rig.mismatch(hello):
            raise RefusalError(f"{path} differs from the recordings before it: {mismatch}")
        reasons = [why_unusable(exposure) for exposure in found]
        usable = [exposure for exposure, why in zip(found, reasons, strict=True) if not why]
        if len(usable) < len(found):
            causes = "; ".join(dict.fromkeys(filter(None, reasons)))
            self.skipped[str(path)] = f"{len(found) - len(usable)} of {len(found)}: {causes}"
        elif not found:
            self.skipped[str(path)] = NO_EXPOSURE
        if usable:
            features = np.array([rig.features(exposure) for exposure in usable])
            gases = np.full(len(usable), checked_name(path.parent.name))
            self._groups += [len(self.exposures)] * len(usable)
            self._add(path, Rows(features, gases, np.full(len(usable), np.nan)), usable)

    def report(self) -> Report:
        rows, groups, rig = self.rows, np.array(self._groups), self.rig
        train = partial(fit, options=self.config.learner)
        scored = cross_validate(rows, groups, train)
        control = None
        if all(len(exposure.trace) for exposure in self.exposures):
            baselines = np.array([exposure.baseline for exposure in self.exposures])
            control = cross_validate(Rows(baselines, rows.gases, rows.ppm), groups, train).accuracy
        taught = TaughtConditions(map(conditions_of, self.exposures))
        faults = Counter(
            f"{rig.channels[channel]} {fault}"
            for exposure in self.exposures
            for channel, fault in taught.abnormal(exposure.faults).items()
        )
        return Report(
            exposures=len(rows),
            features=rows.features.shape[1],
            channels=len(rig.channels),
            gases=dict(sorted(Counter(rows.gases.tolist()).items())),
            accuracy=scored.accuracy,
            folds=scored.folds,
            untested=scored.untested,
            confusions=[Confusion(*pair, n) for pair, n in scored.confusions.most_common()],
            baseline_accuracy=control,
            chance=scored.chance,
            sensor_faults=dict(faults.most_common()),
            skipped=self.skipped,
        )

    def _add(self, path: Path, rows: Rows, exposures: list[Exposure]) -> None:
        width = rows.features.shape[1]
        if self._parts and width != (before := self._parts[0].features.shape[1]):
            raise RefusalError(
                f"{path} has {width} features, but the files before it have {before}"
            )
        # To the learner "Ethanol" and "ethanol" are one gas, so they are scored as one.
        gases = [self._spellings.setdefault(gas_key(gas), gas) for gas in rows.gases.tolist()]
        self._parts.append(Rows(rows.features, np.array(gases), rows.ppm))
        self.exposures += exposures


def gather(
    sources: Sequence[Path], config: Config, progress: Callable[[int, int], None] | None = None
) -> TrainingSet:
    """From UCI files, feature tables and folders of recordings. It holds two gases or more."""
    # Rows from a board's table have the eight features, so recordings beside them must too.
    only_recordings = all(source.is_dir() for source in sources)
    feature_set = feature_sets.DEFAULT if only_recordings else feature_sets.TRANSIENTS
    training = TrainingSet(config, feature_set.name)
    jobs = {
        path.resolve(): partial(add, path)
        for source in sources
        for add in [training.add_recording if source.is_dir() else training.add_table]
        for path in (recordings_in(source) if source.is_dir() else [source])
    }  # by real path, or a file given twice would be tested on its own copy
    for done, job in enumerate(jobs.values(), 1):
        job()
        if progress:
            progress(done, len(jobs))
    if not training.exposures or len(set(training.rows.gases)) < 2:
        causes = [f"; left out {path}: {why}" for path, why in training.skipped.items()]
        raise RefusalError(
            f"calibration needs exposures of at least two gases{''.join(causes[:1])}"
        )
    return training


def why_unusable(exposure: Exposure) -> str | None:
    """Why the daemon would not learn from this exposure, if it would not."""
    outcome = verdict.screen(exposure, exposure.faults)
    if outcome == "fault" and "gap" in exposure.flags:
        return "a gap in the data (if this rig's logger pauses, raise signal.max_gap_seconds)"
    if outcome == "fault":
        return f"most sensors are {' or '.join(sorted(set(exposure.faults.values())))}"
    return "no response" if outcome else None
