"""Two devices with one id never cross a label or a result."""

import json
import os
import shutil

import pytest

from edge.store.folder import viewing
from tests.support import enose, wait_for

CLASH = "has the id 'nose', so this one publishes nothing"


def progress(nose):
    with viewing(nose.state) as store:
        return (
            store.ledger.progress.exposures,
            store.ledger.model.labels,
            len(store.outbox.table.ids()),
        )


def launch_and_be_refused(nose):
    nose.launch()
    wait_for(lambda: CLASH in nose.daemon.output and "the board has" in nose.daemon.output)


def offer_unheard(nose, gas):
    before = progress(nose)[0]
    nose.offer(gas)
    wait_for(lambda: progress(nose)[0] > before)


def results(nose):
    return list(dict.fromkeys((c["exposure_id"], c["gas"]) for c in nose.heard("classification")))


def replace(url):
    return enose("control", "replace", "--id", "nose", "--mqtt", url)


@pytest.fixture
def pair(make_nose, mosquitto, tmp_path):
    return [make_nose(mosquitto.url, state=tmp_path / name) for name in "ab"]


def test_the_newcomer_waits_through_every_restart(pair, mosquitto):
    first, second = pair
    first.start()
    first.sniff("ethanol")
    launch_and_be_refused(second)
    offer_unheard(second, "ammonia")
    assert first.ask("label", exposure_id=1, gas="ethanol")["status"] == "ok"
    assert "has this id too" in enose("status", "--id", "nose", "--mqtt", first.url).stdout
    assert "no broker" not in first.daemon.output
    assert first.raw("availability") == [b"online"]

    first.sniff("ethanol")
    for nose in pair:
        nose.daemon.kill()
        nose.daemon.wait()
    first.send("request/label", json.dumps({"exposure_id": 2, "gas": "ethanol"}))
    launch_and_be_refused(second)
    first.start()
    first.status(labels=2)

    first.stop()
    second.stop()
    mosquitto.stop()
    (mosquitto.folder / "mosquitto.db").unlink()
    mosquitto.start()
    launch_and_be_refused(second)
    first.start()
    first.sniff("ethanol")
    assert results(first) == [(1, "ethanol"), (2, "ethanol"), (3, "ethanol")]
    assert progress(second) == (1, 0, 1)

    second.stop()
    second.device, second.prefix = "second", "enose/second/"
    second.start()
    assert [gas for _, gas in wait_for(lambda: results(second))] == ["ammonia"]
    assert "has this id too" not in enose("status", "--mqtt", first.url).stdout


def test_of_two_started_together_one_gets_the_id(pair):
    for nose in pair:
        nose.launch()
    (loser,) = wait_for(lambda: [nose for nose in pair if CLASH in nose.daemon.output])
    (winner,) = set(pair) - {loser}
    winner.status(link="connected")
    offer_unheard(loser, "ammonia")
    winner.sniff("ethanol")
    assert [gas for _, gas in results(winner)] == ["ethanol"]
    assert CLASH not in winner.daemon.output


def test_a_dead_board_is_replaced_on_purpose(pair):
    old, new = pair
    old.start()
    old.sniff("ethanol")
    assert "stop its daemon first" in replace(old.url).stderr
    old.stop()
    assert enose("label", 1, "acetone", "--mqtt", old.url).returncode == 5
    launch_and_be_refused(new)
    offer_unheard(new, "ammonia")
    assert replace(old.url).returncode == 0
    wait_for(lambda: len(results(new)) == 2)
    assert results(new) == [(1, "ethanol"), (1_000_001, "ammonia")]
    new.status(problems=[], labels=0)
    assert (
        "another device has taken this id" in enose("label", "--pending", "--mqtt", old.url).stdout
    )
    assert not new.heard("response/label")
    launch_and_be_refused(old)


def test_a_name_that_was_erased_repeats_no_id(pair):
    old, new = pair
    old.start()
    old.sniff()
    old.stop()
    assert enose("control", "erase", "--mqtt", old.url).returncode == 0
    assert enose("status", "--mqtt", old.url).returncode == 4
    new.start()
    assert new.sniff()["exposure_id"] == 1_000_001


@pytest.mark.parametrize("kind", ["mosquitto", "broker"])
def test_a_new_folder_for_the_same_array_goes_on_from_higher_ids(make_nose, request, kind):
    server = request.getfixturevalue(kind)
    nose = make_nose(getattr(server, "url", server))
    nose.start()
    nose.sniff()
    nose.stop()
    nose.send("request/label", json.dumps({"exposure_id": 1, "gas": "acetone"}))
    shutil.rmtree(nose.state)
    nose.messages.clear()
    nose.port = os.path.relpath(nose.port)  # the same port by another name
    nose.start()
    assert nose.sniff()["exposure_id"] == 1_000_001
    assert nose.status(exposures=1)["labels"] == 0


@pytest.mark.parametrize("restarted", [False, True], ids=["copied live", "copied earlier"])
def test_a_cloned_card_is_caught(pair, restarted):
    original, clone = pair
    original.start()
    original.sniff("ethanol")
    shutil.rmtree(clone.state)
    shutil.copytree(original.state, clone.state)
    if restarted:
        original.stop()
        original.start()
        original.stop()
    launch_and_be_refused(clone)
    if not restarted:
        assert "no broker" not in original.daemon.output
        original.stop()
    clone.stop()
    launch_and_be_refused(clone)
    offer_unheard(clone, "ammonia")
    original.start()
    original.sniff("ethanol")
    assert results(original) == [(1, "ethanol"), (2, "ethanol")]


def test_a_card_moved_to_another_board_keeps_its_id(pair):
    before, after = pair
    before.start()
    before.sniff()
    before.stop()
    shutil.rmtree(after.state)
    shutil.copytree(before.state, after.state)
    after.start()
    assert after.sniff()["exposure_id"] == 2
    launch_and_be_refused(before)


def test_a_broker_that_restarts_from_an_older_save_displaces_nobody(pair, mosquitto):
    nose = pair[0]
    nose.start()
    mosquitto.restart()
    nose.stop()
    nose.start()
    mosquitto.process.kill()
    nose.stop()
    mosquitto.restart()
    wait_for(nose.client.is_connected)
    nose.start()
    wait_for(lambda: "the board has" in nose.daemon.output)
    assert nose.sniff()["exposure_id"] == 1
