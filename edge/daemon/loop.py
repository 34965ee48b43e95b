"""The daemon's one loop, which owns the model and the store.

The source and MQTT threads queue work in the inbox. The loop does each piece, hands the uplink
what there is to send, and never waits for the port or the network.
"""

import logging
import time
from collections.abc import Sequence
from functools import partial

import msgspec

from calibration.signals.exposure import Exposure, Onset, Rise, Update
from calibration.signals.segmenter import Event
from edge import clock
from edge.config import Config
from edge.daemon import memory
from edge.daemon.acquisition import Acquisition
from edge.daemon.age import Age
from edge.daemon.board_memory import BoardMemory
from edge.daemon.identity import Identity
from edge.daemon.inbox import Inbox
from edge.daemon.problems import ProblemLog, learning_problems
from edge.daemon.status import live_of, status_of
from edge.daemon.systemd import notify
from edge.daemon.uplink import Uplink
from edge.device.air_watch import AirWatch
from edge.device.durable_model import DurableModel
from edge.device.handlers import Handlers
from edge.device.pipeline import Pipeline
from edge.protocol import home_assistant, topics
from edge.protocol.messages import Status
from edge.store.folder import FolderStore
from edge.store.table import LAST_KEY
from edge.terminal import plain
from firmware_bridge.samples import Block, Hello

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
STATUS_SECONDS = 0.05  # the least time between two, when exposures come faster than life
SHUTDOWN_SECONDS = 3.0


