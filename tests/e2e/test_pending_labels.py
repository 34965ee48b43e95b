"""A label for an offline device stays with its sender until the device has answered for it."""

import json

import pytest

from tests.support import enose, wait_for


@pytest.fixture
def away(make_nose, mosquitto):
    """A stopped nose that has asked about exposures 1 to 4."""
    nose = make_nose(mosquitto.url)
    nose.start()
    nose.ask("reset")
    for _ in range(4):
        nose.sniff()
    nose.stop()
    return nose


def label(nose, *args, status=0):
    done = enose("label", *args, "--mqtt", nose.url)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def in_force(nose):
    entries = nose.ask("history")["entries"]
    return {e["label"]["exposure_id"]: e["label"]["gas"] for e in entries if e["label"]}


def test_labels_that_the_broker_lost_are_sent_again(away, mosquitto, spawn):
    mosquitto.restart()  # its last save before the crash
    assert "enose label --pending" in label(away, 1, "ethanol", status=5).stderr
    for exposure_id, gas in [(2, "etoh"), (2, "acetone"), (3, "ethanol"), (99, "ethanol")]:
        label(away, exposure_id, gas, status=5)
    mosquitto.process.kill()
    mosquitto.restart()
    assert label(away, "--pending", status=5).stdout.count("nose is offline") == 4
    assert "not yet confirmed: 4" in enose("status", "--mqtt", away.url).stderr
    wait_for(away.client.is_connected)
    away.start()
    assert in_force(away) == {}
    away.ask("label", exposure_id=3, gas="ammonia", by="kim")
    outcomes = json.loads(label(away, "--pending", "--json", status=1).stdout)
    assert [(o["label"]["exposure_id"], o["state"], o["detail"]) for o in outcomes] == [
        (1, "learned", ""),
        (2, "learned", ""),
        (3, "refused", "kim labelled it ammonia"),
        (99, "refused", "nose refused: there has been no exposure 99 yet"),
    ]
    assert in_force(away) == {1: "ethanol", 2: "acetone", 3: "ammonia"}
    assert label(away, "--pending").stdout == "No label is pending.\n"


def test_labels_that_arrived_count_once_and_undo_nothing_since(away):
    for exposure_id, gas in [(1, "ethanol"), (2, "etoh"), (2, "acetone"), (3, "ethanol")]:
        label(away, exposure_id, gas, status=5)
    away.start()
    assert in_force(away) == {1: "ethanol", 2: "acetone", 3: "ethanol"}
    away.ask("withdraw", exposure_id=3, by="kim")
    revision = away.status()["model_revision"]
    said = label(away, 4, "--skip").stderr
    assert said.count("An earlier label") == 3
    assert "#3: ethanol: learned (since then, kim withdrew its label)" in said
    assert away.status(open_requests=[3])["model_revision"] == revision


def test_waiting_ends_when_the_device_is_back(away, spawn):
    label(away, 1, "ethanol", status=5)
    waiting = spawn("label", "--pending", "--wait", "--mqtt", away.url)
    away.start()
    assert waiting.wait(60) == 0
    assert waiting.output == "nose #1: ethanol: learned\n"
