"""Folders of recordings as people bring them, through `calibrate` and `classify`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from calibration.signals.settings import SignalSettings
from edge.config import Config
from edge.setup import naming
from edge.setup.folders import Choices, list_folders, read_examples
from edge.setup.install import open_readonly
from edge.setup.recordings import exposures_in
from firmware_bridge.reader import Recording
from firmware_bridge.settings import WireFormat
from tests.conftest import public_data
from tests.recordings import GASES, enose, fill, report_of, sniff, write


def results_of(*args):
    return [json.loads(line) for line in enose("classify", *args, "--json").stdout.splitlines()]


@pytest.mark.parametrize("purge", [0, 90])
def test_files_that_start_at_the_onset_are_one_sample_each_now_and_later(tmp_path, purge):
    folder, state = fill(tmp_path / "rec", lead=2, purge=purge), tmp_path / "state"
    report = report_of(folder, "--state-dir", state)
    assert (report["gases"], report["accuracy"]) == (dict.fromkeys(GASES, 3), 1)
    assert (report["whole_files"], report["baseline_accuracy"]) == (True, None)
    assert "Each file is one sample" in enose("calibrate", folder).stdout
    later = write(tmp_path / "later.csv", sniff("ethanol", lead=2, purge=purge, seed="later"))
    (result,) = results_of(later, "--state-dir", state)
    assert (result["best_guess"], result["flags"]) == ("ethanol", ["whole_sample"])


def test_a_model_of_whole_files_names_no_exposure_that_was_measured_otherwise(tmp_path):
    report_of(fill(tmp_path / "rec", lead=2), "--state-dir", tmp_path / "state")
    path, pipeline = write(tmp_path / "x.csv", sniff("ethanol")), open_readonly(tmp_path / "state")
    pipeline.hello, (found,) = exposures_in(path, WireFormat(), SignalSettings())
    result = pipeline.preview(found)
    assert (result.outcome, result.gas) == ("fault", None)


def test_the_folder_decides_as_a_whole_unless_it_is_overruled(tmp_path):
    folder = fill(tmp_path)
    odd = write(folder / "ethanol" / "odd.csv", sniff("ethanol", lead=2, purge=0))
    for n in range(5):
        write(folder / "air" / f"{n}.csv", sniff("ethanol", lead=100, seed=str(n))[:90])
    report = report_of(folder)
    assert (report["whole_files"], report["exposures"]) == (False, 6)
    assert "no exposure" in report["skipped"][str(odd)]
    assert report_of(folder, "--whole-files")["exposures"] == 12


def test_the_layout_of_each_short_file_is_worked_out_once(tmp_path, monkeypatch):
    folder, found, find = fill(tmp_path, lead=2), [], Recording._find_layout
    monkeypatch.setattr(Recording, "_find_layout", lambda r: found.append(r.path) or find(r))
    read_examples(list_folders([folder], Config(), Choices()), Config(), Choices())
    assert sorted(found) == sorted(folder.glob("*/*.csv"))


def test_valve_marks_in_the_last_file_overrule_a_vote_that_was_already_settled(tmp_path):
    folder = fill(tmp_path, lead=2, count=6)
    for gas in GASES:
        rows = np.column_stack([np.repeat([0, 1, 2], [20, 60, 60]), sniff(gas)])
        path, header = folder / max(GASES) / f"z{gas}.csv", "phase,MQ0,MQ1,MQ2,MQ3"
        np.savetxt(path, rows, "%g", ",", header=header, comments="")
    listed = list_folders([folder], Config(), Choices())
    read_examples(listed, Config(), Choices())
    assert listed.whole_seconds is None
    assert not any("whole_sample" in each.exposure.flags for each in listed.examples)
    assert sum(each.file.path.name[0] == "z" for each in listed.examples) == len(GASES)


@pytest.mark.parametrize(
    "pattern",
    [
        "{gas}_{n}.csv",
        "{gas}{n}.txt",
        "{gas}_rep{n}.csv",
        "2027-01-0{n}_{gas}.csv",
        "00{n} {gas}.csv",
        "day{n}/{gas}.csv",
        "{gas} ({n}).csv",
        "{gas}.7f3a{n}c.csv",
        "{gas}/day{n}/1.csv",
        "{gas}/run_{n}.csv",
        "training/{gas}/{n}.csv",
        "training/{gas}-{n}.csv",
    ],
)
def test_the_gas_is_found_wherever_the_path_has_it(tmp_path, pattern):
    assert report_of(fill(tmp_path, pattern))["gases"] == dict.fromkeys(GASES, 3)


def test_names_that_could_be_gases_lose_to_folders_and_the_option_is_named(tmp_path):
    fill(fill(tmp_path, "{gas}/low_{n}.csv"), "{gas}/high_{n}.csv")
    report = report_of(tmp_path)
    assert list(report["gases"]) == list(GASES)
    assert "--gas-from name" in " ".join(report["notes"])
    assert list(report_of(tmp_path, "--gas-from", "name")["gases"]) == ["high", "low"]
    assert naming.gases_by_name([Path("co2.csv"), Path("co_1.csv")]) == ["co2", "co"]
    dated = [Path(f"2027-01-02_1015_{n}-propanol.csv") for n in (1, 2)]
    assert naming.gases_by_name(dated) == ["1-propanol", "2-propanol"]


def test_folders_inside_a_gases_folder_are_never_taken_for_gases_in_silence(tmp_path):
    folder = fill(tmp_path / "rec")
    write(folder / "ethanol" / "day2" / "1.csv", sniff("ethanol"))
    spoiled = write(folder / "ethanol" / "spoiled" / "1.csv", sniff("acetone"))
    report = report_of(folder)
    assert (report["gases"], list(report["skipped"])) == (
        {"acetone": 3, "ethanol": 4},
        [str(spoiled)],
    )
    jars = fill(fill(tmp_path / "jars", "{gas}/big/{n}.csv"), "{gas}/small/{n}.csv")
    assert "--gas-from top-folder" in report_of(jars)["notes"][-1]
    report = report_of(jars, "--gas-from", "top-folder")
    assert (report["gases"], report["folds"]) == (dict.fromkeys(GASES, 6), 2)


def test_an_instruments_own_labels_name_the_gases(tmp_path):
    columns = [
        {"name": name}
        for name in ("Sensor Index", "Time Since PowerOn", "Resistance Gassensor", "Label Tag")
    ]
    for n in range(3):
        rows = [
            [sensor, 1000 * second, 1e5 * value, 1 + (second >= 60)]
            for second, row in enumerate(
                np.vstack([sniff(gas, 2, 58, 0, seed=str(n)) for gas in GASES])
            )
            for sensor, value in enumerate(row)
        ]
        body = {"rawDataBody": {"dataColumns": columns, "dataBlock": rows}}
        labels = [{"labelTag": tag, "labelName": gas} for tag, gas in enumerate(GASES, 1)]
        (tmp_path / f"board_{n}.bmerawdata").write_text(json.dumps(body))
        (tmp_path / f"board_{n}.bmelabelinfo").write_text(json.dumps({"labelInformation": labels}))
    report = report_of(tmp_path, "--state-dir", tmp_path / "state")
    assert (report["gases"], report["folds"], report["accuracy"]) == (dict.fromkeys(GASES, 3), 3, 1)
    assert results_of(tmp_path, "--state-dir", tmp_path / "state")[-1]["score"]["accuracy"] == 1


def test_places_and_sittings_are_held_out_whole(tmp_path):
    for place in ("attic", "cellar"):
        fill(tmp_path / "places", place + "/{gas}.165774269{n}.csv")
    report = report_of(tmp_path / "places")
    assert (report["held_out_by"], report["folds"], report["caveats"]) == ("folder", 2, [])
    one = report_of(tmp_path / "places" / "attic")
    assert (one["held_out_by"], "one sitting" in one["caveats"][0]) == ("recording", True)
    for day in (1, 2):
        fill(tmp_path / "days", f"{{gas}}/2026-05-0{day}_10-0{{n}}.csv")
    report = report_of(tmp_path / "days")
    assert (report["held_out_by"], report["folds"]) == ("sitting", 4)


def test_a_copy_of_a_file_is_held_out_with_it(tmp_path):
    shutil.copy(fill(tmp_path) / "ethanol" / "0.csv", tmp_path / "ethanol" / "0 - Copy.csv")
    report = report_of(tmp_path)
    assert (report["exposures"], report["folds"]) == (7, 6)


def test_a_table_is_held_out_by_board_and_its_counter_is_no_feature(tmp_path):
    noise = np.random.default_rng(0).normal(size=(60, 2))
    lines = [f"{n},B{n % 3},{GASES[n // 30]},{x},{y}" for n, (x, y) in enumerate(noise)]
    (tmp_path / "table.csv").write_text("\n".join(["No,Board,gas,x,y", *lines]))
    report = report_of(tmp_path)
    assert (report["features"], report["held_out_by"], report["folds"]) == (2, "Board", 3)
    assert report["accuracy"] < 0.75


def test_bad_files_are_named_and_the_rest_are_used(tmp_path):
    folder = fill(tmp_path / "rec", count=4)
    lines = (bad := folder / "ethanol" / "1.csv").read_text().splitlines()
    bad.write_text("\n".join([*lines[:41], lines[41].replace(",", ",1.", 1), *lines[42:]]))
    write(folder / "acetone" / "0.csv", sniff("acetone")[:, :3])
    (folder / "acetone" / "empty.csv").touch()
    (folder / "acetone" / "gone.csv").symlink_to("nowhere")
    report = report_of(folder)
    why = {Path(path).name: cause for path, cause in report["skipped"].items()}
    assert (report["exposures"], report["channels"]) == (6, 4)
    assert why.keys() == {"0.csv", "1.csv", "empty.csv", "gone.csv"}
    assert why["1.csv"].startswith("line 42")
    assert "differs from the other recordings" in why["0.csv"]


def test_a_concentration_in_the_name_is_learned(tmp_path):
    for gas in GASES:
        for ppm in (20, 40, 80, 160):
            path = tmp_path / "rec" / gas / f"1_{ppm}ppm.csv"
            write(path, sniff(gas, strength=(ppm / 80) ** 0.5, seed=str(ppm)))
    assert report_of(tmp_path / "rec", "--state-dir", tmp_path / "state")["with_ppm"] == 8
    later = write(tmp_path / "x.csv", sniff("ethanol", strength=0.75**0.5))
    assert results_of(later, "--state-dir", tmp_path / "state")[0]["ppm"] == pytest.approx(60, 0.25)


def test_classify_scores_a_labelled_folder_and_no_other(tmp_path):
    state, test = ("--state-dir", tmp_path / "state"), tmp_path / "test"
    report_of(fill(tmp_path / "rec", count=5), *state)
    shutil.copytree(tmp_path / "rec", test)
    shutil.move(test / "acetone" / "0.csv", test / "ethanol" / "mislaid.csv")
    write(test / "acetone" / "missed.csv", sniff("acetone", lead=100)[:90])
    *results, last = results_of(test, *state)
    assert [result["known_gas"] for result in results] == ["acetone"] * 4 + ["ethanol"] * 6
    counts = [last["score"][key] for key in ("exposures", "right", "wrong", "unnamed")]
    assert counts == [11, 9, 1, 1]
    assert "81.8%" in enose("classify", test, *state).stdout.splitlines()[-1]
    write(tmp_path / "today" / "sniff_1.csv", sniff("ethanol"))
    assert [result["known_gas"] for result in results_of(tmp_path / "today", *state)] == [None]


@pytest.mark.parametrize(
    ("name", "exposures", "gases", "whole_files", "held_out_by"),
    [
        ("ai-nose-rooms/office", 396, 8, True, "recording"),
        ("twin-boards", 640, 4, False, "board"),
    ],
)
def test_public_data_calibrates_as_published(name, exposures, gases, whole_files, held_out_by):
    report = report_of(public_data(name))
    assert (report["exposures"], len(report["gases"]), report["skipped"]) == (exposures, gases, {})
    assert (report["whole_files"], report["held_out_by"]) == (whole_files, held_out_by)
    assert report["accuracy"] > report["chance"] + 0.1


def test_steady_gases_are_told_apart_by_their_levels(tmp_path):
    rng = np.random.default_rng(0)
    for gas, levels in {"a": (200, 100), "b": (100, 200)}.items():
        for n in range(5):  # with three, a feature that is only noise can outweigh the levels
            write(tmp_path / gas / f"{n}.csv", rng.normal(levels, 0.2, (30, 2)))
    report = report_of(tmp_path)
    assert (report["exposures"], report["whole_files"], report["accuracy"]) == (10, True, 1)


def test_a_zero_reading_is_a_fault_unless_the_examples_often_have_it(tmp_path):
    def zeroed(gas, channel, seed):
        return sniff(gas, lead=2, seed=seed) * (np.arange(4) != channel)

    folder, state = fill(tmp_path / "rec", lead=2), ("--state-dir", tmp_path / "state")
    for n in range(3):
        write(folder / "acetone" / f"{n}.csv", zeroed("acetone", 0, str(n)))
    assert report_of(folder, *state)["sensor_faults"] == {}
    later = [write(tmp_path / f"{k}.csv", zeroed("acetone", k, "later")) for k in (0, 1)]
    assert [r["sensor_faults"] for r in results_of(*later, *state)] == [{}, {"MQ1": "dead"}]
