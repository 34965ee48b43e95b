from types import SimpleNamespace

import numpy as np
import pytest

from calibration.evaluation.lifetime import DAY, Conditions, measure, run, stream
from calibration.evaluation.record import Record
from calibration.evaluation.summary import summarise
from calibration.sources.rows import Rows

GASES = np.array(["a", "b", "c"])


def numbered(start, count):
    """Every feature of a row is its number, from 1."""
    numbers = np.arange(start, start + count)
    return Rows(np.repeat(numbers[:, None] + 1.0, 32, axis=1), GASES[numbers % 3], numbers + 1.0)


BATCHES = [numbered(0, 600), numbered(600, 300)]


class Spy:
    """Always guesses "a", asks about every other exposure, and notes what it is told."""

    def __init__(self):
        self.times, self.labels = [], []

    def observe(self, x, time):
        self.times.append(time)
        number = len(self.times) - 1
        return SimpleNamespace(
            exposure_id=number, best_guess="a", gas="a", confidence=1.0, wants_label=number % 2 == 0
        )

    def teach(self, exposure_id, gas, ppm):
        delay = len(self.times) - 1 - exposure_id
        self.labels.append(SimpleNamespace(number=exposure_id, gas=gas, ppm=ppm, delay=delay))


def spied(**conditions):
    spy = Spy()
    return spy, run(spy, stream(BATCHES, Conditions(**conditions)))


def test_labels_come_only_on_request_and_after_the_guess():
    spy, record = spied()
    assert [label.number for label in spy.labels] == list(range(0, 900, 2))
    assert all(
        (x.gas, x.ppm, x.delay) == (GASES[x.number % 3], x.number + 1, 0) for x in spy.labels
    )
    assert set(spy.times) == {None}
    assert (record.accuracy, record.labels) == (pytest.approx(1 / 3), 450)
    assert record.recall == {"a": 1, "b": 0, "c": 0}
    assert record.of_batch(1).labels == 150


def test_a_shuffle_is_fixed_by_its_seed_and_stays_inside_each_batch():
    one, again, other = (stream(BATCHES, Conditions(shuffle=s)).rows.ppm for s in (1, 1, 2))
    assert one.tolist() == again.tolist() != other.tolist()
    assert sorted(one[:600]) == list(range(1, 601))


def test_late_answers_that_the_end_overtakes_are_not_counted():
    spy, record = spied(late=100)
    assert {label.delay for label in spy.labels} == {100}
    assert (record.asked.sum(), record.labels) == (450, 400)


def test_only_a_late_answer_may_be_refused():
    class Forgetful(Spy):
        def teach(self, *_):
            raise ValueError("too old")

    assert run(Forgetful(), stream(BATCHES, Conditions(late=1))).labels == 0
    with pytest.raises(ValueError, match="too old"):
        run(Forgetful(), stream(BATCHES, Conditions()))


def test_answers_are_ignored_and_wrong_in_the_shares_given():
    spy, record = spied(ignored=0.5, wrong=0.2)
    assert record.labels == pytest.approx(225, abs=30)
    wrong = [label.gas != GASES[label.number % 3] for label in spy.labels]
    assert np.mean(wrong) == pytest.approx(0.2, abs=0.07)


def test_whole_sensors_die_half_way_and_the_batches_are_left_alone():
    dead = stream(BATCHES, Conditions(dead_sensors=2)).rows.features.reshape(900, 4, 8) == 0
    assert not dead[:450].any()
    assert sorted(dead[450:].mean(axis=(0, 2))) == [0, 0, 1, 1]
    assert BATCHES[1].features.all()
    with pytest.raises(ValueError, match="cannot kill 5 sensors"):
        stream(BATCHES, Conditions(dead_sensors=5))


def test_one_a_day_spans_the_whole_stream():
    spy, record = spied(days=90)
    assert spy.times == [day * DAY for day in range(90)]
    assert np.bincount(record.batch).tolist() == [60, 30]


def test_a_rare_gas_is_thinned_and_scored_by_its_recall():
    assert np.unique_counts(spied(rare_gas="b")[1].truth).counts.tolist() == [300, 9, 300]
    assert measure(Spy, BATCHES, "rare gas", range(2))[0] == pytest.approx(1 / 3)
    with pytest.raises(ValueError, match="holds only a, b, c"):
        spied(rare_gas="d")


def record_of(truth, guess, confidence=(0, 0, 0, 0)):
    flags = np.array([True, False, False, False])
    truth, guess = np.array(list(truth)), np.array(list(guess))
    return Record(truth, np.array([0, 0, 1, 1]), guess, ~flags, np.array(confidence), flags, flags)


def test_confidence_is_scored():
    record = record_of("aabb", "abba", [0.9, 0.5, 0.5, 0.1])
    assert record.auroc == 3.5 / 4
    assert record.brier == pytest.approx((0.01 + 0.25 + 0.25 + 0.01) / 4)


def test_a_summary_is_the_mean_over_runs_and_names_each_missed_mark():
    live, frozen = [record_of("aabb", "aabb"), record_of("aabb", "aabc")], record_of("aabb", "aaaa")
    summary = summarise(live, [frozen, frozen], ["one", "two"])
    assert (summary.overall.accuracy, summary.overall.frozen_accuracy) == (7 / 8, 0.5)
    assert [(name, score.labels) for name, score in summary.batches] == [("one", 1), ("two", 0)]
    assert summary.confusion["b"] == {"a": 0, "b": 3, "c": 1}
    # Pass marks score `gas`, and each run leaves one right guess of "a" unnamed.
    assert (summary.overall.gas_accuracy, summary.overall.gas_wrong) == (5 / 8, 1 / 8)
    assert summary.shortfalls(5 / 8, 0.5) == []
    assert summary.shortfalls(0, 0.6) == ["recall of a is 50.00%, under the pass mark of 60.00%"]
