"""`enose replay` and `enose evaluate`, through the command line."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from calibration import Recognizer
from calibration.evaluation.lifetime import Conditions, run, stream
from calibration.sources.synthetic import GASES, SyntheticArray
from calibration.sources.uci import read_uci
from edge.bench.targets import Targets
from edge.cli import main


def enose(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def result_of(*args):
    done = enose(*args, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    folder, array = tmp_path_factory.mktemp("batches"), SyntheticArray(channels=4)
    for number, days in enumerate((0, 200, 200), 1):
        rows = array.rows(120, days)
        lines = (
            f"{GASES.index(gas) + 1};{ppm} " + " ".join(f"{k}:{v}" for k, v in enumerate(x, 1))
            for x, gas, ppm in zip(rows.features, rows.gases, rows.ppm, strict=True)
        )
        (folder / f"batch{number}.dat").write_text("\n".join(lines))
    return sorted(folder.iterdir())


def as_table(batch, path, rename=str):
    rows = read_uci(batch)
    header = ",".join(["gas", "ppm", *(f"f{k}" for k in range(rows.features.shape[1]))])
    cells = zip(map(rename, rows.gases), rows.ppm, *rows.features.T, strict=True)
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in cells)]))
    return path


def test_the_pipeline_scores_as_the_recognizer_does_and_beats_learning_off(batches):
    source, *targets = map(read_uci, batches)
    nose = Recognizer.fit(source.features, source.gases, ppm=source.ppm)
    record = run(nose, stream(targets, Conditions()))
    result = result_of("replay", *batches)
    assert (result["accuracy"], result["labels"]) == (record.accuracy, record.labels)
    assert result["recall"] == record.recall
    assert result["accuracy"] > result["frozen_accuracy"]
    assert [batch["file"] for batch in result["batches"]] == ["batch2.dat", "batch3.dat"]


def test_tables_give_the_same_result_whatever_the_case_of_their_names(batches, tmp_path):
    table = as_table(batches[1], tmp_path / "later.csv", str.upper)
    ours, theirs = (result_of("replay", batches[0], target) for target in (table, batches[1]))
    assert ours["confusion"] == theirs["confusion"]


def test_shuffles_are_the_runs_of_their_seeds(batches):
    both = result_of("replay", *batches, "--shuffles", 2)["accuracy_by_run"]
    assert both == [result_of("replay", *batches, "--shuffle", s)["accuracy"] for s in (0, 1)]


def test_the_operator_and_the_learner_can_be_changed(batches, tmp_path):
    (config := tmp_path / "enose.toml").write_text('[learner]\nlearner = "odaelm-t"')
    faults = "--ignored", "50%", "--late", 5, "--wrong", 0.1, "--dead-sensors", 1
    result = result_of("replay", *batches, *faults, "--config", config)
    assert 0 < result["labels"] < result["requests"]
    assert (result["learner"]["learner"], result["conditions"]["ignored"]) == ("odaelm-t", 0.5)


@pytest.mark.parametrize("mark", ["--min-accuracy", "--min-recall"])
def test_a_missed_pass_mark_sets_the_exit_status(batches, mark):
    assert enose("replay", *batches, mark, "0.2").exit_code == 0
    failed = enose("replay", *batches, "--ignored", 1, mark, "99.9", "--json")
    assert failed.exit_code == 8
    assert "under the pass mark of 99.90%" in failed.stderr
    assert json.loads(failed.stdout)["passed"] is False
    assert enose("replay", *batches, mark, "nan").exit_code == 2


def test_a_broker_changes_nothing(batches, broker):
    direct, brokered = (result_of("replay", *batches[:2], *way) for way in ([], ["--mqtt", broker]))
    assert (brokered["confusion"], brokered["labels"]) == (direct["confusion"], direct["labels"])


@pytest.mark.parametrize("options", [[], ["--days", 90, "--late", 3, "--dead-sensors", 1]])
def test_rows_score_the_same_without_the_pipeline(batches, tmp_path, monkeypatch, options):
    def rename(gas):
        return gas.replace("acetone", "Background")

    tables = [as_table(batch, tmp_path / f"{batch.stem}.csv", rename) for batch in batches]
    alone = result_of("replay", *tables, "--shuffle", 1, *options)
    always = property(lambda _: True, lambda *_: None)
    monkeypatch.setattr(Targets, "has_recordings", always, raising=False)
    assert result_of("replay", *tables, "--shuffle", 1, *options) == alone


def test_raw_signals_change_next_to_nothing(uci, tmp_path):
    target = tmp_path / "few.dat"
    target.write_text("\n".join((uci / "batch4.dat").read_text().splitlines()[::2]))
    plain, raw = (result_of("replay", uci / "batch3.dat", target, *way) for way in ([], ["--raw"]))
    assert raw["accuracy"] == pytest.approx(plain["accuracy"], abs=0.05)


def test_bad_input_is_named_and_nothing_is_overwritten(batches, tmp_path):
    (narrow := tmp_path / "narrow.dat").write_text("1 " + " ".join(f"{k}:1" for k in range(1, 9)))
    before = batches[2].read_text()
    for args, message in [
        ((batches[0], narrow), "narrow.dat has 8 features"),
        ((narrow, narrow), "narrow.dat holds one gas"),
        ((batches[0], tmp_path / "absent.dat"), "absent.dat"),
        ((*batches[:2], "--report", batches[2]), "must end in .html"),
        ((*batches[:2], "--report", tmp_path / "no" / "r.html"), "there is no folder"),
    ]:
        refused = enose("replay", *args)
        assert (refused.exit_code, message in refused.stderr) == (1, True), refused.output
    assert batches[2].read_text() == before


def test_replay_needs_no_extra(batches, tmp_path):
    extras = "aiohttp", "amqtt", "river", "scipy", "sklearn"
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({extras})); import edge.cli as c; c.main()"
    )
    arguments = "replay", *batches, "--report", tmp_path / "bench.html"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "<svg" in (tmp_path / "bench.html").read_text("utf-8")


def test_evaluate_prints_the_tables_and_draws_the_plots(batches, tmp_path):
    options = "--domain", 2, "--setting", 2, "--method", "odaelm-t", "--seeds", 2, "--jobs", 1
    result = result_of("evaluate", batches[0].parent, *options, "--plots", tmp_path)
    assert [table["number"] for table in result["tables"]] == [3, 4]
    assert result["tables"][0]["lines"][0]["published"] == 90.2
    assert len(list(tmp_path.glob("setting2-*.png"))) == 3


def test_evaluate_says_how_to_get_the_data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    refused = enose("evaluate")
    assert (refused.exit_code, "enose data fetch" in refused.stderr) == (1, True)
