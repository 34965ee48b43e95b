"""The main job, through real processes, a pseudo-terminal and a broker."""

import json
import os
import socket
import subprocess

from tests.support import enose, wait_for


def test_classify_ask_learn_and_restart(make_nose, any_broker):
    nose = make_nose(any_broker)
    nose.start()
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert nose.heard("provisional")[0]["exposure_id"] == 1
    assert len(wait_for(lambda: nose.heard("live"))[0]["values"]) == 4

    nose.array.age(600)
    asked = wait_for(lambda: (result := nose.sniff("toluene"))["label_requested"] and result)
    request = f"label_request/{asked['exposure_id']}"
    assert wait_for(lambda: nose.heard(request))[0]["reason"]
    nose.stop()
    wait_for(lambda: nose.raw("availability")[-1] == b"offline")

    nose.start()
    assert nose.retained(request)
    nose.send("request/label", "not json")
    assert wait_for(lambda: nose.heard("response/label"))[0]["status"] == "error"
    assert nose.ask("label", exposure_id=asked["exposure_id"], gas="toluene")["status"] == "ok"
    nose.status(labels=1, exposures=asked["exposure_id"], open_requests=[])
    assert not nose.retained(request)
    assert nose.sniff("toluene")["exposure_id"] == asked["exposure_id"] + 1
    assert "Traceback" not in nose.daemon.output


def test_uci_batch_4_reaches_plain_mosquitto_clients(uci, mosquitto, spawn, state, tmp_path):
    assert enose("calibrate", uci / "batch3.dat", "--state-dir", state).returncode == 0
    broker = ["-h", "127.0.0.1", "-p", str(mosquitto.port), "-q", "1"]

    def hear(leaf, *options):
        command = ["mosquitto_sub", *broker, "-t", f"enose/lab/{leaf}", *options]
        return subprocess.run(command, capture_output=True, timeout=240).stdout.splitlines()

    session = ("-c", "-i", "listener")
    hear("classification", *session, "-E")
    link = tmp_path / "board"
    board = spawn("simulate", "--link", link, uci / "batch4.dat", "--speed", "max")
    spawn("run", "--port", link, "--mqtt", mosquitto.url, "--id", "lab", "--state-dir", state)
    results = [json.loads(line) for line in hear("classification", *session, "-C", "161")]
    assert board.wait(60) == 0
    assert [result["exposure_id"] for result in results] == list(range(1, 162))
    assert {result["outcome"] for result in results} <= {"identified", "unknown"}

    label = json.dumps({"exposure_id": 161, "gas": "a new gas"})
    subprocess.run(["mosquitto_pub", *broker, "-t", "enose/lab/request/label", "-m", label])

    def settled():
        status = json.loads(hear("status", "-C", "1")[0])
        return status["labels"] and status["link"] == "disconnected" and status

    status = wait_for(settled)
    assert (status["exposures"], status["labels"]) == (161, 1)
    assert "a new gas" in status["gases"]


def test_a_paused_device_measures_nothing(make_nose, broker):
    nose = make_nose(broker)
    nose.start()
    nose.ask("pause")
    nose.offer()
    wait_for(nose.signals.empty)
    readings = len(nose.heard("live"))
    wait_for(lambda: len(nose.heard("live")) > readings + 1)
    nose.status(state="paused", exposures=0)
    nose.ask("resume")
    assert nose.sniff("ammonia")["exposure_id"] == 1


def test_systemd_hears_of_readiness_progress_and_stopping(make_nose, broker, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(120)
        nose = make_nose(broker)
        nose.launch(env=os.environ | {"NOTIFY_SOCKET": address})
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        nose.daemon.terminate()
        assert set(iter(lambda: systemd.recv(99), b"STOPPING=1")) <= {b"WATCHDOG=1"}
        assert nose.daemon.wait(60) == 0


def test_a_second_daemon_on_the_same_folder_is_refused(desk, state, broker, tmp_path):
    second = enose("run", "--port", tmp_path / "board", "--mqtt", broker, "--state-dir", state)
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert "in use by another enose process" in second.stderr
