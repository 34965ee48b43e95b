"""Saving and restoring a Recognizer, and mending one that has gone bad."""

import io

import numpy as np
import pytest

from calibration import Recognizer
from calibration.learning import classifier
from calibration.sources.synthetic import SyntheticArray

SMALL = {"hidden_units": 30, "max_recent": 40, "max_requests": 8, "labels_per_exposure": 0.2}


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, **state)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


def live(nose, rows, seed):
    """A seeded mix of every call, and all that each gave back."""
    rng, log = np.random.default_rng(seed), []
    for step, (x, gas, ppm) in enumerate(zip(rows.features, rows.gases, rows.ppm, strict=True)):
        missing = np.arange(len(x)) < 8 if rng.random() < 0.1 else None
        result = nose.observe(x, 1e6 * seed + 3e3 * step, missing=missing, ask=rng.random() < 0.9)
        earlier, chance = result.exposure_id - int(rng.integers(30)), rng.random()
        try:
            if chance < 0.15 or (result.wants_label and chance < 0.7):
                nose.teach(result.exposure_id, gas, ppm)
            elif chance > 0.99:
                nose.withdraw(earlier)
            elif chance > 0.98:
                nose.skip(earlier)
            elif chance > 0.97:
                nose.teach(earlier, "slip")
            elif chance > 0.968:
                nose.forget("slip")
        except ValueError as refusal:
            log.append(str(refusal))
        log.append((result, nose.open_requests, nose.budget, nose.revision, nose.labels))
    return log, nose.drift


@pytest.mark.parametrize("calibrated", [True, False])
def test_a_restored_recognizer_goes_on_exactly_as_the_original(calibrated):
    array = SyntheticArray(channels=4)
    rows = array.rows(60)
    nose = Recognizer.untrained(32, **SMALL)
    if calibrated:
        nose = Recognizer.fit(rows.features, rows.gases, ppm=rows.ppm, **SMALL)
    for seed, count in enumerate([1, 7, 150, 300, 90]):
        twin, rows = Recognizer.from_state(through_a_file(nose.state())), array.rows(count, 60)
        assert live(twin, rows, seed) == live(nose, rows, seed)
        assert not nose.repair()


@pytest.fixture
def lived():
    array = SyntheticArray(channels=8)
    rows = array.rows(120)
    nose = Recognizer.fit(rows.features, rows.gases, **SMALL)
    rows = array.rows(200, 30)
    for step, (x, gas) in enumerate(zip(rows.features, rows.gases, strict=True)):
        number = nose.observe(x).exposure_id
        if step % 10 == 0:
            nose.teach(number, gas)
    return nose, array.rows(50)


def accuracy(nose, rows):
    return np.mean([nose.observe(x).best_guess for x in rows.features] == rows.gases)


@pytest.mark.parametrize(
    "changes",
    [{"hidden_units": 64}, {"max_recent": 5}, {"policy": "kennard-stone"}, {"max_gases": 7}],
)
def test_options_can_change_and_the_labels_stay(lived, changes):
    nose, rows = lived
    changed = Recognizer.from_state(nose.state(), **changes)
    assert changed.options == nose.options.changed(**changes)
    assert (changed.labels, changed.label_of(11)) == (20, nose.label_of(11))
    assert accuracy(changed, rows) >= 0.96


def test_a_state_that_cannot_be_used_is_refused(lived):
    state = lived[0].state()
    with pytest.raises(ValueError, match="max_gases of at least 6"):
        Recognizer.from_state(state, max_gases=3)
    with pytest.raises(ValueError, match="format 99"):
        Recognizer.from_state(state | {"format": np.array(99)})
    del state["examples.ppm"]
    with pytest.raises(ValueError, match="not a whole saved model"):
        Recognizer.from_state(state)


@pytest.mark.parametrize("key", ["half", "output_weights"])
def test_a_slightly_degraded_model_is_found_and_rebuilt(lived, key):
    nose, rows = lived
    state = nose.state()
    state[f"model.learner.model.{key}"] *= 1.001
    degraded = Recognizer.from_state(state)
    assert [nose.repair(), degraded.repair(), degraded.repair()] == [False, True, False]
    assert accuracy(degraded, rows) >= 0.96


@pytest.mark.parametrize("factor", [np.nan, -1.0, 1.001])
def test_it_mends_itself_as_it_runs(lived, factor, caplog, monkeypatch):
    monkeypatch.setattr(classifier, "HEALTH_INTERVAL", 2)
    nose, rows = lived
    state = nose.state()
    state["model.learner.model.half"] *= factor
    broken = Recognizer.from_state(state)
    assert accuracy(broken, rows) >= 0.96
    assert caplog.text.count("rebuilding") == 1
    assert not broken.repair()
