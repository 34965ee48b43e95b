import sqlite3
from contextlib import closing
from random import Random

import numpy as np
import pytest

from calibration.learning.options import Options
from edge.device import durable_model
from edge.setup.install import open_readonly
from edge.store import outbox, store
from edge.store.database import DamageError
from edge.store.folder import owning
from tests.device import calibrate, crashed_copy, open_desk


def facts(desk):
    recognizer = desk.model.recognizer
    return desk.scores(), recognizer.budget, desk.model.requests, desk.store.ledger.model.labels


@pytest.mark.parametrize("cache_every", [7, 2000])
def test_after_a_crash_the_device_goes_on_as_if_there_was_none(
    desk, state, tmp_path, monkeypatch, cache_every
):
    monkeypatch.setattr(durable_model, "CACHE_EVERY", cache_every)
    desk.live(40, days=300)
    desk.live(20, days=300, answer=False)
    assert desk.model.requests
    with open_desk(crashed_copy(state, tmp_path / "copy"), desk.array) as reborn:
        assert reborn.store.recovery is None
        assert facts(reborn) == facts(desk)
        assert len(reborn.store.outbox) == len(desk.store.outbox)
        for each in (desk, reborn):
            each.ok("label", exposure_id=45, gas="toluene")
        assert facts(reborn) == facts(desk)
        assert reborn.sniff().exposure_id == 61


def test_a_second_owner_is_refused(desk, state):
    with pytest.raises(ValueError, match="in use by another"), owning(state):
        pass


def test_a_newer_format_is_refused_and_left_alone(state):
    calibrate(state)
    with closing(sqlite3.connect(state / "state.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (state / "state.db").read_bytes()
    with pytest.raises(ValueError, match="format 99, from a newer"), owning(state):
        pass
    assert (state / "state.db").read_bytes() == before


def test_damage_is_recovered_from_or_harmless_but_never_trusted(desk, state, tmp_path):
    desk.live(20, days=300)
    desk.store.refresh_good_copy()
    desk.live(20, days=300)
    whole, random, recoveries = facts(desk), Random(0), 0
    for trial in range(60):
        folder = crashed_copy(state, tmp_path / "copy")
        victim = folder / random.choice(["state.db", "state.db-wal"])
        data = bytearray(victim.read_bytes())
        at = random.randrange(len(data) if trial % 4 else 40_000)
        if trial % 3:
            data[at] ^= 1 << random.randrange(8)
        else:
            del data[at:]
        victim.write_bytes(data)
        with open_desk(folder, desk.array) as reborn:
            if reborn.store.recovery:
                recoveries += 1
                (aside,) = folder.glob("damaged-*")
                assert (aside / victim.name).read_bytes() == data
            else:
                assert facts(reborn) == whole
                assert len(list(reborn.store.history.after())) == 40
            assert reborn.sniff().exposure_id > 40
    assert recoveries > 20


def test_recovery_says_what_is_missing(desk, state, tmp_path):
    desk.live(3, answer=False)
    desk.ok("label", exposure_id=1, gas="ethanol")
    desk.store.refresh_good_copy()
    good = desk.model.recognizer.examples()
    desk.live(4, answer=False)
    for exposure_id in (5, 6):
        desk.ok("label", exposure_id=exposure_id, gas="ethanol")
    folder = crashed_copy(state, tmp_path / "copy")
    for name in ("state.db", "state.db-wal"):
        (folder / name).write_bytes(b"\0" * 5000)
    with open_desk(folder, desk.array) as reborn:
        assert "the last 2 labels or other edits and the last 4 exposures" in reborn.store.recovery
        np.testing.assert_equal(reborn.model.recognizer.examples(), good)
        assert reborn.store.labels.ids() == [1]


def test_damaged_history_costs_no_label(state):
    with open_desk(state, calibrate(state)) as desk:
        desk.live(10, answer=False)
        desk.ok("label", exposure_id=1, gas="ethanol")
        learned = desk.scores()
    (state / "last-good.db").unlink()
    with closing(sqlite3.connect(state / "state.db")) as database, database:
        database.execute("UPDATE history SET body = x'00' WHERE key = 4")
    with pytest.raises(DamageError, match="history"):
        open_readonly(state)
    with open_desk(state, desk.array) as reborn:
        assert reborn.scores() == learned
        assert (len(reborn.store.history.ids()), len(reborn.store.outbox)) == (9, 11)


def test_with_no_good_copy_a_damaged_store_is_refused_and_left_alone(state):
    calibrate(state)
    (state / "last-good.db").unlink()
    (state / "state.db").write_bytes(b"")
    with pytest.raises(DamageError, match="no good copy"), owning(state):
        pass
    assert (state / "state.db").read_bytes() == b""


def test_outbox_and_history_are_bounded_and_drops_are_counted(desk, monkeypatch):
    monkeypatch.setattr(outbox, "OUTBOX_BOUND", 10)
    monkeypatch.setattr(store, "HISTORY_BOUND", 12)
    monkeypatch.setattr(store, "TRIM_EVERY", 1)
    desk.live(25, answer=False)
    assert desk.store.outbox.table.ids() == list(range(16, 26))
    assert desk.store.ledger.progress.outbox_dropped == 15
    assert desk.store.history.ids() == list(range(14, 26))


def test_calibrating_never_silently_replaces_what_was_learned(state):
    with open_desk(state, calibrate(state)) as desk:
        desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="new gas")
    with pytest.raises(ValueError, match="--replace"):
        calibrate(state)
    with open_desk(state, calibrate(state, replace=True)) as desk:
        assert desk.sniff().exposure_id == 2
        desk.ok("rollback", name=next(iter(desk.store.ledger.checkpoints)))
        assert "new gas" in desk.model.gases


def test_a_change_of_learner_in_the_config_keeps_the_labels(state):
    with open_desk(state, calibrate(state)) as desk:
        desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="new gas")
    with open_desk(state, desk.array, Options(learner="odaelm-t")) as desk:
        assert desk.model.recognizer.label_of(1) == "new gas"
        desk.live(30, days=200)
        learned = desk.scores()
    with open_desk(state, desk.array) as desk:
        assert (desk.model.recognizer.options.learner, desk.scores()) == ("odaelm-t", learned)
