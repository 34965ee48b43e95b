"""A user's own rig: the walk in docs/own-rig.md, and real recordings into an untaught daemon."""

import copy
import math
import queue
import re
import shlex
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.real_rigs import SCORED, shuffled
from calibration.sources.synthetic import SyntheticArray
from edge.bench.simulation import hello_of, play_recordings, play_signals
from edge.setup.folders import recordings_in
from firmware_bridge.board import VirtualBoard
from firmware_bridge.settings import WireFormat
from tests.support import Subscriber, enose, wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "own-rig.md").read_text()


@contextmanager
def text_board(port, hello, blocks):
    with VirtualBoard(port) as board:
        thread = threading.Thread(target=board.play, args=(hello, blocks, math.inf, True))
        thread.start()
        try:
            yield
        finally:
            board.stop()
            thread.join()


def air_and_samples(array, samples):
    """Clean air at about fifty times real speed, and each gas put on the queue. No valve marks."""
    air = copy.deepcopy(array)  # so that the samples do not depend on how long the waits are
    while True:
        try:
            gas = samples.get(timeout=0.02)
        except queue.Empty:
            yield air.clean_air(1), None
        else:
            yield array.signal(gas if gas in array.gases else "methane", 100)[0], None


def test_the_walk_through(tmp_path, monkeypatch, broker, spawn):
    monkeypatch.chdir(tmp_path)
    page = PAGE.replace("/dev/ttyACM0", f"{tmp_path}/port").replace("mqtt://localhost", broker)
    Path("enose.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.S)[1])
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    array, samples, printed = SyntheticArray(12, 2.0), queue.Queue(), {}
    hello = hello_of(array)
    blocks = play_signals(hello, air_and_samples(array, samples))
    with text_board(tmp_path / "port", hello, blocks), Subscriber(broker) as listener:
        for line in lines:
            program, *args = shlex.split(line, comments=True)
            assert program == "enose"
            if args[-1] == "&":
                spawn(*args[:-1])
                listener.status(state="baseline")
            elif cue := re.search(r"# present (\w+)(?:, (\d) times)?", line):
                process = spawn(*args)
                wait_for(lambda p=process: re.search("Ready for|nose.*online", p.output))
                for _ in range(int(cue[2] or 1)):
                    samples.put(cue[1])
                assert process.wait(90) == 0, process.output
            else:
                done = enose(*args)
                assert done.returncode == 0, (line, done.stdout, done.stderr)
                printed[args[0]] = done.stdout
                if args[:2] == ["control", "stop"]:
                    listener.status(exposures=4, state="baseline")
        status = listener.status(learning=False)

    assert "12 channels at 2 Hz" in printed["doctor"]
    assert "accuracy: 100.0%" in printed["calibrate"]
    assert ": ethanol " in printed["classify"]
    ethanol, _, standard, blank, _ = listener.heard("classification")
    assert ethanol["best_guess"] == "ethanol"
    assert (standard["sample_id"], standard["best_guess"]) == ("jar-7", "acetone")
    assert blank["outcome"] == "no_response"
    assert (status["labels"], set(status["gases"]) - {"background"}) == (2, {"acetone", "ethanol"})


def test_real_recordings_teach_a_daemon_that_starts_with_nothing(tmp_path, solvents, broker, spawn):
    whiff = solvents / "ammonia" / "07.csv"  # it opens with a second, small exposure
    paths = [path for path in shuffled(recordings_in(solvents), 0) if path != whiff]
    hello, blocks = play_recordings(paths, WireFormat())
    turns, right = queue.Queue(), []
    # A recording is held back until the last one's request is answered, but for its first rows,
    # which end an exposure that its own file cut short.
    blocks = list(blocks)

    def paced():
        for block in blocks:
            yield block[:20]
            if block is not blocks[0]:
                turns.get(timeout=90)
            yield block[20:]

    port = tmp_path / "port"
    with text_board(port, hello, paced()), Subscriber(broker) as listener:
        spawn("run", "--port", port, "--mqtt", broker, "--state-dir", tmp_path / "state")
        for path in paths:
            (result,) = wait_for(lambda: listener.heard("classification")[len(right) :])
            right.append(result["best_guess"] == path.parent.name)
            if result["label_requested"]:
                answer = listener.ask(
                    "label", exposure_id=result["exposure_id"], gas=path.parent.name
                )
                assert answer["status"] == "ok"
            turns.put(None)
    assert listener.heard("classification")[0]["outcome"] == "untrained"
    assert np.mean(right[-SCORED:]) >= 0.75
