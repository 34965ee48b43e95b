import csv
import json
import time

import pytest
from click.testing import CliRunner

from edge.cli import main
from tests.device import calibrate, open_desk


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def backup(desk, state, tmp_path):
    """Taken while the state folder is in use."""
    desk.live(40, days=400)
    assert run("export", tmp_path / "nose.backup", "--state-dir", state).exit_code == 0
    return tmp_path / "nose.backup"


def test_a_backup_seeds_a_second_board(desk, backup, tmp_path):
    scores = desk.scores()
    later = desk.sniff().exposure_id
    assert run("import", backup, "--state-dir", tmp_path / "twin").exit_code == 0
    with open_desk(tmp_path / "twin", desk.array) as twin:
        assert (twin.store.recovery, twin.scores()) == (None, scores)
        assert (len(twin.store.history.ids()), len(twin.store.outbox)) == (40, 0)
        assert twin.sniff().exposure_id > later


def test_import_never_silently_replaces_a_model(backup, tmp_path):
    other = tmp_path / "other"
    with open_desk(other, calibrate(other)) as desk:
        desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="new gas")
    assert "--replace" in run("import", backup, "--state-dir", other).output
    assert run("import", backup, "--state-dir", other, "--replace").exit_code == 0
    (kept,) = other.glob("replaced-*")
    assert run("import", kept, "--state-dir", other, "--replace").exit_code == 0
    with open_desk(other, desk.array) as desk:
        assert "new gas" in desk.model.gases
        sent = [json.loads(m.payload) for _, m in desk.store.outbox.table.after()]
        followed = {event["exposure_id"]: event["gas"] for event in sent[1:]}
        assert sent[0]["outcome"] == "identified"
        assert {n: gas for n, gas in followed.items() if gas} == desk.labels() == {1: "new gas"}
        assert len(followed) > 1


@pytest.mark.parametrize("keep", [0, 10, 50_000])
def test_a_cut_backup_is_refused(backup, tmp_path, keep):
    backup.write_bytes(backup.read_bytes()[:keep])
    result = run("import", backup, "--state-dir", tmp_path / "twin")
    assert (result.exit_code, "not a whole enose backup" in result.output) == (1, True)
    assert not (tmp_path / "twin").exists()


def test_export_overwrites_nothing_unasked(backup, state):
    assert run("export", backup, "--state-dir", state).exit_code == 1
    assert run("export", state / "state.db", "--state-dir", state, "--force").exit_code == 1
    assert run("export", backup, "--state-dir", state, "--force").exit_code == 0


def test_in_the_history_users_text_stays_text(desk, state, tmp_path):
    desk.ok("announce", sample_id="@jar, 1", gas="=1+1", by="+a")
    desk.sniff()
    assert run("export", tmp_path / "history.csv", "--state-dir", state).exit_code == 0
    (row,) = csv.DictReader((tmp_path / "history.csv").read_text("utf-8-sig").splitlines())
    assert (row["sample_id"], row["label"], row["label_by"]) == ("'@jar, 1", "'=1+1", "'+a")
    assert (row["exposure_id"], row["gas"]) == ("1", "ethanol")


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_is_a_formula_whatever_the_spreadsheet_splits_on(desk, state, tmp_path, separator):
    desk.ok("announce", sample_id="jar;=1+1", gas='a; "@b', by="x;-1")
    desk.sniff()
    assert run("export", tmp_path / "history.csv", "--state-dir", state).exit_code == 0
    lines = (tmp_path / "history.csv").read_text("utf-8-sig").splitlines()
    cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert any("1+1" in cell for cell in cells)
    assert not [cell for cell in cells if cell.strip(' "').startswith(("=", "+", "-", "@"))]


def test_the_exported_history_has_the_labels_in_force(desk, state, tmp_path):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="etoh", by="kim")
    desk.ok("rename", gas="etoh", to="spirit", by="lee")
    assert run("export", tmp_path / "history.csv", "--state-dir", state).exit_code == 0
    (row,) = csv.DictReader((tmp_path / "history.csv").read_text("utf-8-sig").splitlines())
    assert (row["label"], row["label_by"]) == ("spirit", "kim")
    assert row["label_audit"].endswith("lee rename: spirit")


@pytest.mark.parametrize("clock_is_set", [True, False])
def test_importing_one_backup_twice_gives_no_id_twice(
    desk, backup, tmp_path, monkeypatch, clock_is_set
):
    if not clock_is_set:
        monkeypatch.setattr(time, "time", lambda: 100.0)
    ids = []
    for name in ("first", "second", "third"):
        assert run("import", backup, "--state-dir", tmp_path / name).exit_code == 0
        with open_desk(tmp_path / name, desk.array) as twin:
            ids += [result.exposure_id for result in twin.live(3)]
        if name == "first":  # the rest import a backup whose ids have leapt already
            assert run("export", backup, "--state-dir", tmp_path / name, "--force").exit_code == 0
    assert len(set(ids)) == 9
