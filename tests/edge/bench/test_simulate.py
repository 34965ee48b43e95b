import numpy as np
import pytest
from click.testing import CliRunner

from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci
from edge.bench.simulation import play_signals
from edge.cli import main
from edge.device.sensing import Sensing
from firmware_bridge.decoder import Decoder
from firmware_bridge.link import SerialLink
from firmware_bridge.recording import write_recording
from firmware_bridge.samples import Block, Hello, Phase, join
from firmware_bridge.settings import WireFormat
from tests.firmware_bridge.support import HELLO, read_all, signal
from tests.support import wait_for


@pytest.fixture
def simulate(spawn, tmp_path):
    """Runs `enose simulate` to its end, and gives what a daemon's sensing makes of it."""

    def run(*args):
        port = tmp_path / "port"
        board = spawn("simulate", "--link", port, "--speed", "max", *args)
        wait_for(lambda: port.exists() or board.poll() is not None)
        with SerialLink(port) as link:
            events = Sensing(SignalSettings()).feed(read_all(link, Decoder(WireFormat())))
        assert board.wait() == 0
        assert not port.is_symlink()
        return events

    return run


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_batch_4_gives_exactly_161_exposures_in_file_order(simulate, uci):
    exposures = only(Exposure, simulate(uci / "batch4.dat"))
    assert len(exposures) == 161
    assert not any("gap" in exposure.flags for exposure in exposures)
    features = np.array([exposure.transients.ravel() for exposure in exposures])
    assert np.isclose(features, read_uci(uci / "batch4.dat").features, rtol=0.01).mean() > 0.99


def test_shuffling_plays_each_row_once_in_the_seeds_order(simulate, tmp_path):
    rows = SyntheticArray(2, 100.0).rows(6).features
    text = "".join(f"1 {' '.join(f'{k}:{v}' for k, v in enumerate(row, 1))}\n" for row in rows)
    (tmp_path / "a.dat").write_text(text)
    exposures = only(Exposure, simulate(tmp_path / "a.dat", "--shuffle", 3))
    order = np.random.default_rng(3).permutation(6)
    np.testing.assert_allclose([e.transients[0, 0] for e in exposures], rows[order, 0], rtol=0.01)


@pytest.mark.parametrize("protocol", [(), ("--text",)])
def test_with_no_file_it_plays_the_synthetic_array(simulate, protocol):
    events = simulate("--exposures", 3, "--channels", 4, *protocol)
    assert only(Hello, events) == [Hello(("s1", "s2", "s3", "s4"), 10.0, "volts")]
    assert [exposure.responded for exposure in only(Exposure, events)] == [True] * 3


def test_a_folder_of_unmarked_recordings_is_played_to_its_last_exposure(simulate, tmp_path):
    array, played = SyntheticArray(4), []
    (tmp_path / "gas").mkdir()
    for number in (2, 10):
        values = np.vstack([array.clean_air(30), array.signal("ethanol", 100)[0][:220]])
        block = Block(values, np.arange(len(values)) / 10)
        write_recording(tmp_path / "gas" / f"{number}.csv", Hello(tuple("wxyz"), 10.0), block)
        played.append(block)
    events = simulate(tmp_path / "gas")
    got = join(only(Block, events))
    np.testing.assert_allclose(got.values[: 2 * 520], join(played).values, rtol=1e-8)
    np.testing.assert_allclose(np.diff(got.time), 0.1)
    assert len(only(Exposure, events)) == 2


def test_a_last_purge_is_closed_by_baseline():
    block = signal(150)
    played = join(list(play_signals(HELLO, [(block.values, block.phase)])))
    assert (played.phase[149], played.phase[-1]) == (Phase.PURGE, Phase.BASELINE)


def test_sigterm_removes_the_link(spawn, tmp_path):
    board = spawn("simulate", "--link", tmp_path / "port")
    wait_for(lambda: "Waiting" in board.output)
    board.terminate()
    assert board.wait() == 0
    assert not (tmp_path / "port").is_symlink()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--speed 0", "above 0"),
        ("bad.csv", "bad.csv, line 2"),
        ("two.csv three.csv", "three.csv does not have the columns"),
        ("two.csv odd.dat", "not both"),
        ("odd.dat", "the eight of each sensor"),
        ("empty", "holds no"),
    ],
)
def test_bad_input_is_refused_before_a_port_is_made(tmp_path, monkeypatch, args, message):
    monkeypatch.chdir(tmp_path)
    files = {"bad.csv": "1,2\n1,x", "two.csv": "1,2", "three.csv": "1,2,3", "odd.dat": "1 1:5"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "empty").mkdir()
    result = CliRunner().invoke(main, ["simulate", "--link", "port", *args.split()])
    assert result.exit_code != 0
    assert message in result.output
    assert not (tmp_path / "port").is_symlink()
