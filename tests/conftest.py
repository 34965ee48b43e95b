from contextlib import ExitStack

import pytest
from hypothesis import settings

from benchmarks.data import DATA
from edge.bench.embedded_broker import embedded_broker
from tests.device import Nose, board_for, calibrate, open_desk
from tests.support import MOSQUITTO, ForkedProcess, Mosquitto, Process

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def public_data(name):
    if not (DATA / name).is_dir():
        pytest.skip(f"the {name} data set is not in {DATA}; set ENOSE_DATA to its parent folder")
    return DATA / name


@pytest.fixture(scope="session")
def uci():
    return public_data("uci-drift")


@pytest.fixture(scope="session")
def solvents():
    return public_data("mq-solvents")


@pytest.fixture(scope="session")
def hops():
    return public_data("tgs-hops")


@pytest.fixture(autouse=True)
def own_state_home(monkeypatch, tmp_path):
    """Keeps the pending labels of `enose label` out of the home folder."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state-home"))


@pytest.fixture
def broker():
    """The URL of an embedded broker."""
    with embedded_broker() as url:
        yield url


@pytest.fixture
def mosquitto(tmp_path_factory):
    """A running `Mosquitto`."""
    if MOSQUITTO is None:
        pytest.skip("mosquitto is not installed")
    server = Mosquitto(tmp_path_factory.mktemp("mosquitto"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["embedded", "mosquitto"])
def any_broker(request):
    """The URL of each kind of broker in turn."""
    if request.param == "embedded":
        return request.getfixturevalue("broker")
    return request.getfixturevalue("mosquitto").url


@pytest.fixture
def spawn(tmp_path_factory):
    """Starts `enose` with the given arguments, and ends it after the test.

    The daemon is a `ForkedProcess`, unless it is given options for `Process`, such as `env`.
    """
    folder, processes = tmp_path_factory.mktemp("logs"), []

    def start(*args, **options):
        kind = ForkedProcess if args[0] == "run" and not options else Process
        processes.append(kind(args, folder / f"{len(processes)}-{args[0]}.log", **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
        print(f"--- {process.log.name}\n{process.output[-3000:]}")


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def desk(state):
    """A calibrated `Desk` on the `state` folder."""
    with open_desk(state, calibrate(state)) as desk:
        yield desk


@pytest.fixture
def make_nose(spawn, state):
    """Makes a calibrated `Nose` for a broker's URL. Its daemon is not started yet."""
    with ExitStack() as stack:

        def make(url, state=state, **options):
            array = calibrate(state)
            board = stack.enter_context(board_for(array))
            return stack.enter_context(Nose(url, spawn, state, array, board, **options))

        yield make
