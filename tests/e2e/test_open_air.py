"""An episode through the real daemon, with a restart in the middle of it."""

import json
import math
import queue
from itertools import count

import numpy as np
import pytest

from calibration.sources.scene import Episode, Scene
from edge.bench.harness import playing_board
from edge.bench.simulation import block_of, hello_of_scene
from firmware_bridge.recording import encode_heading, encode_lines
from firmware_bridge.samples import Block, Hello
from tests.device import Nose
from tests.rigs import Rig
from tests.support import enose, wait_for


def test_air_follows_an_episode_through_a_kill_and_a_label(broker, spawn, tmp_path):
    scene = Scene(0, 0.04, ())
    scene.episodes = [Episode("smoke", "long", 300, 2000, 100.0)]
    hello, (stretch,) = hello_of_scene(scene), scene.play()
    for number, (gas, sniff) in enumerate(scene.sniffs(3)):
        (folder := tmp_path / "sniffs" / gas).mkdir(parents=True, exist_ok=True)
        block = block_of(sniff)
        (folder / f"{number}.csv").write_bytes(encode_heading(hello, block) + encode_lines(block))
    enose("calibrate", tmp_path / "sniffs", "--state-dir", tmp_path / "state")
    spans = queue.Queue()

    def blocks():
        """The span of the scene that was asked for last, over and over."""
        span, clock = (0, 100), count()
        while True:
            try:
                span = spans.get(timeout=0.05)
            except queue.Empty:
                span = span[1] - 20, span[1]
            part = block_of(stretch)[slice(*span)]
            time = np.fromiter(clock, float, len(part))
            yield Block(part.values, time, None, part.temperature, part.humidity)

    def air(**expected):
        return wait_for(
            lambda: [a for a in nose.heard("air")[-1:] if expected.items() <= a.items()]
        )[0]

    with (
        playing_board((hello, blocks()), math.inf) as port,
        Nose(broker, spawn, tmp_path / "state", None, (port, None)) as nose,
    ):
        nose.start()
        air(state="clean")
        spans.put((100, 1000))
        number = air(state="gas", gas="smoke")["exposure_id"]
        assert wait_for(lambda: "air: #1 smoke" in enose("status", "--mqtt", broker).stdout)
        nose.daemon.kill()
        nose.daemon.wait()
        nose.start()

        def labelled():
            done = enose("label", number, "bonfire", "--mqtt", broker, "--id", "nose")
            assert done.returncode == 0 or "try again soon" in done.stderr, done.stderr
            return done.returncode == 0

        wait_for(labelled)
        air(exposure_id=number, gas="bonfire")
        spans.put((1000, 3000))
        air(state="clean")
        (result,) = wait_for(lambda: nose.heard("classification"))
        assert (result["exposure_id"], result["flags"][:2]) == (number, ["episode", "interrupted"])
        assert json.loads(nose.retained("air")[0])["state"] == "clean"


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_sniff_that_waits_for_gusts_outlives_the_daemon(broker, spawn, tmp_path, ending):
    rig = Rig(rate=1, decay=150)
    values, _ = rig.signal((100, 0), (30, 1), (160, 0))
    parts = queue.Queue()

    def blocks():
        """The board's clock runs only while it has something to send, so the wait cannot end."""
        clock = count()
        while (part := parts.get()) is not None:
            yield Block(part, np.fromiter(clock, float, len(part)))

    def waiting():
        air, live = nose.heard("air")[-1:], nose.heard("live")[-1:]
        return air and live and (air[0]["state"], live[0]["phase"]) == ("gas", "baseline")

    def resumed():
        parts.put(values[-1:])
        return nose.heard("classification")

    with (
        playing_board((Hello(tuple("abcdefgh"), 1.0), blocks()), math.inf) as port,
        Nose(broker, spawn, tmp_path / "state", None, (port, None)) as nose,
    ):
        try:
            parts.put(values)
            nose.start()
            wait_for(waiting)
            assert nose.heard("classification") == []
            getattr(nose.daemon, ending)()
            nose.daemon.wait()
            if ending == "kill":
                nose.launch()
                wait_for(resumed)
            (result,) = wait_for(lambda: nose.heard("classification"))
        finally:
            parts.put(None)
    assert (result["exposure_id"], result["outcome"], result["flags"]) == (1, "untrained", [])
    assert result["intensity"] == pytest.approx(rig.size.max(), rel=0.05)
