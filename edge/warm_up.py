"""Loading or compiling every kernel before the first exposure needs it."""

import msgspec

from calibration.learning.recognizer import Recognizer
from calibration.signals.segmenter import Segmenter
from calibration.signals.settings import SignalSettings
from calibration.sources.synthetic import SyntheticArray
from edge.config import Config
from edge.playback import hello_of, play_signals
from edge.sensing import segment

CHANNELS, RATE_HZ, ROWS = 2, 2.0, 12


def warm_up(config: Config) -> None:
    """Run a tiny array through the configured learner, with valve marks and without."""
    array = SyntheticArray(CHANNELS, RATE_HZ)
    values, marks = array.signal(array.gases[0], 100)
    for phase in (marks, None):
        segmenter = Segmenter(CHANNELS, RATE_HZ, SignalSettings())
        for block in play_signals(hello_of(array), [(values, phase)]):
            segment(segmenter, block)
    rows = array.rows(ROWS)
    options = msgspec.structs.asdict(config.learner) | {"hidden_units": 8}
    recognizer = Recognizer.fit(rows.features, rows.gases.tolist(), ppm=rows.ppm, **options)
    recognizer.teach(recognizer.observe(rows.features[0]).exposure_id, str(rows.gases[0]))
