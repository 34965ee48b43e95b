"""The default learner: its arithmetic, and how it behaves as an array drifts."""

import numpy as np
import pytest

from calibration import Recognizer
from calibration.evaluation.lifetime import Conditions, measure, run, stream
from calibration.learning import label_weights, unlabelled_rows
from calibration.learning.arrays import part
from calibration.learning.embedding import Embedding
from calibration.learning.hidden import HiddenLayer
from calibration.sources.synthetic import SyntheticArray
from calibration.sources.uci import read_uci


def calibrated(rows):
    return Recognizer.fit(rows.features, rows.gases, ppm=rows.ppm)


def without(gas, rows):
    return rows.take(np.flatnonzero(rows.gases != gas))


def test_the_hidden_layer_is_its_formula():
    layer, inputs = HiddenLayer(7, 21, seed=0), np.random.default_rng(0).normal(0, 30, (40, 7))
    state = layer.state()
    fourier = np.sqrt(2 / 21) * np.cos(inputs @ state["weights"].T + state["phases"])
    expected = np.hstack([fourier, inputs / np.sqrt(7), np.ones((40, 1))])
    np.testing.assert_allclose(layer.many(inputs), expected, rtol=0, atol=1e-9)
    np.testing.assert_allclose(layer.one(inputs[3]), expected[3], rtol=0, atol=1e-9)


def test_the_weights_are_the_batch_solution_after_any_mix_of_operations():
    array = SyntheticArray(channels=6)
    nose = calibrated(array.rows(200))
    run(nose, stream([array.rows(3000, 900)], Conditions(shuffle=None, late=9, wrong=0.2)))
    state = part(nose.state(), "model.learner")
    embedding = Embedding(48, nose.options)
    embedding.restore(part(state, "embedding"))
    count, anchors, fitted = state["memory.counts"]
    examples, nodes = (
        embedding.rows(embedding.inputs(features), np.empty((len(features), embedding.size)))
        for features in (nose.state()["examples.features"], state["memory.features"])
    )
    reach = unlabelled_rows.LINK_REACH * state["graph.usual"][0]
    pulls = unlabelled_rows.LINK_WEIGHT / (1 + (state["graph.lengths"] / reach) ** 2)
    links = (
        nodes - np.einsum("nk,nkl->nl", pulls, nodes[state["graph.links"]]) / pulls.sum(1)[:, None]
    )
    guessed, one_hot = state["memory.guessed"], np.eye(nose.options.max_gases)

    rows = np.vstack([examples, nodes[guessed], links[anchors:]])
    weights = [
        state["weights"],
        [unlabelled_rows.GUESS_WEIGHT] * guessed.sum(),
        pulls.sum(1)[anchors:],
    ]
    gases = np.r_[nose.state()["examples.gases"], state["memory.gases"][guessed]]
    targets = np.vstack([one_hot[gases], np.zeros((count - anchors, len(one_hot)))])
    weighted, ridge = rows.T * np.concatenate(weights), state["settings"][1]
    batch = np.linalg.solve(ridge * embedding.penalty() + weighted @ rows, weighted @ targets)
    assert nose.labels > 5
    assert guessed.sum() > 200
    assert count > fitted  # so some rows came by Woodbury updates
    assert np.linalg.norm(state["model.output_weights"] - batch) < 1e-8 * np.linalg.norm(batch)


@pytest.mark.parametrize("conditions", [{}, {"late": 100}, {"wrong": 0.1}, {"ignored": 0.5}])
def test_it_holds_through_drift_that_ruins_a_frozen_model(conditions):
    array = SyntheticArray(seed=4)
    source, life = array.rows(120), [array.rows(3000, 1000)]
    frozen = calibrated(source)
    last = life[0].take(np.arange(1000, 3000, 10))
    assert np.mean([frozen.classify(x).best_guess for x in last.features] == last.gases) < 0.8
    record = run(calibrated(source), stream(life, Conditions(**conditions)))
    assert record.accuracy > 0.97
    assert record.labels < 90


def test_a_refit_takes_a_bounded_number_of_examples_and_keeps_every_gas(monkeypatch):
    monkeypatch.setattr(label_weights, "FITTED", 400)
    array = SyntheticArray(channels=4)
    rows = array.rows(3000)
    rare = np.flatnonzero(rows.gases == "toluene")
    rows = rows.take(np.delete(np.arange(3000), rare[20:]))
    nose = calibrated(rows)
    used = part(nose.state(), "model.learner")["weights"] > 0
    assert used.sum() == 400
    assert used[rows.gases == "toluene"].all()
    nose.teach(nose.observe(rows.features[0]).exposure_id, rows.gases[0])
    assert not nose.repair()
    rows = array.rows(120)
    assert np.mean([nose.classify(x).best_guess for x in rows.features] == rows.gases) > 0.95


