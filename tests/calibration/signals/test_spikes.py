import numpy as np
import pytest

from calibration.signals.samples import Samples
from calibration.signals.spikes import SpikeFilter
from tests.rigs import Rig, table

RIGS = [
    Rig(4, 1.0, "counts"),
    Rig(8, 10.0, "ohms", "falling"),
    Rig(64, 100.0, "volts", "mixed"),
]
CYCLE = (30, 0), (30, 1), (70, 0)


def mended(values, rate, block):
    spikes, parts = SpikeFilter(values.shape[1], rate, 0.02), []
    samples = Samples(values.copy(), np.arange(len(values)) / rate, np.zeros((len(values), 2)))
    for start in range(0, len(values), block):
        parts += spikes.filter(samples[start : start + block], None)
    return np.vstack([part.values for part, _ in parts + spikes.release()])


@pytest.mark.parametrize("rig", RIGS)
@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(("second", "factor"), [(29, 10), (45, 0.1), (50, 100), (75, 0)])
@pytest.mark.parametrize("sensors", [slice(1), slice(None)])
@pytest.mark.parametrize("count", [1, 2])
def test_wild_samples_leave_the_exposure_as_it_was(rig, marked, second, factor, sensors, count):
    values, marks = rig.signal(*CYCLE)
    marks = marks if marked else None
    (clean,) = rig.exposures(values, marks)
    at = round(second * rig.rate)
    values[at - count : at, sensors] *= factor
    (spiked,) = rig.exposures(values, marks)
    assert (spiked.flags, spiked.faults) == (clean.flags, clean.faults)
    assert table(spiked) == pytest.approx(table(clean), rel=0.25)


@pytest.mark.parametrize("block", [1, 7, 10_000])
def test_only_the_spike_changes_in_any_chunking(block):
    values, _ = Rig().signal(*CYCLE)
    values[200:] *= 2  # a step
    values[-1] *= 2
    expected = values.copy()
    values[97, 3], expected[97, 3] = 999, max(values[96, 3], values[98, 3])
    values[55:58, 1], expected[55:58, 1] = 999, np.linspace(*values[[54, 58], 1], 5)[1:-1]
    result = mended(values, 2.0, block)
    assert result[55:58] == pytest.approx(expected[55:58], abs=1e-3)
    result[55:58, 1] = expected[55:58, 1]
    assert np.array_equal(result, expected)


def test_on_a_slow_rig_one_sample_may_be_a_response():
    values, _ = Rig().signal((30, 0))
    values[40] *= 2
    assert np.array_equal(mended(values, 0.1, 7), values)
