"""The real daemon, a virtual board and an operator in one process, for `demo` and `replay`."""

import queue
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from calibration.learning.recognizer import Recognizer
from edge.bench.simulation import Playback
from edge.config import Config
from edge.daemon.loop import Daemon
from edge.device.rig import Rig
from edge.mqtt.client import STATE, Client, NoResponseError
from edge.mqtt.fleet import Update
from edge.mqtt.settings import MqttSettings
from edge.protocol.messages import Classification
from edge.setup.install import install
from edge.store.folder import owning
from firmware_bridge.board import VirtualBoard

TIMEOUT_SECONDS = 120  # the first exposure may have to wait for Numba to compile
NO_RESPONSE = "nothing came from the daemon through the broker; check the broker's ACL"


class Operator(Client):
    """A client that waits for one device's results, each once."""

    def __init__(self, settings: MqttSettings, device: str) -> None:
        self._results: queue.Queue[Classification] = queue.Queue()
        self._seen, self._online = set[int](), threading.Event()
        super().__init__(settings, device, (*STATE, "classification"), self._on_update)

    def wait_until_online(self) -> None:
        if not self._online.wait(TIMEOUT_SECONDS):
            raise NoResponseError(NO_RESPONSE)

    def next_result(self) -> Classification:
        try:
            return self._results.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            raise NoResponseError(NO_RESPONSE) from None

    def _on_update(self, update: Update) -> None:
        message = update.message
        if message == "online":
            self._online.set()
        elif isinstance(message, Classification) and message.exposure_id not in self._seen:
            self._seen.add(message.exposure_id)
            self._results.put(message)


@contextmanager
def running_daemon(config: Config, recognizer: Recognizer, rig: Rig) -> Iterator[Daemon]:
    """A temporary daemon with this model."""
    prepare = partial(install, recognizer=recognizer, rig=rig)
    with temporary_daemon(replace(config, learner=recognizer.options), prepare) as daemon:
        yield daemon


@contextmanager
def temporary_daemon(config: Config, prepare: Callable[[Path], None]) -> Iterator[Daemon]:
    """`prepare` puts a model in the daemon's state folder, which is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="enose-") as folder:
        prepare(Path(folder))
        with owning(Path(folder)) as store:
            daemon = Daemon(replace(config, home_assistant=False), store)
            with _on_thread(daemon.run, daemon.stop):
                yield daemon


@contextmanager
def playing_board(playback: Playback, speed: float) -> Iterator[str]:
    """Yield a virtual board's port. It plays once opened, and disconnects at the end."""
    with tempfile.TemporaryDirectory(prefix="enose-") as folder:
        port = f"{folder}/board"
        board = VirtualBoard(port)

        def play() -> None:
            with board:
                board.play(*playback, speed)

        with _on_thread(play, board.stop):
            yield port


@contextmanager
def _on_thread(run: Callable[[], None], stop: Callable[[], None]) -> Iterator[None]:
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()
