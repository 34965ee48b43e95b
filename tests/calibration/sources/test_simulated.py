import numpy as np
import pytest

from benchmarks.round_trip import faithful, round_trip
from calibration import Recognizer
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci
from calibration.sources.waveform import signal_for
from tests.rigs import Rig

STRONG = [15596.2, 1.868, 2.37, 2.80, 7.51, -2.74, -3.34, -4.85]
WEAK = [60.0, 1.07, 0.4, 1.5, 7.3, -0.06, -0.45, -3.6]
NEGATIVE = [-330.0, 0.96, 0.38, 1.3, 9.4, -0.7, -1.4, -7.4]
FALLING = [-900.0, 0.3, -0.3, -0.7, -2.0, 0.1, 0.2, 0.9]


def test_rows_come_back_from_their_signals():
    rows = np.array([STRONG + WEAK, NEGATIVE + FALLING, WEAK + NEGATIVE])
    exposures, _ = round_trip(rows)
    assert faithful(rows, exposures).all()
    assert [(e.responded, e.faults) for e in exposures] == [(True, {})] * 3


def test_a_sensor_with_no_decay_does_not_make_the_board_seem_stalled():
    rows = np.array([STRONG + WEAK] * 3 + [[*STRONG, 0.0, 1.0, 16.0, 87.3, 397.4, 0.0, 0.0, 0.0]])
    exposures, _ = round_trip(rows)
    assert faithful(rows, exposures).all()
    assert "gap" not in exposures[-1].flags
    assert exposures[-1].purge_seconds == exposures[0].purge_seconds


def test_a_row_must_have_eight_features_a_sensor():
    with pytest.raises(ValueError, match="8 features"):
        signal_for(np.ones(12))


def test_uci_rows_come_back_from_their_signals(uci):
    batch4, batch3 = (read_uci(uci / f"batch{number}.dat").features for number in (4, 3))
    rows = np.vstack([batch4, batch3[(batch3[:, ::8] < 0).any(axis=1)]])
    exposures, _ = round_trip(rows)
    assert len(exposures) == len(rows) > 161
    assert faithful(batch4, exposures[:161]).all(axis=1).mean() >= 0.95
    assert all(e.responded and not e.faults and "gap" not in e.flags for e in exposures)


@pytest.mark.parametrize(("channels", "rate"), [(16, 10), (4, 1), (64, 25)])
def test_synthetic_rows_agree_with_its_signals(channels, rate):
    array = SyntheticArray(channels, rate, seed=3)
    array.age(400)
    array.shift()
    rows = array.rows(3000)
    alike = rows.take((rows.gases == "ethanol") & (np.abs(rows.ppm - 100) < 10))
    rig = Rig(channels, rate)
    extracted = [
        rig.exposures(*array.signal("ethanol", 100))[0].transients.ravel() for _ in range(20)
    ]
    ratios = np.mean(extracted, axis=0) / alike.features.mean(axis=0)
    assert ratios.reshape(-1, 8).mean(axis=0) == pytest.approx(1, abs=0.06)


def test_ageing_ruins_a_frozen_model_but_not_a_learning_one():
    array = SyntheticArray()
    source, stream = array.rows(120), array.rows(1500, days=500)
    frozen, learning = (Recognizer.fit(source.features, source.gases.tolist()) for _ in range(2))
    right = []
    for x, gas in zip(stream.features, stream.gases.tolist(), strict=True):
        result = learning.observe(x)
        right.append((frozen.classify(x).best_guess == gas, result.best_guess == gas))
        if result.wants_label:
            learning.teach(result.exposure_id, gas)
    assert np.mean(right[:100], axis=0).min() > 0.95
    frozen_late, learning_late = np.mean(right[-300:], axis=0)
    assert frozen_late < 0.6
    assert learning_late > 0.95
