"""Gathers labelled data for `enose calibrate`, and says how well it can be learned."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from calibration.evaluation.crossval import cross_validate
from calibration.gas_names import gas_key
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure
from calibration.sources.rows import Rows
from calibration.sources.uci import read_uci
from edge.config import Config
from edge.device.conditions import TaughtConditions, conditions_of
from edge.device.rig import Rig
from edge.errors import RefusalError
from edge.setup import example_table, grouping
from edge.setup.folders import Choices, Folder, list_folders, read_examples
from edge.setup.inspection import brief
from edge.setup.tables import is_uci, rows_of
from edge.store.records import Measurement
from firmware_bridge.reader import read_table


class Confusion(msgspec.Struct):
    gas: str
    taken_for: str
    count: int


class Report(msgspec.Struct):
    """What `enose calibrate` prints. Accuracies are None when nothing could be held out."""

    exposures: int
    features: int
    channels: int  # 0 for a table whose features no board gives
    gases: dict[str, int]
    accuracy: float | None
    folds: int
    held_out_by: str  # "row", "recording", "sitting", "folder" or a table's column
    untested: list[str]
    confusions: list[Confusion]
    baseline_accuracy: float | None  # from the readings before the gas alone
    chance: float | None
    learnable: bool | None  # whether the accuracy is clearly above chance
    sensor_faults: dict[str, int]  # "name fault" -> exposures
    skipped: dict[str, str]  # file -> why some or all of it was left out
    whole_files: bool
    with_ppm: int  # exposures
    notes: list[str]  # how the files were read
    caveats: list[str]  # about the accuracy


def fit(rows: Rows, options: Options) -> Recognizer:
    settings = msgspec.structs.asdict(options)
    return Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm, **settings)


class Spellings:
    """To the learner "Ethanol" and "ethanol" are one gas, so they are scored as one."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self._first = {gas_key(gas): gas for gas in known}

    def __call__(self, gas: str) -> str:
        return self._first.setdefault(gas_key(gas), gas)


