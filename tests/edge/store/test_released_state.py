"""State written by a released version opens, whole, in this one.

The archives in tests/fixtures hold state of a synthetic array, beside what its own version said of
it. Add one for each new format, and never write an old one again.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pytest

from calibration import Recognizer
from calibration.learning import recognizer as learner
from calibration.learning.options import Options
from calibration.sources.synthetic import SyntheticArray
from edge.setup.backup import export_history, restore
from edge.setup.install import open_readonly
from edge.store.folder import owning
from edge.store.records import FORMAT
from tests.device import open_desk

FIXTURES = Path(__file__).parents[2] / "fixtures"
STORES = ["stopped", "killed", "checkpoints"]


def unpack(name, folder):
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def released(tmp_path):
    return unpack("release-0.1.0", tmp_path)


def expected_of(folder):
    return json.loads((folder / "expected.json").read_text())


def format_of(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def unsent_of(desk):
    return [[m.leaf, m.payload.decode()] for _, m in desk.store.outbox.table.after()]


def check_model(recognizer, expected):
    labels = {str(e.exposure_id): [e.gas, e.ppm] for e in recognizer.examples() if e.exposure_id}
    assert labels == expected["labels"]
    assert sorted(recognizer.gases) == sorted(expected["gases"])
    assert set(recognizer.open_requests) >= set(expected["open_requests"])


def check_answers(recognizer, probes):
    """A later learner may doubt what 0.1.0 was sure of, but may not be sure of another gas."""
    sure = [probe for probe in probes if probe["gas"] and probe.get("confidence", 1) > 0.9]
    results = [recognizer.classify(probe["features"]) for probe in sure]
    for result, probe in zip(results, sure, strict=True):
        assert result.best_guess == probe["gas"] or result.confidence < 0.9
    own = [recognizer.classify(e.features).best_guess == e.gas for e in recognizer.examples()]
    assert np.mean(own) > 0.8


def check_device(desk, expected):
    check_model(desk.model.recognizer, expected)
    check_answers(desk.model.recognizer, expected["probes"])
    assert desk.store.recovery is None
    assert sorted(desk.model.requests) == expected["open_requests"]
    entries = [
        desk.store.history_entry(past.classification) for _, past in desk.store.history.after()
    ]
    for entry, result in zip(entries, expected["history"], strict=True):
        assert result.items() <= msgspec.to_builtins(entry.classification).items()
    shown = {str(e.label.exposure_id): e.label for e in entries if e.label and e.label.gas}
    assert {n: [label.gas, label.ppm] for n, label in shown.items()} == expected["labels"]
    assert all(label.by == expected["by"][n] for n, label in shown.items())
    assert desk.store.ledger.model.labels == len(expected["labels"])
    assert desk.store.ledger.progress.exposures == expected["exposures"]
    assert not desk.pipeline.standards.verified
    assert desk.model.checkpoints.names[: len(expected["checkpoints"])] == [
        *expected["checkpoints"]
    ]


@pytest.mark.parametrize("name", STORES)
def test_a_store_opens_with_its_labels_history_checkpoints_and_unsent_results(released, name):
    state, expected = released / name / "state", expected_of(released / name)
    for _ in ("migrated", "and opened again"):
        with open_desk(state, SyntheticArray(4)) as desk:
            check_device(desk, expected)
            assert unsent_of(desk) == expected["outbox"]
    assert (format_of(state / "state.db"), format_of(state / "format-1.db")) == (FORMAT, 1)
    with open_desk(state, SyntheticArray(4), Options()) as desk:
        check_device(desk, expected)
        assert desk.sniff().exposure_id == expected["next_exposure_id"]
        desk.ok("label", exposure_id=expected["open_requests"][0], gas="toluene")
        assert desk.store.labels.get(41).measurement.conditions.quantities["humidity"] == 40
        desk.ok("withdraw", exposure_id=15)
        assert 15 in desk.model.requests
        for checkpoint, then in expected["checkpoints"].items():
            desk.ok("rollback", name=checkpoint)
            check_model(desk.model.recognizer, then)
            desk.ok("discard", name=desk.model.checkpoints.names[-1])


@pytest.mark.parametrize("file", ["backup/nose.backup", "killed/state/format-1.db"])
def test_a_backup_imports_and_so_does_the_one_taken_before_migrating(released, state, file):
    with owning(released / "killed" / "state"):
        pass
    restore(released / file, state, replace=False)
    with open_desk(state, SyntheticArray(4)) as desk:
        check_device(desk, expected_of(released / file.partition("/")[0]))


def test_a_saved_recognizer_opens(released):
    expected = expected_of(released / "recognizer")
    recognizer = Recognizer.from_state(dict(np.load(released / "recognizer" / "nose.npz")))
    check_model(recognizer, expected)
    check_answers(recognizer, expected["probes"])
    assert recognizer.budget == pytest.approx(expected["budget"])


def test_reading_an_old_store_leaves_it_as_it_is(released):
    state, expected = released / "stopped" / "state", expected_of(released / "stopped")
    before = (state / "state.db").read_bytes()
    check_model(open_readonly(state).model.recognizer, expected)
    assert export_history(state, released / "history.csv") == expected["exposures"]
    assert (state / "state.db").read_bytes() == before


def test_if_the_backup_cannot_be_written_the_old_store_is_not_touched(released):
    state = released / "stopped" / "state"
    before = (state / "state.db").read_bytes()
    (state / "format-1.db.draft").mkdir()  # in the backup's way
    with open_desk(state, SyntheticArray(4)) as desk:
        check_device(desk, expected_of(released / "stopped"))
        assert "only in memory" in desk.ask("pause").error
    assert (state / "state.db").read_bytes() == before


@pytest.mark.parametrize("table", ["history", "snapshot"])
def test_a_damaged_old_store_is_recovered(released, table):
    state = released / "stopped" / "state"
    with closing(sqlite3.connect(state / "state.db")) as database, database:
        database.execute(f"UPDATE {table} SET body = x'00' WHERE key IN (0, 4)")
    with open_desk(state, SyntheticArray(4)) as desk:
        assert table in desk.store.recovery
        check_model(desk.model.recognizer, expected_of(released / "stopped"))
        assert len(desk.store.history.ids()) >= expected_of(released / "stopped")["exposures"] - 1


def test_a_store_with_the_default_options_opens(tmp_path):
    expected = expected_of(unpack("format-1", tmp_path))
    with open_desk(tmp_path / "state", SyntheticArray(4), Options()) as desk:
        store, recognizer = desk.store, desk.model.recognizer
        assert store.recovery is None
        assert store.ledger.model.labels == len(store.labels.ids()) == expected["labels"]
        assert len(store.history.ids()) == expected["exposures"]
        assert len(store.outbox) == expected["outbox"]
        assert list(recognizer.open_requests) == expected["open_requests"]
        # It is carried over, but today's learner asks otherwise about the last few exposures.
        assert recognizer.budget < Options().label_burst - 10
        check_answers(recognizer, expected["probes"])
        desk.ok("label", exposure_id=expected["open_requests"][0], gas="ethanol")
        desk.ok("rollback", name="new")
        assert desk.sniff("methane").best_guess == "methane"


@pytest.mark.parametrize("later_learner", [False, True])
@pytest.mark.parametrize("name", ["stopped", "killed"])
def test_a_format_2_store_opens_whole(tmp_path, monkeypatch, name, later_learner):
    """The killed one has exposures and labels that are in its log, but not in its cache."""
    monkeypatch.setattr(learner, "CACHE_VERSION", learner.CACHE_VERSION + later_learner)
    folder = unpack("format-2", tmp_path) / name
    expected = expected_of(folder)
    for _ in ("opened", "and opened again"):
        with open_desk(folder / "state", SyntheticArray(4)) as desk:
            check_device(desk, expected)
            assert unsent_of(desk) == expected["outbox"]
            unlabelled = desk.model.recognizer.unlabelled()
            assert [each.exposure_id for each in unlabelled] == expected["unlabelled"]
            desk.model.commit()
    with open_desk(folder / "state", SyntheticArray(4)) as desk:
        assert desk.sniff().exposure_id == expected["next_exposure_id"]
        desk.ok("label", exposure_id=expected["open_requests"][0], gas="toluene")
        desk.ok("withdraw", exposure_id=21)
        desk.ok("rollback", name="early")
        check_model(desk.model.recognizer, expected["checkpoints"]["early"])