class Daemon:
    """`run` it on one thread. Any thread, or a signal handler, may call `stop`."""

    def __init__(self, config: Config, store: FolderStore) -> None:
        self._config, self._store, self._inbox = config, store, Inbox()
        self._topic = partial(topics.topic, config.id)
        self._model = DurableModel(store, config.learner)
        self._pipeline = Pipeline(self._model)
        self._acquisition = Acquisition(config, self._inbox, self._sense)
        self._air = AirWatch(self._pipeline, self._acquisition.sensing)
        self._board = BoardMemory(self._model, config.port)
        self._acquisition.known = self._board.known()
        self._handlers = Handlers(self._pipeline, self._acquisition.sensing)
        identity = Identity(store.path.parent, config.port)
        self._uplink = Uplink(
            config.id, identity, config.mqtt, self._model, self._inbox, self._answer
        )
        self._age = Age(store.ledger.age)
        self._latest = next((p.classification for p in store.history.before(LAST_KEY, 1)), None)
        self._block: Block | None = None  # the newest samples, until they go out as `live`
        self._status: Status | None = None
        self._problem_log = ProblemLog()
        self._stopping = False
        self._tick_at = self._status_at = 0.0

    def run(self) -> None:
        self._model.commit()
        self._uplink.start()
        try:
            if self._config.port:
                self._acquisition.start()
            notify("READY=1")
            log.info("ready as %r, knowing %s", self._config.id, list(self._model.gases))
            while not self._stopping:
                self._step()
            notify("STOPPING=1")
            self._finish()
        finally:
            self._acquisition.stop()
            self._uplink.stop()

    def stop(self) -> None:
        self._stopping = True
        self._inbox.put(lambda: None)

    def submit(self, exposure: Exposure, age: float | None) -> None:
        """Hand over an exposure that did not come through the port, from any thread."""
        self._inbox.put(partial(self._process, exposure, age), urgent=True)

    def _step(self) -> None:
        due = min(self._tick_at, self._status_at)
        self._inbox.run_next(timeout=max(0.0, due - time.monotonic()))
        self._uplink.flush()
        now = time.monotonic()
        if now >= self._tick_at:
            self._tick(now)
        if now >= self._status_at or self._uplink.forgot_retained:
            self._publish_status()

    def _tick(self, now: float) -> None:
        self._tick_at = now + TICK_SECONDS
        notify("WATCHDOG=1")
        if self._config.port and not self._acquisition.reading:
            raise RuntimeError("the source's thread has died")
        self._acquisition.check(now)
        self._acquisition.known = self._board.known()
        self._air.refresh()
        self._store.maintain(now)
        self._handlers.trends.tick()
        self._publish_live()
        memory.release_freed()
        self._publish_status()

    def _finish(self) -> None:
        """Take in what has been read, and give the broker a moment to take what is left."""
        self._acquisition.stop()
        deadline = time.monotonic() + SHUTDOWN_SECONDS
        while time.monotonic() < deadline:
            waiting = self._acquisition.reading or self._uplink.busy
            if not (self._inbox.run_next(timeout=0.02 * waiting) or waiting):
                break
            self._uplink.flush()
        self._air.refresh()
        self._air.save()
        self._publish_status()
        self._handlers.trends.save()
        self._model.commit(save_cache=True)  # so that the next start has nothing to catch up on
        log.info("stopped")

    def _sense(self, event: Hello | Block | Event) -> None:
        match event:
            case Hello():
                log.info("the board has %d channels at %g Hz", len(event.channels), event.rate_hz)
                for note in self._acquisition.latest.notes:
                    log.info("%s", plain(note))
                self._board.keep(self._acquisition.latest.heading)
                self._acquisition.known = self._board.known()
                self._pipeline.hello = event
            case Block():
                self._block = event
                return
            case _ if self._store.ledger.modes.paused:
                return
            case Onset():
                self._pipeline.onset()
            case Update():
                self._notice(event.present)
            case Rise():
                self._notice([event.so_far])
                if early := self._pipeline.provisional(event):
                    self._uplink.send("provisional", early)
            case Exposure():
                self._process(event, self._age.read())
        self._status_changed()

    def _process(self, exposure: Exposure, age: float | None) -> None:
        self._latest = self._pipeline.process(exposure, age)
        self._uplink.flush()
        self._handlers.trends.add_result(self._latest, exposure)
        self._notice([])
        self._status_changed()

    def _notice(self, present: Sequence[Exposure]) -> None:
        self._pipeline.notice(present)
        self._air.update()
        self._publish_air()

    def _publish_air(self) -> None:
        self._uplink.retain(self._topic("air"), msgspec.json.encode(self._air.air))

    def _answer(self, name: str, payload: bytes) -> None:
        if name == "label":  # it may be for an exposure that has begun or resumed since the tick
            self._air.refresh()
        response = self._handlers.handle(name, payload)
        if response.status == "ok":  # whoever hears `ok` finds the retained topics up to date
            self._store.maintain(time.monotonic())  # an edit can write megabytes
            self._air.refresh()
            self._uplink.flush()
            self._publish_status()
        self._uplink.send(f"response/{name}", response)

    def _status_changed(self) -> None:
        self._status_at = min(self._status_at, time.monotonic() + STATUS_SECONDS)

    def _publish_status(self) -> None:
        self._status_at = self._tick_at
        problems = self._problems()
        self._problem_log.note(problems, time.monotonic())
        stamp = self._status.time if self._status else clock.now()
        status = status_of(self._pipeline, self._acquisition, self._latest, problems, stamp)
        status.recent = self._handlers.trends.recent()
        status.air = self._air.air
        if status == self._status and not self._uplink.forgot_retained:
            return
        status.time, self._status = clock.now(), status
        self._uplink.retain(self._topic("status"), msgspec.json.encode(status))
        self._publish_air()
        if self._config.home_assistant:  # second, or its gas could outlive the list of gases
            self._uplink.retain(*home_assistant.discovery(self._config.id, status))
        self._uplink.retain(self._topic("availability"), b"online")

    def _problems(self) -> list[str]:
        trouble, mismatch = self._store.database.trouble, self._pipeline.mismatch
        found = [
            self._store.recovery,
            trouble and f"the disk cannot be written ({trouble}); working from memory",
            self._acquisition.problem,
            mismatch and f"{mismatch}; connect the right array, or use another --state-dir",
            self._uplink.problem,
            len(self._model.gases) < 2 and "no model yet: label exposures of two gases or more",
            *learning_problems(self._model.recognizer),
        ]
        return [problem for problem in found if problem]

    def _publish_live(self) -> None:
        block, self._block, segmenter = self._block, None, self._acquisition.sensing.segmenter
        if block and segmenter:
            self._uplink.send("live", live_of(block, segmenter.state), qos=0)
            if segmenter.state == "baseline" and not self._store.ledger.modes.paused:
                self._handlers.trends.add_clean_air(block.values[-1])
