import pytest
from hypothesis import settings

from benchmarks.data import DATA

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
