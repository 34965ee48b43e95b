"""`enose doctor` on the made-up inputs beside the public data, and on the public data itself."""

import json
import os
import pty
import tty
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from edge.cli import main
from edge.device.sensing import Sensing
from edge.setup.inspection import files_in
from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.link import SerialLink
from firmware_bridge.reader import read
from firmware_bridge.recording import read_recording
from firmware_bridge.samples import Block, default_names, join
from tests.conftest import public_data

MQ = ["MQ2", "MQ3", "MQ7", "MQ135"]
BANKS = [f"Bank A {gas}" for gas in ("NO2", "ETH", "VOC", "CO")]
BANKS += [f"Bank B {gas}" for gas in ("CO", "ETH", "VOC")]
# case -> channels, rate, whether it has the climate, and a typical first reading
BOARDS = {
    "block-per-sample": (["Gas resistance"], 2, True, 80_000),
    "derived-columns": (["gas [Ohm]"], 2, True, 80_000),
    "esphome-log": (["Box Gas A", "Box Gas B"], 1, True, 80_000),
    "heater-steps": ([f"step {n}" for n in range(10)], 0.5, True, 90_000),
    "plx-daq-three": (["MQ2", "MQ3", "MQ135"], 2, False, 210),
    "row-per-sensor": ([f"sensor {n}" for n in range(8)], 2, True, 90_000),
    "short-names": (["voc", "no2", "eth"], 4, True, 1.05),
    "start-64-then-climate": ([*default_names(64)], 2, True, 9000),
    "tag-glued-to-first-value": ([*default_names(4)], 4, False, 2.1),
    "two-lines-per-sample": (BANKS, 2, False, 2.1),
    "unit-after-value": (["s1"], 2, True, 80_000),
}


@pytest.fixture
def inputs():
    """`ENOSE_INPUTS`, or `shared/inputs` beside the checkout."""
    beside = Path(__file__).parents[4] / "shared" / "inputs"
    if not (folder := Path(os.environ.get("ENOSE_INPUTS", beside))).is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


