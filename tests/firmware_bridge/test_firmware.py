"""The reference sketch, built with Debian's AVR tools, run in simavr, and read by the decoder."""

import shutil
import subprocess
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import firmware_bridge
from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.frames import encode_timing
from firmware_bridge.samples import Hello, Phase, default_names, join
from firmware_bridge.settings import Valves

FIRMWARE = Path(firmware_bridge.__file__).parent / "firmware"
TIMING = encode_timing(Valves(baseline_seconds=0.2, sample_seconds=0.3, purge_seconds=0.4))
STOP = encode_timing(Valves(baseline_seconds=0, sample_seconds=0, purge_seconds=0))


@pytest.fixture(scope="module")
def mega(tmp_path_factory):
    """Runs the board with some input. Gives its blocks, and its events as (name, value, ms)."""
    tools = all(map(shutil.which, ("make", "cc", "avr-g++")))
    folders = ("/usr/include/simavr", "/usr/share/arduino/hardware/arduino/avr")
    if not (tools and all(Path(folder).is_dir() for folder in folders)):
        pytest.skip("needs make, gcc, gcc-avr, avr-libc, arduino-core-avr and libsimavr-dev")
    build = tmp_path_factory.mktemp("firmware")
    subprocess.run(["make", "-s", "-C", FIRMWARE, f"BUILD={build}"], check=True)
    harness = Path(__file__).with_name("mega.c")
    subprocess.run(["cc", harness, "-o", build / "mega", "-lsimavr"], check=True)

    def run(milliseconds, host=b""):
        command = [build / "mega", build / "enose_mega.elf", str(milliseconds), build / "uart"]
        log = subprocess.run(command, input=host, capture_output=True, check=True).stderr.decode()
        lines = [line.split() for line in log.splitlines() if line.startswith("event")]
        decoder = Decoder(WireFormat())
        hello, *blocks = decoder.feed((build / "uart").read_bytes(), 0.0)
        assert hello == Hello(default_names(16), 100.0, "counts")
        assert (decoder.lost_frames, decoder.bad_bytes) == (0, 0)
        return blocks, [(name, int(value), float(ms)) for _, name, value, ms in lines]

    return run


def phase_lengths(blocks):
    marks = [None if b.phase is None else b.phase[n] for b in blocks for n in range(len(b))]
    return [(phase, len(list(run))) for phase, run in groupby(marks)]


def test_it_samples_each_input_evenly_at_100_hz(mega):
    blocks, events = mega(2200)
    block = join(blocks)
    assert 215 <= len(block) <= 220  # the port keeps up, hellos and all
    assert np.allclose(block.values, 1023 * 0.05 * np.arange(1, 17), atol=1)
    instants = [ms for name, _, ms in events if name == "A0"][::2]
    assert np.allclose(np.diff(instants), 10, atol=0.2)


def test_noise_and_damaged_commands_open_no_valve(mega):
    damaged = TIMING[:9] + b"\x01" + TIMING[10:]
    blocks, events = mega(900, b"AT\rAT+GCAP\r" + damaged)
    assert all(block.phase is None for block in blocks)
    assert not [event for event in events if event[0] != "A0" and event[1]]


def test_the_host_sets_the_valve_timing_and_may_repeat_itself(mega):
    blocks, events = mega(1700, b"\xf5\xfanoise" + (TIMING + bytes(100)) * 8)
    cycle = [(Phase.BASELINE, 20), (Phase.SAMPLE, 30), (Phase.PURGE, 40)]
    assert phase_lengths(blocks)[1:6] == cycle + cycle[:2]
    moves = [event for event in events if event[0] != "A0" and event[2] > 100][:4]
    assert [move[:2] for move in moves] == [
        ("sample", 1),
        ("sample", 0),
        ("purge", 1),
        ("purge", 0),
    ]
    assert np.allclose(np.diff([move[2] for move in moves]), [300, 0, 400], atol=1)


def test_stopping_lets_the_exposure_and_its_purge_finish(mega):
    blocks, _ = mega(1400, TIMING + bytes(300) + STOP)
    lengths = phase_lengths(blocks)
    assert lengths[2:4] == [(Phase.SAMPLE, 30), (Phase.PURGE, 40)]
    assert lengths[-1][0] is None
