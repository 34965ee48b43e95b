"""The labelled exposures that a bench test streams.

A run may shuffle them, so they wait in a temporary file. In the `Rows` that the lifetime protocol
puts in order, an exposure's place in that file stands in for its features: its offset, and its
size, which is 0 for a plain row of features.
"""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, cast

import numpy as np

from calibration.signals.exposure import Exposure
from calibration.signals.feature_sets import Floats
from calibration.sources.rows import Rows
from calibration.sources.uci import uci_chunks
from edge.bench.start import Start
from edge.config import Config
from edge.errors import RefusalError
from edge.setup.example_table import check_rig
from edge.setup.folders import Choices, list_folders, read_examples
from edge.setup.tables import is_uci, rows_of
from edge.setup.training import Spellings, check_width
from firmware_bridge.reader import table_chunks


class Targets:
    """`spool` is an empty file that only this process can reach."""

    def __init__(self, start: Start, config: Config, choices: Choices, spool: IO[bytes]) -> None:
        self.batches: list[Rows] = []
        self.skipped: dict[str, str] = {}  # file -> why some or all of it was left out
        self._start, self._config, self._choices, self._spool = start, config, choices, spool
        self.has_recordings = False  # or else they are all rows of features
        self._spelling = Spellings(start.model.gases)
        self._file, self._row_bytes = spool.fileno(), 8 * start.model.existing().n_features

    def add(self, path: Path) -> None:
        """A table, a UCI file or a folder becomes the next batch."""
        if not (parts := list(self._folder(path) if path.is_dir() else self._table(path))):
            causes = [f"; left out {file}: {why}" for file, why in self.skipped.items()]
            raise RefusalError(f"{path} holds no labelled exposure{''.join(causes[-1:])}")
        self.batches.append(Rows.join(parts))
        self._spool.flush()

    def exposure(self, place: Floats) -> Exposure:
        offset, size = place.tolist()
        if not size:
            return Exposure.from_features(self.row(place))
        return cast(Exposure, pickle.loads(os.pread(self._file, int(size), int(offset))))

    def row(self, place: Floats) -> Floats:
        """The features at the place of a table's row."""
        return np.frombuffer(os.pread(self._file, self._row_bytes, int(place[0])))

    def features(self, places: Floats) -> Floats:
        """(n, d), for (n, 2) places."""
        return np.array([self._start.rig.features(self.exposure(place)) for place in places])

    def _table(self, path: Path) -> Iterator[Rows]:
        for rows in uci_chunks(path) if is_uci(path) else self._table_rows(path):
            check_width(path, rows, self._start.model.existing().n_features)
            places = np.zeros((len(rows), 2))
            places[:, 0] = self._spool.tell() + self._row_bytes * np.arange(len(rows))
            self._spool.write(rows.features.tobytes())
            yield self._labelled(places, rows.gases.tolist(), rows.ppm)

    def _table_rows(self, path: Path) -> Iterator[Rows]:
        for table in table_chunks(path, self._config.wire, self._start.rig.columns):
            check_rig(table, self._start.rig)
            yield rows_of(table)

    def _folder(self, path: Path) -> Iterator[Rows]:
        folder = list_folders([path], self._config, self._choices)
        for table in folder.tables:
            yield from self._table(table)
        read_examples(folder, self._config, self._choices, self._start.rig)
        self.skipped |= folder.skipped
        examples = folder.examples
        if all(each.file.time is not None for each in examples):
            examples = sorted(examples, key=lambda each: each.file.time or 0.0)
        if examples:
            ppm = np.array([each.file.ppm or np.nan for each in examples])
            spool, self.has_recordings = self._spool, True
            places = [(spool.tell(), spool.write(pickle.dumps(e.exposure))) for e in examples]
            yield self._labelled(np.array(places, np.float64), [e.gas for e in examples], ppm)

    def _labelled(self, places: Floats, gases: Sequence[str], ppm: Floats) -> Rows:
        # Shared strings take eight bytes a row, however long the names are.
        names = np.array([sys.intern(self._spelling(gas)) for gas in gases], object)
        return Rows(places, names, ppm)
