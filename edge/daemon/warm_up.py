"""Loading or compiling every kernel before the first exposure needs it."""

import msgspec
import numpy as np

from calibration.learning.recognizer import Recognizer
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from calibration.sources.synthetic import SyntheticArray
from edge.config import Config
from firmware_bridge.parsing import bulk_kernel

CHANNELS, RATE_HZ, ROWS = 2, 2.0, 12


def warm_up(config: Config) -> None:
    """Run a tiny array through the configured learner, with valve marks and without."""
    bulk_kernel.parse("0", ",", (1, 1), [0], ".")  # or a backlog of text would wait for it
    array = SyntheticArray(CHANNELS, RATE_HZ)
    values, marks = array.signal(array.gases[0], 100)
    for phase in (marks, None):
        segmenter = Segmenter(CHANNELS, RATE_HZ, SignalSettings())
        segmenter.feed(values, np.arange(len(values)) / RATE_HZ, phase)
    rows = array.rows(ROWS)
    options = msgspec.structs.asdict(config.learner) | {
        "hidden_units": 8,
        "max_gases": len(array.gases),
    }
    recognizer = Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm, **options)
    recognizer.teach(recognizer.observe(rows.features[0]).exposure_id, str(rows.gases[0]))
