import numpy as np
import pytest

from calibration.errors import InputError
from calibration.signals.settings import SignalSettings
from calibration.signals.windows import Naming, WindowModel, Windows
from tests.rigs import Player, exposures_among

NAMES = {1: "background", 2: "coffee", 3: "tea"}


def player(has_background=True):
    """Its model names a window by its level, and is sure only near a whole number."""

    def name(window):
        level = window.trace.mean()
        return Naming(NAMES[round(level)], abs(level - round(level)) < 0.2, round(level) == 1)

    return Player(Windows(2, 4.0, SignalSettings(), WindowModel(2.0, name, has_background)), 4.0)


def readings(*levels):
    return np.repeat(levels, 16).reshape(-1, 2) + np.resize(
        [0, 0, 1e-3, 1e-3], (8 * len(levels), 2)
    )


@pytest.mark.parametrize("block", [1, 5, 1000])
def test_a_run_of_one_name_is_one_exposure_and_the_background_is_none(block):
    stream, values = player(), readings(1, 1, 2, 2, 2, 3, 1, 1)
    events = [
        e for at in range(0, len(values), block) for e in stream.feed(values[at : at + block])
    ]
    runs = exposures_among(events + stream.segmenter.finish())
    assert [(e.onset_time, e.sample_seconds, round(e.trace.mean())) for e in runs] == [
        (4, 6, 2),
        (10, 2, 3),
    ]


def test_a_doubtful_window_in_steady_air_does_not_end_a_run():
    stream = player()
    assert exposures_among(stream.feed(readings(2.49, 2.51, 2.49, 2.51, 2.51))) == []
    assert len(stream.segmenter.present()) == 1
    assert len(exposures_among(stream.feed(readings(2.51)))) == 1


def test_a_model_with_no_background_measures_one_window_on_command():
    stream = player(has_background=False)
    assert stream.feed(readings(2, 2)) == []
    stream.segmenter.start()
    assert [e.sample_seconds for e in exposures_among(stream.feed(readings(3, 2, 2)))] == [2]
    with pytest.raises(InputError, match="all the time"):
        player().segmenter.start()
