"""`enose record`, `calibrate` and `classify`, and the sensing that they share with the daemon."""

import json
import math
import shutil

import numpy as np
import pytest

from benchmarks.real_rigs import from_nothing, hops_config, shuffled
from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from calibration.sources.synthetic import SyntheticArray
from edge.bench.harness import playing_board
from edge.bench.simulation import hello_of, play_signals
from edge.device.sensing import Sensing
from edge.setup.folders import recordings_in
from edge.setup.install import open_readonly
from edge.setup.recordings import events_in, exposures_in
from firmware_bridge.samples import Hello, join
from firmware_bridge.settings import WireFormat
from tests.device import open_desk
from tests.recordings import enose, write
from tests.rigs import Rig, exposures_among

GASES = "acetone", "ammonia", "ethanol"


@pytest.fixture
def folder(tmp_path):
    """Bare recordings, four of each gas: no clock, no marks, 1 Hz."""
    array = SyntheticArray(8, 1.0)
    for number in range(4):
        for gas in GASES:
            values = np.vstack([array.clean_air(15), array.signal(gas, 80 + 10 * number)[0]])
            write(tmp_path / "data" / gas / f"{number}.csv", values)
    return tmp_path / "data"


def test_calibrate_then_classify_with_no_config(folder, tmp_path):
    write(folder / "acetone" / "air.CSV", SyntheticArray(8, 1.0).clean_air(60))
    (folder / "acetone" / "._0.csv").write_bytes(b"\0\5\26\7")
    (folder / "notes.txt").write_text("not a recording")
    state = tmp_path / "state"
    report = json.loads(enose("calibrate", folder, folder, "--state-dir", state, "--json").stdout)
    assert (report["gases"], report["folds"]) == (dict.fromkeys(GASES, 4), 12)
    assert (report["accuracy"], report["confusions"]) == (1, [])
    assert report["baseline_accuracy"] < 0.7
    assert list(report["skipped"]) == [str(folder / "acetone" / "air.CSV")]

    stored = {path: path.read_bytes() for path in state.glob("*.db")}
    files = [*(folder / gas / "1.csv" for gas in GASES), folder / "acetone" / "air.CSV"]
    result = enose("classify", *files, "--state-dir", state, "--json")
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(m["gas"], m["sample_id"]) for m in messages] == [
        (path.parent.name, str(path)) for path in files[:3]
    ]
    assert "air.CSV: no exposure" in result.stderr
    assert stored
    assert stored == {path: path.read_bytes() for path in stored}


def test_named_columns_may_come_in_any_order(folder, tmp_path):
    before = enose("calibrate", folder, "--state-dir", tmp_path / "state").stdout
    path = folder / "ethanol" / "2.csv"
    rows = [line.upper().split(",")[::-1] for line in path.read_text().splitlines()]
    path.write_text("\r\n".join(";".join(row).replace(".", ",") for row in rows), "utf-8-sig")
    assert enose("calibrate", folder, "--state-dir", tmp_path / "state").stdout == before
    assert "2.csv: ethanol" in enose("classify", path, "--state-dir", tmp_path / "state").stdout


def test_the_report_names_confusions_and_what_it_could_not_score(folder):
    shutil.move(folder / "acetone" / "3.csv", folder / "ethanol" / "mislaid.csv")
    (folder / "rare").mkdir()
    shutil.move(folder / "ammonia" / "3.csv", folder / "rare")
    printed = enose("calibrate", folder).stdout
    assert "ethanol taken for acetone: 1" in printed
    assert "only one recording: rare" in printed
    assert "Nothing was saved" in printed


def test_classify_carries_on_past_files_that_it_cannot_use(folder, tmp_path):
    enose("calibrate", folder, "--state-dir", tmp_path / "state")
    write(tmp_path / "other.csv", SyntheticArray(5, 1.0).clean_air(30))
    files = tmp_path / "absent.csv", tmp_path / "other.csv", folder / "ethanol" / "0.csv"
    result = enose("classify", *files, "--state-dir", tmp_path / "state", status=1)
    assert "absent.csv: No such file" in result.stderr
    assert "other.csv: the model is for 8 channels" in result.stderr
    assert "0.csv: ethanol" in result.stdout


def test_calibrate_refuses_what_it_cannot_learn(folder, tmp_path):
    def refusal(*sources):
        return enose("calibrate", *sources, "--state-dir", tmp_path / "state", status=1).stderr

    assert "a folder for each gas" in refusal(folder / "acetone")
    assert "no line names a 'gas' column" in refusal(folder / "acetone" / "0.csv")
    for gas in GASES[1:]:
        shutil.rmtree(folder / gas)
    assert "at least two gases" in refusal(folder)
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("width", [1, 5, 16, 21])
def test_a_table_of_any_width_can_be_calibrated_replayed_and_classified(folder, tmp_path, width):
    table, bare, state = tmp_path / "table.csv", tmp_path / "bare.csv", tmp_path / "state"
    gases = np.resize(["tea", "coffee"], 30)
    features = np.random.default_rng(0).normal(5, 0.2, (30, width)) + 4 * (gases == "tea")[:, None]
    header = ",".join(f"f{k}" for k in range(width))
    cells = np.column_stack([features, gases])
    np.savetxt(table, cells, "%s", ",", header=f"{header},Gas name", comments="")
    np.savetxt(bare, features, "%s", ",", header=header, comments="")
    report = json.loads(enose("calibrate", table, "--state-dir", state, "--json").stdout)
    assert (report["features"], report["accuracy"]) == (width, 1)
    assert json.loads(enose("replay", table, table, "--json").stdout)["accuracy"] == 1
    lines = enose("classify", table, bare, "--state-dir", state, "--json").stdout.splitlines()
    assert [json.loads(line)["best_guess"] for line in lines] == [*gases, *gases]
    recording = folder / "acetone" / "0.csv"
    assert "the model " in enose("classify", recording, "--state-dir", state, status=1).stderr
    assert open_readonly(state).model.rig.mismatch(Hello(("a",), 1.0))


