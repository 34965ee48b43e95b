"""The labelled exposures that a bench test streams.

A run may shuffle them, so they wait in a temporary file. In the `Rows` that the lifetime protocol
puts in order, an exposure's place in that file stands in for its features.
"""

import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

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
        self._spelling = Spellings(start.model.gases)

    def add(self, path: Path) -> None:
        """A table, a UCI file or a folder becomes the next batch."""
        if not (parts := list(self._folder(path) if path.is_dir() else self._table(path))):
            causes = [f"; left out {file}: {why}" for file, why in self.skipped.items()]
            raise RefusalError(f"{path} holds no labelled exposure{''.join(causes[-1:])}")
        self.batches.append(Rows.join(parts))
        self._spool.flush()

    def exposure(self, place: Floats) -> Exposure:
        offset, size = map(int, place)
        item = pickle.loads(os.pread(self._spool.fileno(), size, offset))
        return item if isinstance(item, Exposure) else Exposure.from_features(np.frombuffer(item))

    def features(self, places: Floats) -> Floats:
        """(n, d), for (n, 2) places."""
        return np.array([self._start.rig.features(self.exposure(place)) for place in places])

    def _table(self, path: Path) -> Iterator[Rows]:
        for rows in uci_chunks(path) if is_uci(path) else self._table_rows(path):
            check_width(path, rows, self._start.model.existing().n_features)
            yield self._keep(
                [row.tobytes() for row in rows.features], rows.gases.tolist(), rows.ppm
            )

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
            yield self._keep([e.exposure for e in examples], [e.gas for e in examples], ppm)

    def _keep(self, items: Sequence[Exposure | bytes], gases: Sequence[str], ppm: Floats) -> Rows:
        places = [(self._spool.tell(), self._spool.write(pickle.dumps(item))) for item in items]
        # Shared strings take eight bytes a row, however long the names are.
        names = np.array([sys.intern(self._spelling(gas)) for gas in gases], object)
        return Rows(np.array(places, np.float64), names, ppm)
