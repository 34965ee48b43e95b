"""What other programs and people do to a state folder while the daemon has it."""

import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from edge.store import store
from edge.store.folder import RETRY_SECONDS, viewing
from edge.store.table import Table
from tests.device import calibrate, crashed_copy, open_desk


def retry(desk, times=1):
    desk.store.maintain(time.monotonic() + times * RETRY_SECONDS)


def saved_labels(state):
    with viewing(state) as saved:
        return saved.labels.ids()


@pytest.mark.timeout(60)
def test_a_write_lock_held_by_another_process_does_not_stop_the_loop(desk, state):
    desk.sniff()
    assert desk.store.database.connection.execute("PRAGMA busy_timeout").fetchone()[0] <= 250
    with closing(sqlite3.connect(state / "state.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in desk.ask("label", exposure_id=1, gas="ethanol").error
        retry(desk)
        assert "locked" in desk.store.database.trouble
        assert desk.sniff().gas == "ethanol"
    retry(desk, 2)
    assert (desk.store.database.trouble, saved_labels(state)) == (None, [1])


@pytest.mark.parametrize("removed", [".", "state.db", "state.db-wal"])
def test_removed_files_are_noticed_and_written_again(desk, state, tmp_path, removed):
    desk.sniff()
    shutil.rmtree(state) if removed == "." else (state / removed).unlink()
    assert "removed" in desk.ask("label", exposure_id=1, gas="ethanol").error
    retry(desk)
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="ethanol")
    with open_desk(crashed_copy(state, tmp_path / "copy"), desk.array) as reborn:
        assert (reborn.store.recovery, len(reborn.labels())) == (None, 2)
    with pytest.raises(ValueError, match="in use by another"):
        calibrate(state)


def test_a_store_that_has_taken_the_folders_place_is_not_overwritten(desk, state):
    shutil.rmtree(state)
    calibrate(state)
    before = (state / "state.db").read_bytes(), (state / "tally").read_bytes()
    desk.sniff()
    retry(desk)
    assert "another store" in desk.ask("label", exposure_id=1, gas="ethanol").error
    assert ((state / "state.db").read_bytes(), (state / "tally").read_bytes()) == before


def test_a_table_can_be_added_without_a_new_format(state, monkeypatch):
    array, original = calibrate(state), store.Store.__init__

    def with_one_more(self, connection):
        original(self, connection)
        self.extra = Table(self.database, "extra", int)
        self.record_tables.append(self.extra)

    monkeypatch.setattr(store.Store, "__init__", with_one_more)
    with viewing(state) as older:
        assert older.extra.ids() == []
    with open_desk(state, array) as desk:
        desk.store.extra.put(1, 288)
        desk.sniff()
    with viewing(state) as newer:
        assert newer.extra.get(1) == 288


def test_a_stop_under_a_write_lock_loses_nothing(state):
    array = calibrate(state)
    with closing(sqlite3.connect(state / "state.db", isolation_level=None)) as other:
        with open_desk(state, array) as desk:
            desk.sniff()
            other.execute("BEGIN IMMEDIATE")
            assert desk.ask("label", exposure_id=1, gas="ethanol").unsaved
        assert (state / "unsaved.db").exists()
    for _ in range(2):
        with open_desk(state, array) as desk:
            assert (desk.store.recovery, desk.labels()) == (None, {1: "ethanol"})
            assert not (state / "unsaved.db").exists()