@dataclass
class TrainingSet:
    """Add tables first, since recordings beside them must be given the same features."""

    config: Config
    exposures: list[Exposure] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    field_rows: list[int] = field(default_factory=list)  # that were labels, in one export alone
    unlabelled: list[Measurement] = field(default_factory=list)  # that came with that export
    _rig: Rig | None = None
    _is_exported: bool = False  # then the rig is known in full, rather than guessed from the rows
    _parts: list[Rows] = field(default_factory=list)
    _groupings: list[grouping.Grouping] = field(default_factory=list)
    _spelling: Spellings = field(default_factory=Spellings)

    @property
    def rows(self) -> Rows:
        return Rows.join(self._parts)

    @property
    def rig(self) -> Rig:
        assert self._rig  # it comes with the first rows
        return self._rig

    @property
    def groups(self) -> NDArray[np.int64]:
        """For each row, the group that it is held out with."""
        return grouping.numbered(self._groupings)

    def add_table(self, path: Path) -> None:
        columns = self._rig.columns if self._rig else ()
        if is_uci(path):
            rows, exported, groups, field_rows = read_uci(path), None, None, []
        else:
            table = read_table(path, self.config.wire, columns)
            rows, exported = rows_of(table), example_table.rig_of(table)
            field_rows = example_table.field_rows(table) if exported else []
            groups = grouping.of_table(rows.gases.tolist(), table.texts)
            if not groups and example_table.RIG in table.texts:
                groups = grouping.of_rows(path, len(rows), is_export=True)
            self.notes += [f"{path.name}: {line}" for line in brief(table)]
        if exported and self._rig and not self._rig.same_features(exported):
            raise RefusalError(f"{path} is from another rig than the files before it")
        self._add(path, rows, [Exposure.from_features(row) for row in rows.features])
        self._groupings.append(groups or grouping.of_rows(path, len(rows)))
        rig = self._rig or exported or Rig.of_table(rows.features)
        self._rig = msgspec.structs.replace(rig, columns=columns or rows.columns)
        self.field_rows = field_rows if len(self._parts) == 1 else []
        is_alone = exported and len(self._parts) == 1
        self.unlabelled = example_table.unlabelled_beside(path, rows.columns) if is_alone else []
        if self.unlabelled:
            self.notes.append(f"{len(self.unlabelled)} unlabelled exposures come with it")
        self._is_exported |= bool(exported)

    def add_recordings(
        self, folder: Folder, choices: Choices, progress: Callable[[int, int], None] | None
    ) -> None:
        if folder.hello is None:
            return
        rig = self._rig
        if rig and not rig.channels:
            raise RefusalError(f"recordings cannot be added: {rig.mismatch(folder.hello)}")
        if rig and not self._is_exported:  # the eight features are of exposures in clean air
            choices = Choices(whole_files=False)
        read_examples(folder, self.config, choices, rig if self._is_exported else None, progress)
        self.notes += folder.notes
        if not (examples := folder.examples):
            return
        if not (rig and self._is_exported):
            self._rig = msgspec.structs.replace(
                Rig.of_board(folder.hello, rig.feature_set if rig else feature_sets.DEFAULT.name),
                columns=rig.columns if rig else (),
                whole_seconds=folder.whole_seconds,
            )
        rows = Rows(
            np.array([self.rig.features(each.exposure) for each in examples]),
            np.array([each.gas for each in examples]),
            np.array([each.file.ppm or np.nan for each in examples]),
        )
        self._add(examples[0].file.path, rows, [each.exposure for each in examples])
        self._groupings.append(grouping.of_recordings(examples))
        self.field_rows, self.unlabelled = [], []

    def report(self) -> Report:
        rows, rig = self.rows, self.rig
        groups = self.groups
        train = partial(fit, options=self.config.learner)
        scored = cross_validate(rows, groups, train)
        control = None
        if not rig.whole_seconds and all(exposure.row is None for exposure in self.exposures):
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
            held_out_by=" or ".join(dict.fromkeys(each.by for each in self._groupings)),
            untested=scored.untested,
            confusions=[Confusion(*pair, n) for pair, n in scored.confusions.most_common()],
            baseline_accuracy=control,
            chance=scored.chance,
            learnable=scored.learnable,
            sensor_faults=dict(faults.most_common()),
            skipped=self.skipped,
            whole_files=bool(rig.whole_seconds),
            with_ppm=int((rows.ppm > 0).sum()),
            notes=self.notes,
            caveats=[each.caveat for each in self._groupings if each.caveat and scored.folds],
        )

    def _add(self, path: Path, rows: Rows, exposures: list[Exposure]) -> None:
        if self._parts:
            check_width(path, rows, self._parts[0].features.shape[1])
        gases = list(map(self._spelling, rows.gases.tolist()))
        self._parts.append(Rows(rows.features, np.array(gases), rows.ppm))
        self.exposures += exposures


def check_width(path: Path, rows: Rows, expected: int) -> None:
    if (width := rows.features.shape[1]) != expected:
        raise RefusalError(f"{path} has {width} features, but the files before it have {expected}")


def gather(
    sources: Sequence[Path],
    config: Config,
    progress: Callable[[int, int], None] | None = None,
    choices: Choices = Choices(),  # noqa: B008 (it is frozen)
) -> TrainingSet:
    """From UCI files, feature tables and folders. The result holds two gases or more."""
    training = TrainingSet(config)
    folder = list_folders([source for source in sources if source.is_dir()], config, choices)
    # By real path, or a file given twice would be tested on its own copy.
    given = {source.resolve(): source for source in sources if not source.is_dir()}
    for path in given.values():
        training.add_table(path)
    for path in folder.tables:
        with folder.leaving_out(path):
            if path.resolve() not in given:
                training.add_table(path)
    training.add_recordings(folder, choices, progress)
    training.skipped = dict(sorted(folder.skipped.items()))
    gases = sorted(set(training.rows.gases.tolist())) if training.exposures else []
    if len(gases) < 2:
        causes = [f"; left out {path}: {why}" for path, why in training.skipped.items()]
        held = f"{sources[0]} holds one gas, {gases[0]}" if gases else "none was found"
        hint = "; give a folder for each gas, start each name with its gas, or see --gas-from"
        raise RefusalError(
            f"calibration needs exposures of at least two gases, and {held}"
            f"{hint if folder.recordings else ''}{''.join(causes[:1])}"
        )
    return training
