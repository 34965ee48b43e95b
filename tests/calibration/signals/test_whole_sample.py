import numpy as np
import pytest

from calibration.signals.settings import SignalSettings
from calibration.signals.whole_sample import WHOLE_SAMPLE, WholeSample

GAINS = np.array([0.8, 0.3, -0.4])


def measure(values, block=1000, time=None, **settings):
    whole = WholeSample(values.shape[1], 1.0, SignalSettings(**settings))
    time = np.arange(len(values), dtype=float) if time is None else time
    for start in range(0, len(values), block):
        whole.feed(values[start : start + block], time[start : start + block])
    return whole.finish()


def rising(count):
    response = 1 - np.exp(-np.maximum(np.arange(count) - 1, 0) / 8)
    noise = np.random.default_rng(0).normal(0, 1e-3, (count, 3))
    return 2 + response[:, None] * GAINS + noise


@pytest.mark.parametrize("block", [1, 2, 7])
def test_the_first_readings_are_the_baseline_however_the_file_is_cut(block):
    exposure = measure(rising(1200), block)
    assert exposure.baseline == pytest.approx([2, 2, 2], abs=0.005)
    assert exposure.transients[:, 0] == pytest.approx(GAINS, abs=0.01)
    assert (exposure.flags, exposure.faults, exposure.sample_seconds) == ((WHOLE_SAMPLE,), {}, 1200)
    assert exposure.transients == pytest.approx(measure(rising(1200)).transients)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_a_few_steady_readings_are_a_sample_and_no_fault(count):
    exposure = measure(np.tile([200.0, 100.0], (count, 1)))
    assert (exposure.responded, exposure.faults) == (True, {})
    assert exposure.baseline.tolist() == [200, 100]


def test_faults_and_gaps():
    assert measure(np.empty((0, 2))) is None
    assert measure(np.full((30, 2), 7.0)).faults == {0: "stuck", 1: "stuck"}
    values = rising(60)
    values[:, 0], values[:, 1], values[0, 2] = 0, np.nan, np.nan
    exposure = measure(values)
    assert exposure.faults == {0: "dead", 1: "dead"}
    assert np.isfinite(exposure.transients).all()
    paused = np.arange(60.0) + 100 * (np.arange(60) > 30)
    assert "gap" not in measure(rising(60), time=paused).flags
    assert "gap" in measure(rising(60), time=paused, max_gap_seconds=10).flags
