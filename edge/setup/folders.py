"""Folders of labelled recordings: each file's gas, and the exposures that it holds.

What cannot be told from one file is decided for all of them together: where the gas is written,
which array they are from, and whether each file is one sample. A file that cannot be used is named
and left out.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from calibration.gas_names import checked_name, gas_key
from calibration.signals import feature_sets
from calibration.signals.exposure import Exposure
from calibration.signals.whole_sample import is_recovery
from edge.config import Config
from edge.device.rig import Rig
from edge.errors import REFUSALS, RefusalError
from edge.protocol.messages import BACKGROUND
from edge.setup import naming
from edge.setup.inspection import brief, files_in
from edge.setup.naming import GasFrom
from edge.setup.recordings import NO_EXPOSURE, Measured, measure, why_unusable
from edge.setup.tables import is_uci
from firmware_bridge.reader import STREAMED, FeatureTable, Recording, open_recording, read
from firmware_bridge.samples import Hello

FOUND_SHARE = 2 / 3  # of the files must have an exposure in clean air, or each is one sample
BLANKS = {BACKGROUND, "air", "clean air", "clean_air", "fresh air", "ambient", "blank", "baseline"}
NO_GAS = "nothing names its gas"
TABLE_AMONG_RECORDINGS = "it reads as a feature table; to use it as one, give it by name"
NESTED = "it is in a folder inside a gas's folder; to use it, pass --gas-from top-folder"
GAS_SOURCES = {
    "folder": "its folder",
    "top-folder": "the top folder that it is in",
    "name": "the start of its name",
    "label": "the labels in it",
}


@dataclass(frozen=True)
class Choices:
    """What the user has decided. The rest is worked out from the files."""

    whole_files: bool | None = None
    gas_from: GasFrom | None = None


class File(NamedTuple):
    path: Path
    gas: str  # "" if it has none, or if the labels in it give the gases
    ppm: float | None
    place: str
    time: float | None


class Example(NamedTuple):
    file: File
    gas: str
    exposure: Exposure


@dataclass
class Folder:
    """The contents of one or more folders. `list_folders` fills in all but the last two fields."""

    recordings: list[File] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    gas_from: GasFrom = "folder"
    hello: Hello | None = None  # that most recordings have
    skipped: dict[str, str] = field(default_factory=dict)  # file -> why some or all was left out
    notes: list[str] = field(default_factory=list)  # how the files were read
    opened: dict[Path, Recording] = field(default_factory=dict)  # by the listing, and not yet read
    examples: list[Example] = field(default_factory=list)
    whole_seconds: float | None = None  # their usual length, if each file is one sample

    @contextmanager
    def leaving_out(self, path: Path) -> Iterator[None]:
        try:
            yield
        except REFUSALS as error:
            self.skipped[str(path)] = str(error).removeprefix(str(path)).lstrip(",: ")
        except OSError as error:
            self.skipped[str(path)] = error.strerror or str(error)

    def open(self, path: Path, config: Config, channels: tuple[str, ...]) -> Recording:
        """The listing's, if that fits, since working out a layout costs more than the reading."""
        listed = self.opened.pop(path, None)
        if listed and listed.hello.channels == channels and not listed.has_guessed:
            return listed
        return open_recording(path, config.wire, channels)

    def measure(self, recording: Recording, config: Config, whole: bool) -> Iterator[Measured]:
        labels = recording.labels if self.gas_from == "label" else ()
        return measure(recording, config.signal, whole, labels)


def recordings_in(folder: Path) -> list[Path]:
    return [file.path for file in list_folders([folder], Config(), Choices()).recordings]


def list_folders(folders: Sequence[Path], config: Config, choices: Choices) -> Folder:
    """Reads only the start of each recording. A file that is given twice is listed once."""
    result, hellos, labelled = Folder(), dict[Path, Hello](), True
    if not folders:
        return result
    root = os.path.commonpath([os.path.abspath(folder) for folder in folders])  # noqa: PTH100
    for path in {path.resolve(): path for each in folders for path in files_in(each)}.values():
        with result.leaving_out(path):
            source = None if is_uci(path) else read(path, config.wire)
            if source is None or isinstance(source, FeatureTable):
                result.tables.append(path)
            else:
                hellos[path], labelled = source.hello, labelled and bool(source.labels)
                if path.suffix.lower() in STREAMED:
                    result.opened[path] = source
    names = {path: Path(os.path.relpath(path, root)) for path in hellos}
    # What lies beside the gases' folders, and is no recording, is no loss.
    if any(len(name.parts) > 1 for name in names.values()):
        result.skipped = {
            p: why for p, why in result.skipped.items() if Path(p).parent not in folders
        }
    if len(hellos) > len(result.tables):
        result.skipped |= dict.fromkeys(map(str, result.tables), TABLE_AMONG_RECORDINGS)
        result.tables = []
        _name_gases(result, names, choices.gas_from, labelled)
        result.hello = _usual(list(hellos.values()))
    else:
        result.skipped |= dict.fromkeys(map(str, hellos), "it is a recording among feature tables")
    return result


