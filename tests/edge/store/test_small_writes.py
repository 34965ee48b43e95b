"""The cache and the last good copy spare the disk, and still recover all that they did."""

import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from calibration.learning.arrays import part
from calibration.signals.exposure import Exposure
from edge.store.database import LOG_BYTES
from edge.store.folder import COPY_SECONDS
from edge.store.reading import reading
from edge.store.records import Outgoing
from edge.store.store import ONLY
from tests.device import calibrate, crashed_copy, open_desk


def rows_in(path):
    with reading(path) as store:
        store.verify()
        tables = *store.model_tables, store.recent, store.audit
        return [list(table.after()) for table in tables]


def label_one(desk):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="ethanol")


def test_the_cache_repeats_no_stored_features_yet_gives_back_the_same_state(desk, state, tmp_path):
    desk.live(60, days=300)
    desk.model.commit(save_cache=True)
    cached = b"".join(array.data for array in desk.store.cache.get(ONLY).state.values())
    recognizer = desk.model.recognizer
    facts = *recognizer.examples(), *recognizer.unlabelled()
    assert not any(each.features.tobytes() in cached for each in facts)
    with open_desk(crashed_copy(state, tmp_path / "copy"), desk.array) as reborn:
        np.testing.assert_equal(reborn.model.recognizer.state(), recognizer.state())


def test_a_cache_whose_exposure_is_lost_gives_way_to_the_facts(state):
    with open_desk(state, calibrate(state)) as desk:
        desk.live(10, answer=False)
        label_one(desk)
        desk.model.commit(save_cache=True)
    with closing(sqlite3.connect(state / "state.db")) as database, database:
        database.execute("UPDATE recent SET body = x'00' WHERE key = 4")
    with open_desk(state, desk.array) as reborn:
        assert reborn.model.recognizer.label_of(11) == "ethanol"
        assert "unknown" in reborn.ask("label", exposure_id=4, gas="ethanol").error
        reborn.ok("label", exposure_id=5, gas="ethanol")


def test_an_exposure_with_a_reserved_id_saves_no_cache_and_survives_a_crash(desk, state, tmp_path):
    first, second = (Exposure.from_features(row) for row in desk.array.rows(2).features)
    desk.live(3, answer=False)
    desk.pipeline.ongoing.note(first)
    desk.pipeline.ongoing.reserve(desk.pipeline.ongoing.record_of(first))
    desk.ok("label", exposure_id=1, gas="toluene")
    desk.model.commit(save_cache=True)
    saved = desk.store.cache.get(ONLY)
    desk.ok("label", exposure_id=2, gas="toluene")
    assert [desk.pipeline.process(each).exposure_id for each in (first, second)] == [4, 5]
    assert desk.store.cache.get(ONLY) == saved
    with open_desk(crashed_copy(state, tmp_path / "copy"), desk.array) as reborn:
        np.testing.assert_equal(reborn.model.recognizer.state(), desk.model.recognizer.state())


def test_the_daily_copy_changes_only_what_has_changed(state):
    copy = state / "last-good.db"
    with open_desk(state, calibrate(state)) as desk:
        desk.live(200, days=300)
        label_one(desk)
        desk.store.refresh_good_copy()
        before, inode = copy.read_bytes(), copy.stat().st_ino
        desk.ok("withdraw", exposure_id=201)
        label_one(desk)
        desk.store.maintain(time.monotonic() + COPY_SECONDS)
        desk.store._await_copy()
        assert rows_in(copy) == rows_in(state / "state.db")
        old, new = (np.frombuffer(b[: len(before)], np.uint8) for b in (before, copy.read_bytes()))
        assert (copy.stat().st_ino, np.mean(old != new) < 0.05) == (inode, True)


@pytest.mark.parametrize("content", [b"", b"no database" * 100, None])
def test_a_damaged_or_missing_copy_is_written_anew(desk, state, content):
    copy = state / "last-good.db"
    copy.unlink() if content is None else copy.write_bytes(content)
    desk.store.refresh_good_copy()
    assert rows_in(copy) == rows_in(state / "state.db")


def test_a_copy_that_a_crash_left_half_renewed_still_serves(desk, state, tmp_path):
    label_one(desk)
    desk.store.refresh_good_copy()
    whole = (state / "last-good.db").read_bytes()
    with closing(sqlite3.connect(state / "last-good.db", isolation_level=None)) as renewal:
        renewal.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE calibration SET body = 0;")
        folder = crashed_copy(state, tmp_path / "copy")
    assert (folder / "last-good.db").read_bytes() != whole
    for name in ("state.db", "state.db-wal"):
        (folder / name).write_bytes(b"\0" * 5000)
    with open_desk(folder, desk.array) as reborn:
        assert "the last good copy" in reborn.store.recovery
        assert reborn.model.recognizer.label_of(1) == "ethanol"


def test_a_checkpoint_holds_each_example_once_and_gives_back_the_same_learner(desk):
    desk.live(60, days=300)
    label_one(desk)
    desk.ok("checkpoint", name="kept")
    cached = b"".join(a.data for a in desk.model.checkpoints.get("kept").cache.state.values())
    assert not any(each.features.tobytes() in cached for each in desk.model.recognizer.examples())
    learned = part(desk.model.recognizer.state(), "model")
    desk.ok("forget", gas="ethanol")
    desk.ok("rollback", name="kept")
    np.testing.assert_equal(part(desk.model.recognizer.state(), "model"), learned)


def test_filling_a_table_writes_only_the_rows_that_differ(desk):
    table, connection = desk.store.calibration, desk.store.database.connection
    rows, before = dict(table.after()), connection.total_changes
    rows[0], rows[10_000] = rows[1], rows.pop(2)
    table.fill(rows.items())
    desk.store.database.commit()
    assert (dict(table.after()), connection.total_changes - before) == (rows, 3)


def test_a_long_log_is_emptied_between_commits_and_not_in_one(desk, state):
    log, size = state / "state.db-wal", (state / "state.db").stat().st_size
    desk.store.outbox.table.put(10**6, Outgoing("filler", bytes(LOG_BYTES + 500_000)))
    desk.store.commit()
    assert (state / "state.db").stat().st_size == size
    desk.store.maintain(time.monotonic())
    desk.store._await_copy()
    assert (state / "state.db").stat().st_size > size + LOG_BYTES
    label_one(desk)
    assert log.stat().st_size <= LOG_BYTES
