"""status, watch, label and control, against the real daemon or simulated devices."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from calibration import Recognizer
from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge.bench.embedded_broker import free_port
from edge.bench.harness import running_daemon
from edge.bench.simulation import hello_of
from edge.cli import main
from edge.config import Config
from edge.device.rig import Rig
from edge.mqtt.settings import MqttSettings
from tests import fleet
from tests.support import Subscriber, wait_for

HOSTILE = "\x1b]0;title\x07\x9b31m\u202e\nforged"


def run(url, *args, typed=None):
    return CliRunner().invoke(main, [*map(str, args), "--mqtt", url], input=typed)


def ok(url, *args, typed=None):
    outcome = run(url, *args, typed=typed)
    assert outcome.exit_code == 0, outcome.output
    return outcome.stdout


def fails(outcome, status, words):
    assert (outcome.exit_code, outcome.stdout) == (status, "")
    assert words in outcome.stderr
    assert outcome.stderr.count("\n") == 1


@pytest.fixture
def nose(mosquitto):
    """A real daemon with no model, which has asked about exposures 1 to 4."""
    array, url = SyntheticArray(4), mosquitto.url
    config, rig = (
        Config(mqtt=MqttSettings(url=url)),
        Rig.of_board(hello_of(array), "transients"),
    )
    with Subscriber(url) as nose, running_daemon(config, Recognizer.untrained(32), rig) as daemon:
        for features in array.rows(4).features:
            daemon.submit(Exposure.from_features(features), None)
        nose.status(open_requests=[1, 2, 3, 4])
        wait_for(lambda: nose.raw("availability"))
        nose.url = url
        yield nose


@pytest.fixture
def devices(mosquitto):
    with fleet.Devices(mosquitto.url) as devices:
        devices.url = mosquitto.url
        yield devices


def test_label_teaches_corrects_withdraws_and_skips(nose):
    assert "learned as ethanol (a new gas)" in ok(nose.url, "label", 1, "ethanol", "--ppm", 50)
    assert ok(nose.url, "label", 2, "Ethanol", "--by", "kim") == "nose #2: learned as Ethanol\n"
    assert json.loads(ok(nose.url, "label", 2, "acetone", "--json"))["status"] == "ok"
    ok(nose.url, "label", 2, "--withdraw")
    ok(nose.url, "label", 3, "--skip")
    nose.status(labels=1, open_requests=[2, 4])
    wait_for(lambda: len(nose.heard("label")) == 4)
    first, second, *_ = events = nose.heard("label")
    assert [e["action"] for e in events] == ["learned", "learned", "changed", "withdrawn"]
    assert (first["ppm"], second["by"]) == (50, "kim")
    assert [r["exposure_id"] for r in json.loads(ok(nose.url, "label", "--json"))] == [4, 2]
    fails(run(nose.url, "label", 99, "ethanol"), 1, "no exposure 99")


def test_label_says_whose_label_it_replaces_and_can_insist_on_one(nose):
    ok(nose.url, "label", 1, "ethanol", "--ppm", 50, "--by", "kim")
    fails(run(nose.url, "label", 1, "acetone", "--expect", "toluene"), 1, "'ethanol', by kim")
    ok(nose.url, "label", 1, "ethanol", "--no-ppm", "--by", "kim")
    assert "it was ethanol, by kim" in ok(nose.url, "label", 1, "acetone", "--by", "lee")
    wait_for(lambda: len(nose.heard("label")) == 3)
    assert [event["ppm"] for event in nose.heard("label")] == [50, None, None]
    assert all("expect" in sent for sent in nose.heard("request/label"))


def test_label_walks_through_the_requests(nose):
    answers = [
        *("ethanlo", "n"),  # 4: a slip
        *("acetone", "y", "u"),  # 4: taught, and undone at 3
        *("ethanol 20 ppm", "y"),  # 4
        *("s", ""),  # 3 skipped, 2 left open
        *("1", ""),  # 1, by number
    ]
    ok(nose.url, "label", typed="\n".join(answers) + "\n")
    nose.status(labels=2, gases=["ethanol"], open_requests=[2])
    entries = json.loads(ok(nose.url, "control", "history", "--json"))["entries"]
    labels = [
        entry["label"] and (entry["label"]["gas"], entry["label"]["ppm"]) for entry in entries
    ]
    assert labels == [("ethanol", 20), None, None, ("ethanol", None)]
    assert "[1/1] nose #2" in ok(nose.url, "label", typed="")  # the end of input quits
    nose.status(open_requests=[2])


def test_control_sends_each_request(nose):
    ok(nose.url, "label", 1, "etoh")
    for request, expected in [
        (["announce", "jar-7", "--gas", "etoh", "--ppm", 5], {"announced_sample_id": "jar-7"}),
        (["rename", "etoh", "ethanol"], {"gases": ["ethanol"]}),
        (["checkpoint", "good"], {"checkpoints": ["good"]}),
        (["pause"], {"state": "paused"}),
        (["resume"], {"state": "idle"}),
        (["freeze"], {"learning": False}),
        (["unfreeze"], {"learning": True}),
        (["service"], {"verified": False}),
        (["forget", "ethanol"], {"gases": []}),
        (["rollback", "good"], {"gases": ["ethanol"]}),
        (["discard", "good"], {}),
        (["reset"], {"gases": []}),
    ]:
        assert ok(nose.url, "control", *request) == f"nose: {request[0]} done\n"
        nose.status(**expected)
    fails(run(nose.url, "control", "start"), 1, "no board")
    page = run(nose.url, "control", "history", "--limit", 3)
    assert [line.split()[0] for line in page.stdout.splitlines()] == ["ID", "4", "3", "2"]
    assert "--before 2" in page.stderr


def test_the_device_is_named_by_option_or_config_when_there_are_several(nose, devices, tmp_path):
    devices.add("other", online=False)
    fails(run(nose.url, "control", "pause"), 1, "--id: nose, other")
    assert CliRunner().invoke(main, ["control", "--mqtt", nose.url, "--id", "nose", "pause"]).stdout
    config = tmp_path / "enose.toml"
    config.write_text('id = "nose"\nport = "/dev/ttyACM0"\n[learner]\nseed = 1\n')
    assert ok(nose.url, "control", "resume", "--config", config) == "nose: resume done\n"


def test_status_lists_the_fleet(devices):
    devices.add("b", asks=[1, 2], sensor_health={"s1": "ok", "s2": "stuck"}, learning=False)
    devices.add("a", online=False, latest=None)
    devices.add("c", link="silent")
    devices.say("d", "availability", b"online")
    devices.say("d", "status", b"not ours")
    _, a, b, c, d = ok(devices.url, "status").splitlines()
    assert a.split()[:3] == ["a", "offline", "-"]
    assert " ".join(b.split()).endswith(
        "100 3 2 0.40 needs service sensors: s2 stuck; learning is frozen"
    )
    assert "board silent - ethanol 97%" in " ".join(c.split())
    assert "no status" in d
    listed = json.loads(ok(devices.url, "status", "--json"))
    assert [(each["id"], each["online"]) for each in listed[:2]] == [("a", False), ("b", True)]
    assert listed[1]["trust"]["reason"] == "Sensor s2 is stuck."
    assert "open requests       #1, #2" in ok(devices.url, "status", "--id", "b")


def test_erase_removes_only_a_stopped_device(devices):
    devices.add("old", asks=[1], online=False)
    devices.add("new")
    fails(run(devices.url, "control", "erase", "--id", "new"), 1, "stop its daemon")
    ok(devices.url, "control", "erase", "--id", "old")
    assert [each["id"] for each in json.loads(ok(devices.url, "status", "--json"))] == ["new"]
    assert ok(devices.url, "label", "--json") == "[]\n"


def test_each_failure_has_its_line_and_its_status(mosquitto, tmp_path):
    url, acl = mosquitto.url, tmp_path / "acl"
    fails(run(f"mqtt://127.0.0.1:{free_port()}", "status"), 3, "no broker at")
    fails(run(url, "status"), 4, "no device on")
    with fleet.Devices(url) as devices:
        devices.add("away", online=False)
        devices.add("here")
    fails(run(url, "control", "pause", "--id", "nobody"), 4, "no device named nobody")
    fails(run(url, "control", "pause", "--id", "away"), 5, "nothing was sent")
    fails(run(url, "label", 1, "ethanol", "--id", "away"), 5, "not learned yet")
    fails(run(url, "label", 1, "ethanol", "--ppm", "inf"), 1, "`ppm`")
    fails(run(url, "label", 1, " "), 1, "not blank")
    fails(run(url, "status", "--id", "a/#"), 1, "device id")
    assert run(url, "label", 1).exit_code == run(url, "label", 1, "x", "--skip").exit_code == 2
    acl.write_text("topic read enose/#\n")
    mosquitto.stop()
    mosquitto.start(f"allow_anonymous true\nacl_file {acl}")
    fails(run(url, "label", 1, "ethanol", "--id", "here"), 6, "enose/here/request/label")
    mosquitto.stop()
    mosquitto.start("allow_anonymous false")
    fails(run(url, "status"), 3, "Not authorized")


def test_replace_refuses_a_device_that_is_behind_a_bridge(devices):
    devices.add("far", online=False)
    devices.say("far", "heartbeat", fleet.heartbeat())
    fails(run(devices.url, "control", "replace", "--id", "far"), 1, "the device's own broker")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_text_from_the_broker_cannot_steer_the_terminal(devices, spawn, options):
    result = fleet.result(gas=HOSTILE, sample_id=HOSTILE, flags=[HOSTILE])
    devices.add("a", gases=[HOSTILE], problems=[HOSTILE], latest=result)
    devices.say("a", "label_request/1", fleet.request(1, reason=HOSTILE, sample_id=HOSTILE))
    watch = spawn("watch", "--mqtt", devices.url, "--count", 1, *options)
    wait_for(lambda: "Watching" in watch.output)
    devices.say("a", "classification", b"\x00 rubbish", retain=False)
    devices.say("a", "classification", result, retain=False)
    assert watch.wait(60) == 0
    commands = [["status"], ["status", "--id", "a"], ["label"]]
    for text in [watch.output, *(ok(devices.url, *args, *options) for args in commands)]:
        assert "forged" in text
        assert "\nforged" not in text
        assert text.replace("\n", "").isprintable()
    if options:
        last = json.loads(watch.output.splitlines()[-1])
        assert (last["device"], last["kind"], last["gas"]) == ("a", "classification", HOSTILE)


def test_watch_outlives_the_broker(mosquitto, devices, spawn):
    devices.add("a", asks=[5])
    watch = spawn("watch", "--mqtt", devices.url)
    wait_for(lambda: "enose label 5 GAS --id a" in watch.output)
    mosquitto.stop()
    wait_for(lambda: "Trying again" in watch.output)
    mosquitto.start()
    wait_for(lambda: "The broker is back" in watch.output and devices.client.is_connected())
    devices.add("a", sensor_health={"s3": "dead"})
    devices.say("a", "classification", fleet.result(6, ppm=120.0), retain=False)
    wait_for(lambda: "a  #6  ethanol 97% ~120 ppm" in watch.output)
    assert "sensors: s3 dead" in watch.output


def test_the_clients_import_nothing_heavy():
    modules = ", ".join(
        f"edge.cli.{m}" for m in ("status", "watch", "label", "control", "dashboard")
    )
    code = f"import sys, {modules}; print(*{{'numpy', 'numba', 'aiohttp'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
