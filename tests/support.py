"""Real parts for tests: a Mosquitto process, `enose` processes and an independent subscriber."""

import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from urllib.parse import urlsplit

from paho.mqtt import client as paho

from edge.bench.embedded_broker import free_port
from edge.cli import main

ENOSE = [sys.executable, "-m", "edge"]
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")


def wait_for(condition, timeout=90):
    """Poll until `condition()` is truthy, and return what it gave."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {timeout} s: {condition}")
        time.sleep(0.01)
    return value


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def enose(*args, **options):
    """Run a command to its end."""
    command = [*ENOSE, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **options)


class Process(subprocess.Popen):
    """An `enose` command in the background, with all that it printed in `output`."""

    def __init__(self, args, log, program=ENOSE, **options):
        self.log = log
        with log.open("wb") as out:
            super().__init__([*program, *map(str, args)], stdout=out, stderr=out, **options)

    @property
    def output(self):
        return self.log.read_text()


class ForkedProcess:
    """As `Process`, but forked from one that has loaded Numba and the kernels already.

    That saves two seconds at each start. It is still a process of its own, which can be killed.
    """

    def __init__(self, args, log):
        self.log = log
        log.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.preloaded"])
        self._process = context.Process(
            target=_run_enose, args=(list(map(str, args)), log, dict(os.environ))
        )
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        self.terminate = self._process.terminate

    output = Process.output

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise TimeoutError(f"still running after {timeout} s")
        return self.poll()


def _run_enose(args, log, environment):
    os.environ.clear()
    os.environ.update(environment)
    with log.open("wb") as out:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(out.fileno(), stream.fileno())
    main(args, prog_name="enose")


class Mosquitto:
    """A broker on loopback that keeps its port, and its sessions, when it is started again."""

    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.log = folder / "log"

    def start(self, config="allow_anonymous true", general=""):
        path = self.folder / "mosquitto.conf"
        path.write_text(
            f"{general}\nuser root\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n"
            f"{config}\n"
        )
        with self.log.open("wb") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", path], stderr=log)
        wait_for(self._listening)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def restart(self, *args, **options):
        self.stop()
        self.start(*args, **options)

    def _listening(self):
        assert self.process.poll() is None, "mosquitto refused its config"
        return listening(self.port)


class Subscriber:
    """A plain paho client that hears everything, and shares no code with the product."""

    def __init__(self, url, device="nose", session=None, topic="#"):
        self.prefix, self.messages = f"enose/{device}/", []
        subscribed = threading.Event()
        self.client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, session or "", clean_session=session is None
        )
        self.client.reconnect_delay_set(0.1, 0.2)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _user, message: self.messages.append(message)
        self.client.connect("127.0.0.1", urlsplit(url).port)
        self.client.loop_start()
        assert subscribed.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()

    def raw(self, leaf):
        return [m.payload for m in list(self.messages) if m.topic == self.prefix + leaf]

    def heard(self, leaf):
        return [json.loads(payload) for payload in self.raw(leaf) if payload]

    def status(self, **expected):
        """Wait until the newest status has these values, and return it."""

        def matching():
            newest = [json.loads(payload) for payload in self.raw("status")[-1:]]
            return next((s for s in newest if expected.items() <= s.items()), None)

        return wait_for(matching)

    def send(self, leaf, payload, retain=False):
        self.client.publish(self.prefix + leaf, payload, 1, retain).wait_for_publish(30)

    def ask(self, command, /, **fields):
        """Send a request, and return its response."""
        transaction = uuid.uuid4().hex
        self.send(f"request/{command}", json.dumps(fields | {"transaction": transaction}))
        return wait_for(
            lambda: [
                r for r in self.heard(f"response/{command}") if r["transaction"] == transaction
            ]
        )[0]
