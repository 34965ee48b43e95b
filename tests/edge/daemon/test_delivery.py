import itertools

import pytest

from edge.daemon import delivery
from edge.daemon.delivery import Delivery
from edge.mqtt.sender import Refusal
from edge.store.store import Store


class Post:
    """An outbox of numbered messages, a clock, and a broker that answers as `judge` says."""

    def __init__(self, store, monkeypatch):
        self.outbox, self.now, self.taken, self._sent = store.outbox, 0.0, [], []
        self._store, self._ids = store, itertools.count()
        self.delivery = Delivery(self.outbox, self._publish)
        monkeypatch.setattr(delivery, "time", self)

    def monotonic(self):
        return self.now

    def add(self, leaf, numbers):
        for number in numbers:
            self.outbox.add(leaf, number)
        self._store.commit()

    def run(self, judge, seconds=1):
        for _ in range(seconds):
            self.delivery.flush()
            while self._sent:
                message_id, leaf, number = self._sent.pop(0)
                fault = judge(leaf, number)
                self.taken += [] if fault else [number]
                self.delivery.settle(message_id, fault and Refusal("no", fault))
                self.delivery.flush()
            self.now += 1

    def _publish(self, leaf, payload):
        self._sent.append((next(self._ids), leaf, int(payload)))
        return self._sent[-1][0]


@pytest.fixture
def post(monkeypatch):
    with Store.in_memory() as store:
        yield Post(store, monkeypatch)


@pytest.mark.parametrize("fault", ["message", "unknown"])
@pytest.mark.parametrize("bad", [{3}, {3, 4}, set(range(3, 30))])
def test_messages_that_are_never_accepted_are_dropped_alone(post, fault, bad):
    post.add("classification", range(100))
    post.run(lambda _, number: fault if number in bad else None, seconds=200)
    assert post.taken == sorted(set(range(100)) - bad)
    assert len(post.outbox) == 0


@pytest.mark.parametrize("fault", ["access", "load", "unknown"])
def test_a_refused_topic_loses_nothing_and_holds_up_no_other(post, fault):
    for number in range(0, 100, 2):
        post.add("label", [number])
        post.add("classification", [number + 1])
    post.run(lambda leaf, _: fault if leaf == "label" else None, seconds=1000)
    assert post.taken == list(range(1, 100, 2))
    post.delivery.restart()
    post.run(lambda *_: None, seconds=700)
    assert sorted(post.taken[50:]) == list(range(0, 100, 2))
    assert fault == "unknown" or post.taken[50:] == sorted(post.taken[50:])
    assert len(post.outbox) == 0
