"""Bench tests on a user's own recordings and models, and calibrating again from an export."""

import json
import tracemalloc

import numpy as np
import pytest

from benchmarks.commands import write_batch
from calibration.evaluation.lifetime import Conditions
from calibration.sources.synthetic import SyntheticArray
from edge.bench.replay import Inputs, open_bench
from edge.setup.folders import Choices
from edge.setup.install import open_readonly
from tests.device import calibrate, open_desk
from tests.recordings import GASES, enose, fill, report_of, sniff, write


def replay(*args, status=0):
    return json.loads(enose("replay", *args, "--json", status=status).stdout)


@pytest.mark.parametrize("lead", [20, 2])
def test_folders_are_replayed_from_a_source_a_state_folder_or_a_backup(tmp_path, lead):
    may, june = (fill(tmp_path / month, count=5, lead=lead) for month in ("may", "june"))
    (june / "ethanol" / "bad.csv").write_text("nothing")
    state, backup = tmp_path / "state", tmp_path / "nose.backup"
    report_of(may, "--state-dir", state)
    enose("export", backup, "--state-dir", state)
    stored = (state / "state.db").read_bytes()
    result = replay(may, june, "--report", tmp_path / "bench.html", "--dead-sensors", 0)
    assert (result["exposures"], result["accuracy"]) == (10, 1)
    assert list(result["skipped"]) == [str(june / "ethanol" / "bad.csv")]
    assert replay("--model", state, june) == replay("--model", backup, june) == result
    assert (state / "state.db").read_bytes() == stored
    assert replay(may, june, "--dead-sensors", 3)["gas_accuracy"] < result["gas_accuracy"]


def test_a_deployed_model_starts_with_its_labels_and_learns_though_it_was_frozen(tmp_path, broker):
    array, state = calibrate(tmp_path / "state"), tmp_path / "state"
    with open_desk(state, array) as desk:
        desk.ok("rename", gas="ethanol", to="spirit")
        desk.ok("label", exposure_id=desk.sniff("ethanol").exposure_id, gas="spirit")
        desk.ok("freeze")
    later = write_batch(tmp_path / "later.dat", array.rows(100, days=900))
    result = replay("--model", state, later)
    assert result["frozen_recall"]["ethanol"] == 0 < result["frozen_accuracy"]
    assert result["labels"] > 0
    assert replay("--model", state, later, "--mqtt", broker)["confusion"] == result["confusion"]


def test_two_whole_configs_are_compared_on_the_same_data(tmp_path):
    may, june = fill(tmp_path / "may"), fill(tmp_path / "june")
    for gas in GASES:
        write(june / gas / "weak.csv", sniff(gas, strength=0.1))
    (usual := tmp_path / "usual.toml").write_text("[learner]\nseed = 1")
    (deaf := tmp_path / "deaf.toml").write_text("[signal]\nthreshold = 0.2")
    options = may, june, "--config", usual, "--against", deaf, "--shuffles", 2
    result = replay(*options)
    assert (result["exposures"], result["against"]["exposures"]) == (8, 6)
    assert (result["learner"]["seed"], result["against"]["learner"]["seed"]) == (1, 0)
    assert "of 2 shuffles" in enose("replay", *options).stdout.splitlines()[-1]


def test_a_device_that_guesses_well_but_seldom_names_a_gas_does_not_pass(tmp_path):
    gases, rng = np.repeat(["a", "b"], 20), np.random.default_rng(0)
    for name, shift in (("cal", 0), ("shifted", 50)):
        features = rng.normal(10, 0.1, (40, 8))
        features[:, 0] += 3 * (gases == "a")
        features[:, 2:] += shift
        header = "gas," + ",".join(f"f{k}" for k in range(8))
        cells = np.column_stack([gases, features])
        np.savetxt(tmp_path / f"{name}.csv", cells, "%s", ",", header=header, comments="")
    tables = tmp_path / "cal.csv", tmp_path / "shifted.csv"
    result = replay(*tables, "--ignored", "100%", "--min-accuracy", "40%", status=8)
    assert result["gas_accuracy"] < 0.4 < result["accuracy"]


def test_targets_wait_on_disk(tmp_path):
    array = SyntheticArray()
    source = write_batch(tmp_path / "source.dat", array.rows(60))
    (long := tmp_path / "long.dat").write_text(source.read_text() * 100)
    with open_bench(Inputs(source, False, [source], Choices()), None) as bench:
        tracemalloc.start()
        bench.targets.add(long)
        stream = bench.stream(Conditions(shuffle=0))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held < 200 * len(stream.rows)  # where its features take 1024 bytes


@pytest.mark.parametrize("lead", [20, 2])
def test_an_export_calibrates_a_model_for_the_same_board_with_the_same_results(tmp_path, lead):
    folder, table = fill(tmp_path / "rec", "{gas}/{n}_50ppm.csv", lead=lead), tmp_path / "x.csv"
    (folder / "ethanol").rename(folder / "=ethanol, pure")
    states = [("--state-dir", tmp_path / name) for name in ("first", "second")]
    report_of(folder, *states[0])
    enose("export", table, "--examples", *states[0])
    assert '\n"=' not in table.read_text()
    assert report_of(table, *states[1])["with_ppm"] == 6
    first, second = (open_readonly(path).model.rig for _, path in states)
    for field in ("channels", "units", "rate_hz", "feature_set", "whole_seconds"):
        assert getattr(first, field) == getattr(second, field)
    later = fill(tmp_path / "later", lead=lead)
    assert (
        enose("classify", later, *states[0]).stdout == enose("classify", later, *states[1]).stdout
    )
    assert report_of(table, fill(tmp_path / "more", lead=lead))["exposures"] == 12


def test_an_export_has_the_labels_in_force_and_must_keep_its_columns(tmp_path):
    array, table = calibrate(tmp_path / "state"), tmp_path / "x.csv"
    with open_desk(tmp_path / "state", array) as desk:
        kept, withdrawn = (desk.sniff().exposure_id for _ in range(2))
        desk.ok("label", exposure_id=kept, gas="tea", ppm=5)
        desk.ok("label", exposure_id=withdrawn, gas="coffee")
        desk.ok("withdraw", exposure_id=withdrawn)
    enose("export", table, "--examples", "--state-dir", tmp_path / "state")
    gases = report_of(table, "--state-dir", tmp_path / "again")["gases"]
    with open_desk(tmp_path / "again", array) as desk:
        assert desk.sniff().exposure_id == 3
        desk.ok("label", exposure_id=3, gas="rum")
    recognizer = open_readonly(tmp_path / "again").model.existing()
    assert (recognizer.labelled_ids, recognizer.example_of(1)[2:]) == ([1, 3], ("tea", 5))
    (ours,), (theirs,) = (
        recognizer.unlabelled(),
        open_readonly(tmp_path / "state").model.existing().unlabelled(),
    )
    assert (ours.features == theirs.features).all()
    assert (gases["tea"], "coffee" in gases) == (1, False)
    table.write_text(table.read_text().replace("_ratio", "_other", 1))
    assert "export it again" in enose("calibrate", table, status=1).stderr