def test_months_of_one_gas_cost_the_others_nothing():
    array = SyntheticArray(channels=8)
    nose, rows = calibrated(array.rows(150)), array.rows(6000)
    for step, x in enumerate(rows.features[rows.gases == "ethanol"]):
        number = nose.observe(x).exposure_id
        if step % 4 == 0:
            nose.teach(number, "ethanol")
    rows = array.rows(200)
    assert np.mean([nose.classify(x).gas for x in rows.features] == rows.gases) >= 0.97


def test_a_gas_that_was_away_while_the_array_drifted_is_still_named():
    array = SyntheticArray(seed=4)
    nose, life = calibrated(array.rows(120)), array.rows(2000, 700)
    run(nose, stream([without("toluene", life)], Conditions()))
    rows = array.rows(300)
    toluene = rows.features[rows.gases == "toluene"]
    assert np.mean([nose.classify(x).best_guess == "toluene" for x in toluene]) > 0.8


def test_labels_overrule_what_it_has_long_been_guessing():
    array = SyntheticArray(channels=8)
    nose, rows = calibrated(array.rows(18)), array.rows(3000)
    for x in rows.features:
        nose.observe(x)
    ethanol = rows.features[rows.gases == "ethanol"]
    for x in ethanol[:12]:
        nose.teach(nose.observe(x).exposure_id, "vodka")
    assert np.mean([nose.classify(x).best_guess == "vodka" for x in ethanol[12:]]) > 0.8


def test_one_wrong_label_for_a_cluster_is_asked_about_again_and_outvoted():
    array = SyntheticArray(channels=8)
    nose, rows = calibrated(array.rows(120)), array.rows(3000)
    ethanol = rows.features[rows.gases == "ethanol"] * np.repeat([0.4, 2.5] * 4, 8)
    answers, results = iter(["methane"]), []
    for x in ethanol[:200]:
        results.append(nose.observe(x))
        if results[-1].wants_label:
            nose.teach(results[-1].exposure_id, next(answers, "ethanol"))
    assert results[0].wants_label
    assert results[0].scores["methane"] < 0.2
    assert {result.best_guess for result in results[50:]} == {"ethanol"}


def test_a_gas_that_was_never_taught_stays_unknown_however_long_it_lasts():
    array = SyntheticArray()
    nose, rows = calibrated(without("methane", array.rows(200))), array.rows(3000)
    methane = [nose.observe(x) for x in rows.features[rows.gases == "methane"]]
    assert np.mean([result.gas is None for result in methane]) > 0.95
    assert all(result.ppm is None for result in methane if result.gas is None)
    others = without("methane", rows).features[:300]
    assert np.mean([nose.observe(x).gas is None for x in others]) < 0.02


def test_concentration_is_estimated_only_for_gases_that_had_one():
    array = SyntheticArray()
    source, rows = array.rows(150), array.rows(300)
    source.ppm[source.gases == "toluene"] = np.nan
    nose = calibrated(source)
    estimates = np.array([nose.classify(x).ppm or np.nan for x in rows.features])
    assert np.isnan(estimates[rows.gases == "toluene"]).all()
    assert np.median(np.abs(estimates / rows.ppm - 1)[rows.gases != "toluene"]) < 0.05

    toluene = rows.take(np.flatnonzero(rows.gases == "toluene"))
    weak, strong = toluene.ppm.argmin(), toluene.ppm.argmax()
    nose.teach(nose.observe(toluene.features[weak]).exposure_id, "toluene", toluene.ppm[weak])
    assert nose.classify(toluene.features[weak]).ppm == pytest.approx(toluene.ppm[weak])
    assert nose.classify(toluene.features[strong]).ppm is None
    nose.teach(nose.observe(toluene.features[strong]).exposure_id, "toluene", toluene.ppm[strong])
    estimates = np.array([nose.classify(x).ppm for x in toluene.features])
    assert np.median(np.abs(estimates / toluene.ppm - 1)) < 0.1


def test_drift_follows_the_array_and_not_what_it_is_shown():
    array = SyntheticArray()
    nose, rows = calibrated(array.rows(300)), array.rows(3000)
    assert nose.drift == 0
    for x in rows.features[(rows.gases == "ethanol") & (rows.ppm < 50)]:
        nose.observe(x)
    assert nose.drift < 0.15
    run(nose, stream([array.rows(600, 300)], Conditions()))
    assert nose.drift > 0.5


def test_the_lifetime_figures_on_real_drift(uci):
    source, *batches = (read_uci(uci / f"batch{number}.dat") for number in range(1, 11))
    record = run(calibrated(source), stream(batches, Conditions(shuffle=0)))
    assert record.accuracy > 0.992
    assert record.labels <= 145
    assert record.auroc > 0.8
    assert record.identified.mean() > 0.98
    assert np.mean(record.correct & (record.confidence >= 0.9)) > 0.9
    assert measure(lambda: calibrated(source), batches, "file order")[0] > 0.988
