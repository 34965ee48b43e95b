import base64

import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.device import model_file
from edge.protocol.commands import MAX_MODEL_BYTES, PART_BYTES, digest_of
from edge.setup.models import read_model
from edge.store.records import Array
from edge.store.store import Store
from tests.device import Desk, open_desk


def upload(desk, data, offsets=None):
    for offset in offsets or range(0, len(data), PART_BYTES):
        part = base64.b64encode(data[offset : offset + PART_BYTES]).decode()
        response = desk.ask("upload", digest=digest_of(data), offset=offset, data=part)
    return response


def roll_out(desk, data):
    upload(desk, data)
    return desk.ask("install", digest=digest_of(data))


@pytest.fixture
def model(desk):
    """Another model for the desk's array, which needs two parts."""
    copy = desk.model.copy()
    rows = [msgspec.structs.replace(row, gas=f"new {row.gas}") for row in copy.calibration]
    return model_file.encode(msgspec.structs.replace(copy, calibration=2 * rows))


def test_a_rollout_survives_a_restart_and_is_undone(desk, model):
    desk.live(20)
    desk.ok("label", exposure_id=20, gas="ethanol")
    scores, labels = desk.scores(), desk.store.ledger.model.labels
    assert roll_out(desk, model).status == "ok"
    assert roll_out(desk, model).status == "ok"
    assert len(desk.model.checkpoints.names) == 1
    desk = Desk(desk.store, desk.array)
    assert "new ethanol" in desk.model.gases
    assert not desk.pipeline.standards.verified
    assert len(desk.ok("history").entries) == 20
    desk.ok("revert", digest=digest_of(model))
    assert (desk.scores(), desk.store.ledger.model.labels) == (scores, labels)
    assert desk.pipeline.standards.verified
    assert "does not have" in desk.ask("revert", digest=digest_of(model)).error


def test_the_source_of_a_model_keeps_its_labels_and_stays_verified(desk):
    desk.live(20)
    desk.ok("label", exposure_id=20, gas="ethanol")
    before = desk.scores(), desk.labels()
    assert roll_out(desk, read_model(desk.store.path.parent)).status == "ok"
    assert (desk.scores(), desk.labels()) == before
    assert desk.pipeline.standards.verified
    assert desk.model.checkpoints.names == []


def test_new_sensors_since_the_rollout_leave_the_old_model_unverified(desk, model):
    roll_out(desk, model)
    desk.ok("service")
    desk.ok("revert", digest=digest_of(model))
    assert not desk.pipeline.standards.verified


def test_a_device_with_no_model_goes_back_to_none(desk, model, tmp_path):
    with open_desk(tmp_path / "blank", desk.array) as blank:
        assert roll_out(blank, model).status == "ok"
        assert blank.sniff("ammonia").best_guess == "new ammonia"
        blank.ok("revert", digest=digest_of(model))
        assert blank.model.gases == ()


def test_parts_may_repeat_but_not_be_missing(desk, model):
    commits = desk.store.ledger.progress.commits
    assert "start again" in upload(desk, model, [PART_BYTES]).error
    upload(desk, model, [0])
    assert "whole" in desk.ask("install", digest=digest_of(model)).error
    assert desk.ask(
        "upload", digest=digest_of(model), offset=MAX_MODEL_BYTES + 1, data="AA=="
    ).error
    assert upload(desk, model, [0, PART_BYTES, 0]).status == "ok"
    assert desk.store.ledger.progress.commits == commits
    desk.ok("install", digest=digest_of(model))


@pytest.mark.parametrize(
    "features",
    [np.zeros(31), np.full(32, np.nan), np.zeros(32, "<f4"), np.full(32, 1e308)],
    ids=["short", "nan", "single", "huge"],
)
def test_a_bad_example_is_refused(desk, features):
    copy, scores = desk.model.copy(), desk.scores()
    copy.calibration[5].measurement.features = Array.of(features)
    assert roll_out(desk, model_file.encode(copy)).status == "error"
    assert (desk.scores(), desk.model.checkpoints.names) == (scores, [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 800), st.binary(min_size=1, max_size=2))
def test_a_damaged_model_is_refused_or_works(desk, model, place, damage):
    with Store.in_memory() as store:
        store.take_model(desk.store)
        store.commit()
        device = Desk(store, desk.array)
        response = roll_out(device, model[:place] + damage + model[place + len(damage) :])
        assert (response.status == "ok") == ("new ethanol" in device.model.gases)
        device.sniff()
        store.verify()
