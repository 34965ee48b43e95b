import numpy as np
import pytest

from calibration.signals.transients import Extractor
from tests.rigs import Rig, table


def by_definition(signal, baseline, purge_at):
    """The UCI features of one rising sensor at 100 Hz; signal[0] is the last before the onset."""
    rises, decays = [], []
    for alpha in (0.001, 0.01, 0.1):
        ema = [0.0]
        for step in np.diff(signal):
            ema.append((1 - alpha) * ema[-1] + alpha * step)
        rises.append(max(ema[:purge_at]))
        decays.append(min(ema[purge_at:]))
    return [signal.max() - baseline, signal.max() / baseline, *rises, *decays]


def test_features_are_those_of_the_uci_data():
    rig = Rig(channels=2, rate=100, noise=1e-4)
    values, marks = rig.signal((5, 0), (20, 1), (30, 0))
    (exposure,) = rig.exposures(values, marks)
    for channel, features in enumerate(table(exposure)):
        baseline = np.median(values[:500, channel])
        assert features == pytest.approx(by_definition(values[499:, channel], baseline, 2001))


@pytest.mark.parametrize("rate", [2, 7, 25])
def test_features_mean_the_same_at_any_rate(rate):
    def features(rig):
        return rig.exposures(*rig.signal((10, 0), (30, 1), (40, 0)))[0].transients.ravel()

    assert features(Rig(rate=rate, noise=0)) == pytest.approx(
        features(Rig(rate=100, noise=0)), 0.05
    )


@pytest.mark.parametrize("polarity", ["auto", "falling"])
def test_a_falling_sensor_has_the_mirrored_features(polarity):
    rig = Rig()
    values, marks = rig.signal((10, 0), (30, 1), (40, 0))
    (up,), (down,) = (
        rig.exposures(values, marks),
        rig.exposures(9 - values, marks, polarity=polarity),
    )
    signed = [0, 2, 3, 4, 5, 6, 7]
    assert table(down)[:, signed] == pytest.approx(-table(up)[:, signed])
    assert (table(down)[:, 1] < 1).all()
    assert (up.polarity, down.polarity) == ((1,) * 8, (-1,) * 8)


def test_features_do_not_depend_on_what_came_before():
    rig = Rig()
    values, marks = rig.signal((20, 0), (30, 1), (40, 0))
    opposite = np.tile(9 - values, (5, 1))
    later = rig.exposures(np.vstack([opposite, values]), np.tile(marks, 6))[-1]
    assert np.array_equal(
        later.transients.ravel(), rig.exposures(values, marks)[0].transients.ravel()
    )


def test_a_baseline_of_zero_volts_gives_a_bounded_ratio():
    extractor = Extractor(np.zeros(2), 0.0, 1.0)
    extractor.add(np.array([[1.0, 0.0], [2.0, 0.0]]), np.array([1.0, 2.0]))
    assert extractor.features(np.zeros(2))[:, :2].tolist() == [[2, 1001], [0, 1]]


def test_lost_samples_make_no_spike():
    ramp, time = np.arange(1.0, 301)[:, None], np.arange(1, 301) / 100
    whole, holed = Extractor(np.zeros(1), 0.0, 100.0), Extractor(np.zeros(1), 0.0, 100.0)
    kept = (time < 1) | (time > 1.2)
    whole.add(ramp, time)
    holed.add(ramp[kept], time[kept])
    assert holed.features(np.ones(1)) == pytest.approx(whole.features(np.ones(1)))
