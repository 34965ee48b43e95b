import json
import os
import re
import ssl
import subprocess
from pathlib import Path

import pytest

from edge.bench.embedded_broker import free_port
from edge.mqtt import rollout
from edge.mqtt.client import Client, ForbiddenError, NoBrokerError
from edge.mqtt.settings import MqttSettings
from edge.protocol import commands
from edge.protocol.commands import digest_of
from edge.setup.models import read_model
from edge.store.folder import viewing
from tests.device import calibrate
from tests.support import wait_for

ROOT = Path(__file__).parents[2]
ACL = ROOT / "examples" / "mosquitto.acl"
PASSWORD = "correct horse"


def guard(mosquitto, listener):
    """Start the broker again with a second, guarded listener, and return its port."""
    port = free_port()
    mosquitto.stop()
    mosquitto.start(
        f"allow_anonymous true\nlistener {port} 127.0.0.1\n{listener}",
        general="per_listener_settings true",
    )
    return port


@pytest.fixture
def logins(mosquitto, tmp_path):
    """Gives a user's settings for a listener that has the example ACL."""
    users, secret = tmp_path / "users", tmp_path / "mqtt-password"
    secret.write_text(PASSWORD + "\n")
    users.touch(0o600)
    for user in ("nose", "reader", "labeller", "admin", "homeassistant"):
        subprocess.run(["mosquitto_passwd", "-b", users, user, PASSWORD], check=True)
    port = guard(mosquitto, f"allow_anonymous false\npassword_file {users}\nacl_file {ACL}")
    return lambda user: MqttSettings(
        url=f"mqtt://{user}@127.0.0.1:{port}", password_file=str(secret)
    )


def test_the_example_acl_separates_the_roles(logins, make_nose, mosquitto, tmp_path):
    nose = make_nose(mosquitto.url)
    credentials = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    nose.launch("--mqtt", logins("nose").url, env=credentials)
    nose.status(link="connected")
    nose.sniff()
    ladder = [commands.History(), commands.Label(exposure_id=1, gas="ethanol"), commands.Reset()]
    for allowed, user in enumerate(["reader", "labeller", "admin"], start=1):
        with Client(logins(user)) as client:
            for request in ladder[:allowed]:
                assert client.ask("nose", request).status == "ok"
        for request in ladder[allowed:]:
            with Client(logins(user)) as client, pytest.raises(ForbiddenError):
                client.ask("nose", request)
    assert PASSWORD not in nose.daemon.output + str([m.payload for m in nose.messages])


def test_only_an_administrator_rolls_out(logins, make_nose, mosquitto, tmp_path):
    nose = make_nose(mosquitto.url)
    nose.start(
        "--mqtt", logins("nose").url, env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    )
    calibrate(tmp_path / "source")
    model = read_model(tmp_path / "source")
    for user, expected in [("reader", "old"), ("labeller", "old"), ("admin", "new")]:
        with Client(logins(user)) as client:
            outcome = rollout.send(client, "nose", model, user, wait=0)
        assert outcome.model == expected
        assert ("Not authorized" in outcome.detail) == (user != "admin")
    with Client(logins("labeller")) as client:
        assert rollout.undo(client, "nose", digest_of(model), None, wait=0).model == "new"


def test_the_example_acl_serves_home_assistant(logins, make_nose, mosquitto, tmp_path):
    nose = make_nose(mosquitto.url)
    nose.start(
        "--mqtt", logins("nose").url, env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    )
    nose.sniff()

    def home_assistant(program, topic, *options):
        login = ["-p", str(logins("nose").address[1]), "-u", "homeassistant", "-P", PASSWORD]
        command = [program, "-h", "127.0.0.1", *login, "-q", "1", "-t", topic, *options]
        return subprocess.check_output(command, timeout=60)

    config = json.loads(home_assistant("mosquitto_sub", "homeassistant/device/+/config", "-C", "1"))
    entities = config["components"]
    for topic in (config["availability_topic"], entities["gas"]["state_topic"]):
        assert home_assistant("mosquitto_sub", topic, "-C", "1")
    home_assistant("mosquitto_pub", "enose/nose/request/reset", "-m", "{}")
    answer = '{"exposure_id": 1, "gas": "ethanol"}'
    home_assistant("mosquitto_pub", entities["answer"]["command_topic"], "-m", answer)
    nose.status(labels=1)
    assert not nose.heard("response/reset")


