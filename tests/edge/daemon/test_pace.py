import numpy as np
import pytest

from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import play_synthetic
from edge.config import Config
from edge.daemon.pace import DUE_INTERVAL, PURGE_INTERVAL, Pace
from edge.device.sensing import Sensing
from firmware_bridge.samples import join


@pytest.mark.parametrize("rate_hz", [2, 10, 100])
def test_the_last_frame_is_awaited_and_the_rest_are_read_in_bulk(rate_hz):
    hello, blocks = play_synthetic(SyntheticArray(2, rate_hz), [("ethanol", 100)] * 3)
    block, sensing, pace = join(list(blocks)), Sensing(Config().signal), Pace()
    sensing.feed([hello])
    at, reads, last_waits = 0, 0, []
    while at < len(block):
        wait, reads = pace.interval, reads + 1
        count = int(np.ceil(wait * rate_hz))
        events, at = sensing.feed([block[at : at + count]]), at + count
        last_waits += [wait for event in events if isinstance(event, Exposure)]
        pace.follow(events, sensing.segmenter.state == "purge")
    assert last_waits[0] == PURGE_INTERVAL
    assert all(wait == DUE_INTERVAL or wait < 1 / rate_hz for wait in last_waits[1:])
    assert reads / block.time[-1] < 16
