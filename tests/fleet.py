"""Simulated devices, which only speak MQTT, and a browser. The fleet benchmark uses them too."""

import math
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import msgspec

from edge.protocol.messages import Classification, LabelRequest, Live, Status, Trace
from edge.protocol.presence import Heartbeat
from tests.support import Subscriber

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
GASES = ["acetone", "ammonia", "ethanol", "ethylene", "methane", "toluene"]
CHANNELS = [f"s{number}" for number in range(1, 17)]
SCORES = dict.fromkeys(GASES, 0.0) | {"ethanol": 0.55, "acetone": 0.45}


@contextmanager
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def result(exposure_id=100, **changes):
    fields = {"outcome": "identified", "gas": "ethanol", "best_guess": "ethanol", "scores": SCORES}
    return Classification(
        exposure_id=exposure_id,
        time=datetime.now(UTC),
        clock_synchronised=True,
        **{"confidence": 0.97} | fields | changes,
    )


def status(**changes):
    healthy = Status(
        version="0.1.0",
        time=datetime.now(UTC),
        clock_synchronised=True,
        exposures=100,
        labels=3,
        link="connected",
        state="baseline",
        trained=True,
        learning=True,
        verified=True,
        gases=GASES,
        model_revision=3,
        label_budget=12.0,
        open_requests=[],
        drift=0.4,
        field_accuracy=None,
        standards=0,
        channels=CHANNELS,
        units="volts",
        rate_hz=10.0,
        sensor_health=dict.fromkeys(CHANNELS, "ok"),
        lost_frames=0,
        outbox=0,
        outbox_dropped=0,
        checkpoints=[],
        announced_sample_id=None,
        latest=result(),
        problems=[],
    )
    return msgspec.structs.replace(healthy, **changes)


def reading(second):
    swell = math.sin(math.pi * second / 64) ** 2
    return [round(1 + swell * (channel + 1) / 7, 5) for channel in range(len(CHANNELS))]


def request(exposure_id, **changes):
    seconds = list(range(64))
    trace = Trace(CHANNELS, seconds, [1 + (s > 32) for s in seconds], list(map(reading, seconds)))
    fields = {"best_guess": "ethanol", "scores": SCORES, "reason": "uncertain", "trace": trace}
    return LabelRequest(
        exposure_id=exposure_id, time=datetime.now(UTC), confidence=0.55, **fields | changes
    )


def live(second):
    return Live(time=datetime.now(UTC), phase="baseline", values=reading(second))


def heartbeat(seconds_ago=0, **changes):
    fields = {"identity": "one", "last_exposure_id": 100, "session_s": None}
    time = datetime.now(UTC) - timedelta(seconds=seconds_ago)
    return Heartbeat(time=time, clock_synchronised=True, **fields | changes)


class Devices(Subscriber):
    """Publishes for any number of devices, and hears the requests sent to them."""

    def __init__(self, url):
        super().__init__(url, topic="enose/+/request/+")

    def say(self, device, leaf, message, retain=True, qos=1):
        payload = message if isinstance(message, bytes) else msgspec.json.encode(message)
        sent = self.client.publish(f"enose/{device}/{leaf}", payload, qos, retain)
        if qos:
            sent.wait_for_publish(30)

    def add(self, device, asks=(), online=True, **changes):
        for exposure_id in asks:
            self.say(device, f"label_request/{exposure_id}", request(exposure_id))
        self.say(device, "status", status(open_requests=list(asks), **changes))
        self.say(device, "availability", b"online" if online else b"offline")