def test_results_that_the_broker_refuses_are_kept(logins, make_nose, mosquitto, tmp_path):
    nose = make_nose(mosquitto.url)
    credentials = os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)}
    nose.launch("--mqtt", logins("reader").url, env=credentials)
    wait_for(lambda: "the board has" in nose.daemon.output)
    nose.offer()
    wait_for(lambda: "its ACL must allow enose/nose/#" in nose.daemon.output)
    nose.stop()
    with viewing(nose.state) as store:
        assert store.outbox.table.ids() == [1]


def test_an_acl_made_without_home_assistant_in_mind_does_no_harm(make_nose, mosquitto, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite enose/#\n")
    port = guard(mosquitto, f"allow_anonymous true\nacl_file {tmp_path}/acl")
    nose = make_nose(mosquitto.url)
    nose.launch("--mqtt", f"mqtt://127.0.0.1:{port}")
    nose.status(link="connected", problems=[])
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert nose.daemon.output.count("Home Assistant will not find") == 1


def test_no_login_is_refused_on_the_way_in(logins, mosquitto):
    with Client(logins("reader")):
        log = mosquitto.log.read_text()
    assert "p5, c1, k15, u'reader'" in log
    assert "not authori" not in log


def test_a_missing_password_is_named_as_the_cause(logins):
    settings = MqttSettings(url=logins("admin").url)
    with pytest.raises(NoBrokerError, match="'admin' has no password"), Client(settings):
        pass


def test_a_wrong_password_is_named_as_the_cause(logins, tmp_path):
    (tmp_path / "mqtt-password").write_text("wrong")
    with pytest.raises(NoBrokerError, match="Not authorized"), Client(logins("admin")):
        pass


def test_tls_verifies_the_broker_and_shows_a_client_certificate(mosquitto, tmp_path):
    files = {}
    for name in ("localhost", "nose"):
        files[name] = cert, key = str(tmp_path / f"{name}.crt"), str(tmp_path / f"{name}.key")
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
            f"-subj /CN={name} -addext subjectAltName=DNS:{name} -out {cert} -keyout {key}"
        )
        subprocess.run(command.split(), check=True, capture_output=True)
    (ca, broker_key), (cert, key) = files.values()
    port = guard(
        mosquitto,
        f"cafile {cert}\ncertfile {ca}\nkeyfile {broker_key}\n"
        "require_certificate true\nuse_identity_as_username true",
    )
    sound = {"url": f"mqtts://localhost:{port}", "ca_file": ca, "cert_file": cert, "key_file": key}
    with Client(MqttSettings(**sound)) as client:
        assert client.connected_now
    for change, cause in [
        ({"url": f"mqtts://127.0.0.1:{port}"}, "mismatch.*a name that is in the certificate"),
        ({"ca_file": None}, "certificate was not accepted"),
        ({"cert_file": None, "key_file": None}, "no broker"),
    ]:
        with pytest.raises(NoBrokerError, match=cause), Client(MqttSettings(**sound | change)):
            pass


@pytest.mark.parametrize("documented", [True, False], ids=["documented", "usual tutorial"])
def test_a_home_made_ca_under_strict_verification(mosquitto, tmp_path, monkeypatch, documented):
    def as_python_3_13(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_python_3_13)
    recipe = re.search(r"```sh\n(host=.*?)```", (ROOT / "docs/brokers.md").read_text(), re.S)[1]
    if not documented:
        recipe = re.sub(r"-addext keyUsage=\S+", "", recipe)
    recipe = recipe.replace("broker.example.org", "localhost")
    subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True, capture_output=True)
    port = guard(
        mosquitto,
        f"allow_anonymous true\ncertfile {tmp_path}/broker.crt\nkeyfile {tmp_path}/broker.key",
    )
    client = Client(MqttSettings(url=f"mqtts://localhost:{port}", ca_file=f"{tmp_path}/ca.crt"))
    if documented:
        with client:
            assert client.connected_now
    else:
        with pytest.raises(NoBrokerError, match=r"key usage.*RFC 5280.*docs/brokers.md"), client:
            pass