def test_a_tables_named_features_may_come_in_any_order(tmp_path):
    first, turned, state = tmp_path / "first.csv", tmp_path / "turned.csv", tmp_path / "state"
    first.write_text("gas,peak,area\ntea,1,9\ncoffee,9,1\n")
    turned.write_text("Area,Peak,gas\n8,1,tea\n1,8,coffee\n")
    report = enose("calibrate", first, turned, "--state-dir", state, "--json").stdout
    assert json.loads(report)["accuracy"] == 1
    lines = enose("classify", turned, "--state-dir", state, "--json").stdout.splitlines()
    assert [json.loads(line)["best_guess"] for line in lines] == ["tea", "coffee"]


def test_a_feature_table_replaces_a_taught_model_only_when_told_to(tmp_path):
    array, table, state = SyntheticArray(2), tmp_path / "table.csv", tmp_path / "state"
    rows = array.rows(60)
    cells = np.column_stack([rows.gases, rows.ppm, rows.features])
    np.savetxt(table, cells, "%s", ",", header="gas,ppm" + ",f" * 16, comments="")
    report = json.loads(enose("calibrate", table, "--state-dir", state, "--json").stdout)
    assert (report["exposures"], report["channels"], report["baseline_accuracy"]) == (60, 2, None)
    with open_desk(state, array) as desk:
        desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="coffee")
    assert "--replace" in enose("calibrate", table, "--state-dir", state, status=1).stderr
    assert "coffee" in open_readonly(state).model.gases
    enose("calibrate", table, "--state-dir", state, "--replace")
    assert "coffee" not in open_readonly(state).model.gases


@pytest.mark.parametrize("marked", [True, False])
def test_recordings_read_back_with_the_features_that_were_live(tmp_path, marked):
    rig, hello = Rig(4, 5.0, polarity="mixed"), Hello(("a", "b", "c", "d"), 5.0)
    values, marks = rig.signal((99, 0), (30, 1), (25, 0), (30, 1e-300), (99, 0), (30, 2), (99, 0))
    block = join(list(play_signals(hello, [(values, marks if marked else None)])))
    live = [e for e in exposures_among(events_in(hello, block, SignalSettings())) if e.responded]
    (tmp_path / "tea").mkdir()
    (tmp_path / "tea" / "7.csv").write_text("kept")
    with playing_board((hello, iter([block])), math.inf) as port:
        options = "--out", tmp_path, "--count", 2, "--ppm", 2.5, "--json"
        result = enose("record", "tea", "--port", port, *options)
    paths = [json.loads(line)["path"] for line in result.stdout.splitlines()]
    assert paths == [str(tmp_path / "tea" / name) for name in ("8_2.5ppm.csv", "9_2.5ppm.csv")]
    assert ("Not saved: no response" in result.stderr) == marked
    for path, exposure in zip(paths, live, strict=True):
        same_rig, (saved,) = exposures_in(path, WireFormat(), SignalSettings())
        assert same_rig == hello
        assert saved.transients.ravel() == pytest.approx(exposure.transients.ravel(), 1e-4)


def test_record_keeps_to_its_folder(tmp_path):
    array = SyntheticArray(2)
    blocks = play_signals(hello_of(array), [array.signal("ethanol", 50)])
    with playing_board((hello_of(array), blocks), math.inf) as port:
        result = enose("record", "../up", "--port", port, "--out", tmp_path / "out", status=1)
    assert "cannot name a folder" in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_new_connection_keeps_the_segmenter_unless_the_array_changed():
    array = SyntheticArray(4)
    hello, sensing = hello_of(array), Sensing(SignalSettings())
    (block,) = play_signals(hello, [array.signal("ethanol", 50)])
    sensing.feed([hello, block[:100]])
    segmenter = sensing.segmenter
    assert "gap" in sensing.interrupt()[-1].flags
    whole = sensing.feed([hello, block])[-1]
    assert isinstance(whole, Exposure)
    assert (whole.flags, sensing.segmenter) == ((), segmenter)
    sensing.feed([Hello(("a",), 1.0)])
    assert sensing.segmenter is not segmenter


def test_mq_solvents_needs_no_config(solvents):
    report = json.loads(enose("calibrate", solvents, "--json").stdout)
    assert (report["exposures"], report["folds"], report["skipped"]) == (72, 72, {})
    assert report["accuracy"] >= 0.95
    assert report["chance"] < report["baseline_accuracy"] < 0.7


def test_mq_solvents_played_end_to_end_teach_a_pipeline_with_no_model(solvents):
    runs = [from_nothing(shuffled(recordings_in(solvents), seed))[0] for seed in range(4)]
    assert {len(right) for right in runs} <= {72, 73}
    assert np.mean([right[-24:] for right in runs]) >= 0.8  # benchmarks.real_rigs runs 20


def test_tgs_hops_gives_an_exposure_for_each_cycle_with_the_documented_config(hops):
    config = hops_config()
    for path in hops.glob("*.csv"):
        # Some files log each marker two or three times, so count the ends of runs of them.
        markers = [line for line in path.read_text().splitlines() if "CICLO" in line]
        cycles = "".join("(" if "INICIADO" in line else ")" for line in markers).count("()")
        _, exposures = exposures_in(path, config.wire, config.signal)
        assert [exposure.responded for exposure in exposures] == [True] * cycles