def doctor(path, status=0):
    result = CliRunner().invoke(main, ["doctor", str(path), "--json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def through_a_terminal(text, pace):
    """The lines pass through a real pseudo-terminal, but the decoder is told when they were due."""
    board, terminal = pty.openpty()
    tty.setraw(terminal)
    decoder, events, lines = Decoder(WireFormat()), [], text.splitlines(keepends=True)
    with SerialLink(os.ttyname(terminal)) as link:
        received = b""
        for start in range(0, len(text), 4000):
            os.write(board, text[start : start + 4000])
            while len(received) < min(len(text), start + 4000):
                received += link.read()
    os.close(board)
    os.close(terminal)
    for n, line in enumerate(lines):
        events += decoder.feed(received[: len(line)], n / pace)
        received = received[len(line) :]
    return events


@pytest.mark.parametrize("case", BOARDS)
def test_a_board_reads_the_same_on_a_port_and_as_a_file(inputs, case):
    channels, rate_hz, has_climate, level = BOARDS[case]
    path, pace = inputs / case / "board.txt", float((inputs / case / "pace.txt").read_text())
    hello, *blocks = events = through_a_terminal(path.read_bytes(), pace)
    live, (_, saved) = join(blocks), read_recording(path, WireFormat())
    assert all(isinstance(block, Block) for block in blocks)
    assert (list(hello.channels), hello.rate_hz) == (channels, rate_hz)
    assert live.values[0, 0] == pytest.approx(level, rel=0.02)
    assert (live.temperature is not None, live.humidity is not None) == (has_climate, has_climate)
    for name in ("values", "temperature", "humidity"):
        np.testing.assert_array_equal(getattr(saved, name), getattr(live, name))
    sensing = Sensing(SignalSettings())
    found = [*sensing.feed(events), *sensing.segmenter.finish()]
    (exposure,) = [event for event in found if isinstance(event, Exposure)]
    assert not exposure.faults
    report = doctor(path)
    assert (report["channels"], report["exposures"]) == (channels, 1)
    assert report["rate_hz"] == rate_hz or "1 Hz is assumed" in report["notes"][-1]


def test_every_board_is_among_those(inputs):
    assert {path.parent.name for path in inputs.glob("*/board.txt")} == set(BOARDS)


@pytest.mark.parametrize(
    ("path", "channels", "rate_hz", "ignored", "exposures"),
    [
        ("clock-restarts-in-file/sniff.csv", MQ, 2, [], 2),
        ("monitor-stamps/sniff.txt", [*default_names(4)], 5, [], 1),
        ("units-in-cells/sniff.csv", MQ, 2, ["Pressure"], 1),
        ("edge-impulse-json/rec", MQ, 2, [], 6),
        (
            "bmerawdata/rec",
            [f"sensor {n}" for n in range(4)],
            1,
            ["Sensor Index", "Heater Profile Step Index"],
            6,
        ),
        (
            "pen3-nos/rec",
            ["S1", "S2", "S3", "S4"],
            1,
            ["Dilution", "ChamberFlow", "marker", "counter"],
            None,
        ),
    ],
)
def test_recordings(inputs, path, channels, rate_hz, ignored, exposures):
    report = doctor(inputs / path)
    assert (report["channels"], report["rate_hz"]) == (channels, rate_hz)
    assert list(report["ignored"]) == ignored
    if exposures:
        assert report["exposures"] == exposures
    else:
        assert report["calibrate"]["gases"] == {"acetone": 3, "ethanol": 3}


@pytest.mark.parametrize(
    ("case", "ignored"),
    [
        ("counter-as-feature", ["No", "replicate"]),
        ("multiline-note", ["notes"]),
        ("nfd-name", []),
        ("text-column", ["board"]),
    ],
)
def test_tables(inputs, case, ignored):
    report = doctor(inputs / f"table-{case}" / "table.csv")
    assert (report["features"], list(report["ignored"])) == (MQ, ignored)
    assert list(report["gases"].values()) == [6, 6]


def test_one_bad_file_is_named_and_the_rest_are_read(inputs):
    report = doctor(inputs / "one-bad-cell-stops-folder/rec", status=1)
    (problem,) = [file["problem"] for file in report["files"] if "problem" in file]
    assert "ethanol/1.csv, line 42" in problem
    assert report["exposures"] == 5


@pytest.mark.parametrize(
    ("name", "files", "channels"),
    [
        ("smellnet", 300, 8),
        ("coffee", 58, 8),
        ("ai-nose-rooms", 1052, 6),
        ("bme688-scans", 6, 50),
        ("tgs-hops", 30, 7),
        ("mq-solvents/acetone", 12, 8),
        ("bme688-devkit", 28, 80),
    ],
)
def test_public_recordings_are_read_as_published(name, files, channels):
    paths = [path for path in files_in(public_data(name)) if path.stat().st_size]
    recordings = [read(path) for path in paths[:: 1 + files // 100]]
    assert len(paths) == files
    assert [*map(len, {recording.hello.channels for recording in recordings})] == [channels]
    assert all(sum(map(len, run)) for recording in recordings[::3] for run in recording.runs())


def test_twin_boards_has_eighty_features():
    report = doctor(public_data("twin-boards") / "features.csv")
    assert (len(report["features"]), report["features"][0]) == (80, "s1_mean")


def test_doctor_says_why_each_column_is_left_out(tmp_path):
    (tmp_path / "a.csv").write_text("No,MQ2,MQ3,Temp,Altitude\n1,2,3,21,80\n2,2,3,21,80\n")
    (tmp_path / "b.csv").write_text("gas,MQ2,jar\ntea,1,\x1b[2J\nrum,2,x\n")
    (tmp_path / "c.csv").write_text("")
    result = CliRunner().invoke(main, ["doctor", str(tmp_path)])
    words = " ".join(result.output.split())
    assert result.exit_code == 1
    assert "channels (2, at 1 Hz): MQ2, MQ3 with temperature" in words
    assert "No a counter or an identifier Altitude altitude note: nothing gives its rate" in words
    assert "2 exposures of 2 gases: rum, tea left out: jar text, not numbers" in words
    assert "c.csv: it has no rows" in words
