import time

import pytest

from edge import clock
from edge.daemon.age import Age
from edge.store.records import AgeSection

DAY = 86400


def set_clock(monkeypatch, seconds, synchronised):
    monkeypatch.setattr(time, "time", lambda: seconds)
    monkeypatch.setattr(clock, "synchronised", lambda: synchronised)


def test_the_first_sync_changes_stamps_but_fires_no_timer(desk, monkeypatch):
    age = Age(desk.store.ledger.age)
    set_clock(monkeypatch, 100.0, False)
    before = desk.sniff()
    desk.ok("announce", sample_id="jar")
    age.read()
    set_clock(monkeypatch, 20_000.0 * DAY, True)
    after = desk.sniff()
    assert (before.time.year, before.clock_synchronised) == (1970, False)
    assert (after.time.year, after.clock_synchronised, after.sample_id) == (2024, True, "jar")
    assert age.read() < DAY


def test_time_switched_off_counts_once_the_clock_can_be_believed(monkeypatch):
    age = Age(AgeSection(5.0 * DAY, 1000.0 * DAY))
    set_clock(monkeypatch, 3000.0 * DAY, False)
    assert age.read() / DAY == pytest.approx(5, abs=0.1)
    set_clock(monkeypatch, 1030.0 * DAY, True)
    assert age.read() / DAY == pytest.approx(35, abs=0.1)
