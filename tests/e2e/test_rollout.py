"""One model to ten devices, of which one is offline and two are killed."""

import json
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from calibration import Recognizer
from calibration.sources.synthetic import SyntheticArray
from edge.bench.harness import running_daemon
from edge.bench.simulation import hello_of
from edge.cli import main
from edge.config import Config
from edge.device.rig import Rig
from edge.mqtt.settings import MqttSettings
from edge.protocol.commands import digest_of
from edge.setup.install import install
from edge.setup.models import read_model
from tests.support import Subscriber, wait_for

NAMES = [f"d{number}" for number in range(10)]


def fitted(channels, rename=str):
    array = SyntheticArray(channels)
    rows = array.rows(120)
    recognizer = Recognizer.fit(rows.features, list(map(rename, rows.gases.tolist())))
    return recognizer, Rig.of_board(hello_of(array), "transients")


def enose(*args):
    """In this process, which has loaded Numba already."""
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def source(tmp_path):
    install(tmp_path / "source", *fitted(4, "new {}".format))
    return tmp_path / "source"


def test_each_of_ten_ends_on_one_model_and_the_command_says_which(
    mosquitto, make_nose, source, spawn, tmp_path
):
    def rollout(*args, status):
        done = enose("rollout", *args, "--all", "--json", "--mqtt", url)
        assert done.exit_code == status, done.stderr
        return {each["device"]: each["model"] for each in json.loads(done.stdout)}

    def on_the_devices():
        """By their gases, all of which must be of one model."""
        listed = json.loads(enose("status", "--json", "--mqtt", url).stdout)
        found = {}
        for each in listed:
            (new,) = {gas.startswith("new ") for gas in each["gases"]}
            assert (each["online"], len(each["gases"]), each["verified"]) == (True, 6, not new)
            found[each["id"]] = "new" if new else "old"
        return found

    mosquitto.restart(general="max_packet_size 3000")  # so that the model goes in many parts
    url, stack = mosquitto.url, ExitStack()
    noses = [make_nose(url, state=tmp_path / name, device=name) for name in NAMES[:3]]
    offline, killed_in_transfer, killed_in_swap = noses
    old, new = {nose: read_model(nose.state) for nose in noses}, read_model(source)
    with stack:
        for name in NAMES[3:]:
            config = Config(id=name, mqtt=MqttSettings(url=url))
            stack.enter_context(running_daemon(config, *fitted(4)))
        for nose in noses:
            nose.start()
        offline.stop()
        killed_in_swap.sniff()
        wait_for(lambda: len({m.topic for m in offline.messages if m.payload == b"online"}) == 10)
        for nose, leaf in (
            (killed_in_transfer, "response/upload"),
            (killed_in_swap, "request/install"),
        ):
            trigger = stack.enter_context(Subscriber(url, topic=nose.prefix + leaf))
            trigger.client.on_message = lambda *_, daemon=nose.daemon: daemon.kill()

        command = spawn("rollout", source, "--all", "--json", "--wait", 120, "--mqtt", url)
        killed_in_swap.daemon.wait(120)
        killed_in_swap.start()
        assert command.wait(200) == 1
        said = {
            each["device"]: each["model"] for each in json.loads(command.output.splitlines()[-1])
        }
        assert said == dict.fromkeys(NAMES, "new") | {"d0": "old", "d1": "old", "d2": said["d2"]}
        for nose in (offline, killed_in_transfer):
            nose.start()
        assert on_the_devices() == said
        for nose in noses:
            assert read_model(nose.state) == {"old": old[nose], "new": new}[said[nose.device]]

        assert rollout(source, status=0) == on_the_devices() == dict.fromkeys(NAMES, "new")
        result = killed_in_swap.sniff("ammonia")
        assert (result["exposure_id"], result["best_guess"]) == (2, "new ammonia")
        assert "unverified" in result["flags"]
        assert rollout("--undo", status=0) == on_the_devices() == dict.fromkeys(NAMES, "old")
        assert read_model(offline.state) == old[offline]


def test_undoing_again_takes_back_no_earlier_rollout(make_nose, mosquitto, source, tmp_path):
    def rollout(*args, status=0):
        done = enose("rollout", *args, "--all", "--mqtt", mosquitto.url)
        assert done.exit_code == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    install(tmp_path / "later", *fitted(4, "later {}".format))
    first, second = (digest_of(read_model(each)) for each in (source, tmp_path / "later"))
    here, away = (make_nose(mosquitto.url, state=tmp_path / n, device=n) for n in ("here", "away"))
    here.start()
    away.start()
    rollout(source)
    rollout(tmp_path / "later")
    away.stop()
    rollout("--undo", status=1)
    away.start()
    assert f"--digest: {second[:12]} on away; {first[:12]} on here" in rollout("--undo", status=1)
    assert "keeps another rolled-out model" in rollout("--undo", "--digest", second[:12])
    assert here.status()["rollout"] == away.status(rollout=first)["rollout"]
    here.sniff()
    here.ask("label", exposure_id=1, gas="new ethanol")
    assert rollout(here.state).count("it is the model's source") == 1
    assert here.status()["labels"] == 1


def test_a_model_for_another_array_is_refused(make_nose, broker, tmp_path):
    install(tmp_path / "wide", *fitted(6))
    nose = make_nose(broker)
    nose.start()
    done = enose("rollout", tmp_path / "wide", "--id", "nose", "--id", "nobody", "--mqtt", broker)
    assert done.exit_code == 1
    _, here, absent = (" ".join(line.split()) for line in done.stdout.splitlines())
    assert here == "nose old nose refused: the model is for 6 channels, but the array has 4"
    assert absent.startswith("nobody unknown no device named nobody")
    assert nose.status()["checkpoints"] == []


def test_a_model_file_seeds_a_folder_without_the_past(desk, state, broker, tmp_path):
    desk.live(30)
    model, backup, twin = tmp_path / "a.model", tmp_path / "a.backup", tmp_path / "twin"
    for file in (model, backup):
        assert enose("export", file, "--state-dir", state).exit_code == 0
    assert model.read_bytes() == read_model(backup) == read_model(state)
    assert "unverified" in enose("import", model, "--state-dir", twin).stdout
    assert read_model(twin) == model.read_bytes()
    assert "0 results" in enose("export", tmp_path / "a.csv", "--state-dir", twin).stdout
    assert "--replace" in enose("import", model, "--state-dir", twin).stderr
    backup.write_text("neither")
    assert "not a whole enose model" in enose("rollout", backup, "--all", "--mqtt", broker).stderr