def _name_gases(
    result: Folder, names: dict[Path, Path], chosen: GasFrom | None, labelled: bool
) -> None:
    relative = list(names.values())
    result.gas_from = chosen or naming.where_gases_are(relative, labelled)
    folders, by_name = naming.gas_folders(relative), naming.gases_by_name(relative)
    by_folder = [folder.name for folder in folders]
    gases = {
        "folder": by_folder,
        "top-folder": [name.parts[0] if name.parent.name else "" for name in relative],
        "name": by_name,
        "label": [""] * len(names),
    }[result.gas_from]
    named = {folder for folder in folders if folder.name}
    for (path, name), folder, gas in zip(names.items(), folders, gases, strict=True):
        if result.gas_from == "folder" and named.intersection(folder.parents):
            result.skipped[str(path)] = NESTED  # such as ethanol/spoiled/1.csv
        else:
            place, time = naming.place_of(name, gas), naming.time_of(name)
            result.recordings.append(File(path, gas, naming.ppm_of(name), place, time))
    note = f"Each file's gas is from {GAS_SOURCES[result.gas_from]}"
    if result.gas_from == "folder" and not chosen:
        if naming.names_cross_folders(by_folder, by_name):
            note += "; if the start of its name is the gas, pass --gas-from name"
        elif all(file.place for file in result.recordings) and all(f.parent.name for f in folders):
            note += "; if the top folders are the gases, pass --gas-from top-folder"
    result.notes.append(note)


def _usual(hellos: Sequence[Hello]) -> Hello:
    """The first of those with the commonest channels, in any order, and units."""
    keys = [(frozenset(map(str.casefold, hello.channels)), hello.units) for hello in hellos]
    return hellos[keys.index(Counter(keys).most_common(1)[0][0])]


class _Read(NamedTuple):
    file: File
    found: list[Measured]
    whole: list[Measured]


@dataclass
class _Vote:
    """Whether each file is one sample.

    Once the other files cannot change the result, they need be measured only one way.
    """

    voters: int  # at most, since a file may prove unreadable
    cast: int = 0
    found: int = 0  # files with an exposure in clean air

    def add(self, read: _Read) -> None:
        if _has_a_say(read.file):
            self.cast += 1
            self.found += _has_exposure(read)

    @property
    def settled(self) -> bool | None:
        if self.found >= FOUND_SHARE * self.voters:
            return False
        return True if self.found + self.voters - self.cast < FOUND_SHARE * self.voters else None

    @property
    def is_whole(self) -> bool:
        return self.found < FOUND_SHARE * self.cast


def read_examples(
    result: Folder,
    config: Config,
    choices: Choices,
    rig: Rig | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Measure the listed recordings. With a model's `rig`, as its own examples were measured."""
    if result.hello is None:
        return
    others = "the model's" if rig else "the other recordings"
    whole = bool(rig.whole_seconds) if rig else choices.whole_files
    rig = rig or Rig.of_board(result.hello, feature_sets.DEFAULT.name)
    reads: list[_Read] = []
    described: dict[str, list[Path]] = defaultdict(list)  # each line of description's files
    vote = _Vote(sum(map(_has_a_say, result.recordings))) if whole is None else None
    for done, file in enumerate(result.recordings, 1):
        with result.leaving_out(file.path):
            recording = result.open(file.path, config, rig.channels)
            if mismatch := rig.mismatch(recording.hello):
                raise RefusalError(f"it differs from {others}: {mismatch}")
            if vote and recording.has_marks:  # valve marks overrule it
                if whole:
                    read_examples(result, config, Choices(whole_files=False), None, progress)
                    return
                vote, whole = None, False
            found = [] if whole else list(result.measure(recording, config, whole=False))
            wholes = [] if whole is False else list(result.measure(recording, config, whole=True))
            reads.append(_Read(file, found, wholes))
            if vote and whole is None:
                vote.add(reads[-1])
                whole = vote.settled
            for line in brief(recording):
                described[line].append(file.path)
        if progress:
            progress(done, len(result.recordings))
    result.notes[:0] = _summarise(described, len(reads))
    if vote and (whole := vote.is_whole):
        result.notes.append(
            f"Each file is one sample: {vote.cast - vote.found} of the {vote.cast} searched "
            "lack clean air followed by a response (--no-whole-files overrules this)"
        )
    elif whole:
        result.notes.append("Each file is one sample")
    for each in reads:
        with result.leaving_out(each.file.path):
            _add_examples(result, each.file, each.whole if whole else each.found)
    if whole and result.examples:
        result.whole_seconds = float(
            np.median([e.exposure.sample_seconds for e in result.examples])
        )


def _summarise(described: dict[str, list[Path]], files: int, most: int = 6) -> list[str]:
    lines = []
    for line, paths in sorted(described.items(), key=lambda item: -len(item[1]))[:most]:
        where = f" (in {paths[0] if len(paths) == 1 else f'{len(paths)} of {files} files'})"
        lines.append(line[:1].upper() + line[1:] + ("" if len(paths) == files else where))
    return lines + ["`enose doctor FOLDER` says more about each file"] * (len(described) > most)


def _has_exposure(read: _Read) -> bool:
    """A file with labels of its own must have one under each."""
    found = [each for each in read.found if each.exposure.responded]
    if len(found) == len(read.whole) == 1 and is_recovery(found[0][0], read.whole[0][0]):
        return False
    missed = {each.label for each in read.whole} - {each.label for each in found}
    return bool(found) and all(not label or gas_key(label) in BLANKS for label in missed)


def _has_a_say(file: File) -> bool:
    """Recordings of clean air have no exposure either way."""
    return gas_key(file.gas) not in BLANKS


def _add_examples(result: Folder, file: File, measured: Sequence[Measured]) -> None:
    if not measured:
        raise RefusalError(NO_EXPOSURE)
    reasons = [why_unusable(e) or (None if file.gas or label else NO_GAS) for e, label in measured]
    result.examples += [
        Example(file, checked_name(file.gas or label), exposure)
        for (exposure, label), why in zip(measured, reasons, strict=True)
        if not why
    ]
    if causes := [why for why in reasons if why]:
        share = f"{len(causes)} of {len(measured)}"
        result.skipped[str(file.path)] = f"{share}: {'; '.join(dict.fromkeys(causes))}"
