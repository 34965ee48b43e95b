"""A flood of commands holds back no result, on the way in or on the way out."""

import threading
from functools import partial

from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge.bench.harness import temporary_daemon
from edge.config import Config
from edge.daemon.acquisition import Acquisition
from edge.daemon.inbox import LEAD_SECONDS, Inbox, Lane
from edge.device.handlers import Handlers
from edge.mqtt.dialer import Dialer
from edge.mqtt.link import Login
from edge.mqtt.sender import MAX_UNSENT, WINDOW, Sender
from edge.mqtt.settings import MqttSettings
from tests.device import board_for, calibrate
from tests.support import Subscriber, wait_for


def test_a_result_goes_out_ahead_of_the_commands_that_were_waiting(mosquitto, monkeypatch):
    queued, release, put, handle = [], threading.Event(), Lane.put, Handlers.handle
    monkeypatch.setattr(Lane, "put", lambda *args: (put(*args), queued.append(0)))
    monkeypatch.setattr(Handlers, "handle", lambda *args: release.wait() and handle(*args))
    config = Config(mqtt=MqttSettings(url=mosquitto.url))
    with Subscriber(mosquitto.url) as operator, temporary_daemon(config, calibrate) as daemon:
        try:
            operator.status()
            for _ in range(200):
                operator.client.publish(operator.prefix + "request/history", "{}")
            wait_for(lambda: len(queued) > 60)
            daemon.submit(Exposure.from_features(SyntheticArray(4).rows(1).features[0]), None)
        finally:
            release.set()
        wait_for(lambda: len(operator.raw("response/history")) == 200)
    leaves = [m.topic.removeprefix(operator.prefix) for m in operator.messages]
    assert leaves[: leaves.index("classification")].count("response/history") <= 1


def test_readings_go_ahead_of_other_work():
    inbox, done = Inbox(), []
    with board_for(SyntheticArray(2)) as (port, _):
        source = Acquisition(Config(port=port), inbox, print)
        for _ in range(50):
            inbox.put(lambda: done.append(source.link))
        source.start()
        wait_for(lambda: inbox._urgent)
        while len(done) < 50:
            inbox.run_next(1)
        source.stop()
    assert "disconnected" not in done


def test_endless_readings_leave_other_work_half_of_the_time(monkeypatch):
    inbox, done = Inbox(), []
    monkeypatch.setattr("edge.daemon.inbox.monotonic", lambda: len(done) * LEAD_SECONDS * 0.4)
    for _ in range(100):
        inbox.put(partial(done.append, "command"))
        inbox.put(partial(done.append, "reading"), urgent=True)
    for _ in range(9):
        inbox.run_next(0)
    assert done == ["reading"] * 3 + ["command", "reading"] * 3


def test_a_reading_that_comes_during_a_slow_command_is_next(monkeypatch):
    inbox, done = Inbox(), []
    monkeypatch.setattr("edge.daemon.inbox.monotonic", lambda: len(done) * LEAD_SECONDS * 10)

    def slow_command():
        inbox.put(partial(done.append, "reading"), urgent=True)
        done.append("slow command")

    inbox.put(slow_command)
    inbox.put(partial(done.append, "command"))
    while inbox.run_next(0):
        pass
    assert done == ["slow command", "reading", "command"]


def test_unsent_responses_neither_delay_nor_crowd_out_a_result(mosquitto):
    sender = Sender(lambda *_: None)
    link = Dialer(MqttSettings(url=mosquitto.url), "").open(Login())
    sender.attach(link)
    with Subscriber(mosquitto.url) as subscriber:
        sent = 0
        while sender.publish("response", b"%d" % sent, 1, False, yielding=True):
            sent += 1
        assert sent >= MAX_UNSENT
        assert sender.publish("result", b"", 1, False)
        while not sender.idle and link.step(1):
            sender.report()
        link.close()
        wait_for(lambda: len(subscriber.messages) > sent)
    assert [m.topic for m in subscriber.messages].index("result") <= WINDOW // 2
    assert [int(m.payload) for m in subscriber.messages if m.payload] == [*range(sent)]
