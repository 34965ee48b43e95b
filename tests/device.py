"""A synthetic nose for tests of the daemon: a calibrated state folder, and a board to command."""

import math
import queue
import shutil
from contextlib import contextmanager

import msgspec

from calibration import Recognizer
from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge import clock
from edge.bench.harness import playing_board
from edge.bench.simulation import hello_of, play_signals
from edge.config import Config
from edge.daemon.acquisition import Acquisition
from edge.daemon.inbox import Inbox
from edge.daemon.status import status_of
from edge.device.durable_model import DurableModel
from edge.device.handlers import Handlers
from edge.device.pipeline import Pipeline
from edge.device.rig import Rig
from edge.device.sensing import Sensing, segment, segmenter_for
from edge.setup.install import install
from edge.store.folder import owning
from tests.support import Subscriber, wait_for


def calibrate(state, channels=4, **options):
    """Install a model in `state`, and return the array that it was made for."""
    array = SyntheticArray(channels)
    rows = array.rows(120)
    recognizer = Recognizer.fit(rows.features, rows.gases.tolist())
    install(state, recognizer, Rig.of_board(hello_of(array), "transients"), **options)
    return array


def exposure_of(array, gas="ethanol", ppm=100):
    """What the segmenter makes of one cycle."""
    hello = hello_of(array)
    (block,) = play_signals(hello, [array.signal(gas, ppm)])
    return segment(segmenter_for(hello, Config().signal), block)[-1]


class Desk:
    """The daemon's pipeline and commands, with no port and no broker."""

    def __init__(self, store, array, options=None):
        self.store, self.array, self.model = store, array, DurableModel(store, options)
        self.pipeline = Pipeline(self.model)
        self.pipeline.hello = hello_of(array)
        self.commands = Handlers(self.pipeline, Sensing(Config().signal))

    def sniff(self, gas="ethanol", ppm=100):
        self.pipeline.onset()
        return self.pipeline.process(exposure_of(self.array, gas, ppm))

    def live(self, exposures, days=0.0, answer=True):
        """Process random exposures, answering each request."""
        rows, results = self.array.rows(exposures, days), []
        for x, gas in zip(rows.features, rows.gases.tolist(), strict=True):
            results.append(self.pipeline.process(Exposure.from_features(x)))
            if answer and results[-1].label_requested:
                self.ok("label", exposure_id=results[-1].exposure_id, gas=gas)
        return results

    def ask(self, command, /, **fields):
        return self.commands.handle(command, msgspec.json.encode(fields))

    def ok(self, command, /, **fields):
        response = self.ask(command, **fields)
        assert response.status == "ok", response.error
        return response

    def entries(self):
        """The whole history as a subscriber fetches it, by exposure id."""
        found, before = {}, {}
        while True:
            page = self.ok("history", limit=100, **before)
            found |= {entry.classification.exposure_id: entry for entry in page.entries}
            if page.next_before is None:
                return found
            before = {"before": page.next_before}

    def labels(self):
        """The labels in force, as the history shows them."""
        return {n: e.label.gas for n, e in self.entries().items() if e.label and e.label.gas}

    def status(self):
        source = Acquisition(Config(), Inbox(), print)
        return status_of(self.pipeline, source, None, [], clock.now())

    def scores(self):
        """The model's fingerprint: its scores for a fixed exposure."""
        probe = SyntheticArray(self.array.channels).rows(1).features[0]
        return self.model.recognizer.classify(probe).scores


def crashed_copy(state, target):
    """The folder as a kill would leave it."""
    shutil.rmtree(target, ignore_errors=True)
    return shutil.copytree(state, target)


@contextmanager
def open_desk(state, array, options=None):
    with owning(state) as store:
        yield Desk(store, array, options)


@contextmanager
def board_for(array):
    """A board that sends clean air, and whatever signal is put on its queue."""
    waiting = queue.Queue()

    def signals():
        while True:
            try:
                yield waiting.get(timeout=0.02)
            except queue.Empty:
                values, marks = array.signal("ethanol", 0)
                yield values[:5], marks[:5]

    hello = hello_of(array)
    with playing_board((hello, play_signals(hello, signals())), math.inf) as port:
        yield port, waiting


class Nose(Subscriber):
    """A subscriber that also runs the daemon, and offers samples to its board."""

    def __init__(self, url, spawn, state, array, board, session=None, device="nose"):
        super().__init__(url, device, session)
        self.device = device
        self.url, self.spawn, self.state, self.array = url, spawn, state, array
        self.port, self.signals = board

    def launch(self, *extra, **options):
        self.messages = [m for m in self.messages if not m.topic.endswith("/status")]
        self.daemon = self.spawn(
            "run",
            *("--port", self.port, "--state-dir", self.state, "--id", self.device),
            *(extra or ("--mqtt", self.url)),
            **options,
        )
        return self.daemon

    def start(self, *extra, **options):
        self.launch(*extra, **options)
        self.status(link="connected")

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait(60) == 0

    def offer(self, gas="ethanol", ppm=100):
        self.signals.put(self.array.signal(gas, ppm))

    def sniff(self, gas="ethanol", ppm=100):
        """Offer a sample, and return its classification."""
        newest = max((c["exposure_id"] for c in self.heard("classification")), default=0)
        self.offer(gas, ppm)
        return wait_for(
            lambda: [c for c in self.heard("classification") if c["exposure_id"] > newest]
        )[0]

    def retained(self, leaf):
        """What a newcomer to the broker is given under a topic."""
        with Subscriber(self.url, topic=self.prefix + "#") as newcomer:
            newcomer.status()
            newcomer.send("marker", "end")
            wait_for(lambda: newcomer.raw("marker"))
            return newcomer.raw(leaf)
