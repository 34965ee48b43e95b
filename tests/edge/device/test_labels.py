"""Labels, history and the model as one truth, case by case."""

import time
from dataclasses import replace

import pytest

from calibration.learning.options import Options
from calibration.signals.exposure import Exposure
from edge.protocol.commands import Label
from edge.store import store
from tests.device import crashed_copy, exposure_of, open_desk


def audit_of(desk, number):
    return [(event.cause, event.gas, event.by) for event in desk.entries()[number].audit]


def test_history_shows_the_label_in_force_and_how_it_came_about(desk):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="etoh", by="kim")
    desk.ok("rename", gas="etoh", to="spirit", by="lee")
    assert (desk.labels(), desk.entries()[1].label.by) == ({1: "spirit"}, "kim")
    desk.ok("merge", gas="spirit", into="Ethanol", by="lee")
    assert (desk.labels(), "spirit" in desk.model.gases) == ({1: "ethanol"}, False)
    desk.ok("forget", gas="ethanol", by="max")
    assert (desk.labels(), desk.status().labels) == ({}, 0)
    desk.ok("rollback", name=next(n for n in desk.status().checkpoints if "merge" in n))
    assert (desk.labels(), desk.status().labels) == ({1: "spirit"}, 1)
    assert audit_of(desk, 1) == [
        ("label", "etoh", "kim"),
        ("rename", "spirit", "lee"),
        ("merge", "ethanol", "lee"),
        ("forget", None, "max"),
        ("rollback", "spirit", "anonymous"),
    ]


def test_withdrawing_on_both_sides_of_a_rollback_counts_no_label_twice(desk):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="ethanol")
    desk.ok("checkpoint", name="one")
    desk.ok("withdraw", exposure_id=1)
    desk.ok("rollback", name="one")
    desk.ok("withdraw", exposure_id=1)
    assert (desk.status().labels, desk.model.recognizer.label_of(1)) == (0, None)


def test_labels_that_made_room_stay_in_force_and_counted(desk, state, monkeypatch):
    monkeypatch.setattr(store, "HISTORY_BOUND", 60)
    monkeypatch.setattr(store, "TRIM_EVERY", 10**6)
    with open_desk(state.with_name("new"), desk.array, Options(max_labels=512)) as full:
        rows = desk.array.rows(520)
        for x, gas in zip(rows.features, rows.gases.tolist(), strict=True):
            number = full.pipeline.process(Exposure.from_features(x)).exposure_id
            full.model.label(Label(exposure_id=number, gas=gas))
            full.model.commit()
        kept = full.model.recognizer.labelled_ids
        retired = sorted(set(full.labels()) - set(kept))
        assert (full.status().labels, len(kept), len(retired)) == (520, 420, 60)
        assert "too old" in full.ask("withdraw", exposure_id=retired[0]).error
        full.ok("rename", gas=full.labels()[retired[0]], to="renamed")
        assert full.labels()[retired[0]] == "renamed"
        full.ok("forget", gas="renamed")
        left = 520 - sum(rows.gases == rows.gases[retired[0] - 1])
        assert full.status().labels == left
    with open_desk(state.with_name("new"), desk.array) as again:
        assert (again.store.recovery, again.status().labels) == (None, left)


def test_rollback_brings_requests_back_and_later_exposures_stay_labellable(desk):
    desk.live(40, days=600, answer=False)
    asked = dict(desk.model.requests)
    assert len(asked) > 2
    desk.ok("checkpoint", name="one")
    desk.ok("label", exposure_id=min(asked), gas="ethanol")
    desk.ok("skip", exposure_id=max(asked))
    labelled, unlabelled = (desk.sniff().exposure_id for _ in range(2))
    desk.ok("label", exposure_id=labelled, gas="toluene")
    desk.ok("rollback", name="one")
    assert asked.items() <= desk.model.requests.items()
    for number in (min(asked), labelled, unlabelled):
        desk.ok("label", exposure_id=number, gas="ethanol", expect=None)


def test_a_refused_rollback_changes_nothing(desk, state):
    desk.ok("checkpoint", name="six gases")
    for gas in ("ethanol", "toluene", "methane"):
        desk.ok("forget", gas=gas)
    folder = crashed_copy(state, state.with_name("copy"))
    for _ in ("refused", "and the store still opens"):
        with open_desk(folder, desk.array, Options(max_gases=3)) as small:
            before = small.scores(), small.status().checkpoints
            assert "max_gases" in small.ask("rollback", name="six gases").error
            small.sniff()
            assert (len(small.model.gases), small.status().checkpoints) == (3, before[1])


def test_a_withdrawal_reopens_the_request_and_narrows_the_taught_range(desk):
    desk.ok("reset")

    def measure(gas, humidity):
        return desk.pipeline.process(replace(exposure_of(desk.array, gas), humidity=humidity))

    for gas, humidity in [("ethanol", 40.0), ("toluene", 90.0)]:
        number = measure(gas, humidity).exposure_id
        request = desk.model.requests[number]
        desk.ok("label", exposure_id=number, gas=gas)
    assert measure("ethanol", 85.0).flags == []
    desk.ok("withdraw", exposure_id=number)
    assert desk.model.requests[number] == request
    assert request.trace.values
    assert measure("ethanol", 85.0).flags == ["humidity_out_of_range"]


def test_an_example_keeps_its_time_climate_and_missing_features(desk):
    exposure = replace(exposure_of(desk.array), temperature=21.0, humidity=40.0, faults={1: "dead"})
    result = desk.pipeline.process(exposure)
    desk.ok("label", exposure_id=result.exposure_id, gas="ethanol")
    measured = desk.store.labels.get(result.exposure_id).measurement
    assert (measured.time, measured.missing) == (result.time, list(range(8, 16)))
    assert {"temperature": 21, "humidity": 40}.items() <= measured.conditions.quantities.items()


def test_expect_keeps_two_operators_from_overwriting_each_other(desk):
    desk.sniff()
    for _ in ("sent", "delivered twice"):
        desk.ok("label", exposure_id=1, gas="ethanol", expect=None, by="kim")
    for command, fields in [
        ("label", {"gas": "toluene", "expect": None}),
        ("label", {"gas": "ethanol", "expect": None}),  # or lee's undo would take kim's label
        ("withdraw", {"expect": "toluene"}),
    ]:
        error = desk.ask(command, exposure_id=1, by="lee", **fields).error
        assert error == "exposure 1 is labelled 'ethanol', by kim"
    desk.ok("withdraw", exposure_id=1, expect="Ethanol", by="lee")
    error = desk.ask("label", exposure_id=1, gas="toluene", expect="ethanol", by="kim").error
    assert error == "exposure 1 has no label, since lee withdrew 'ethanol'"


def test_a_ppm_is_kept_when_left_out_and_removed_by_null(desk):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="ethanol", ppm=50)
    desk.ok("label", exposure_id=1, gas="ethanol")
    assert desk.entries()[1].label.ppm == desk.model.recognizer.example_of(1).ppm == 50
    desk.ok("label", exposure_id=1, gas="ethanol", ppm=None)
    assert desk.entries()[1].label.ppm is desk.model.recognizer.example_of(1).ppm is None
    assert desk.sniff().ppm is None


@pytest.mark.parametrize(
    ("monotonic", "wall", "kept"),
    [(60, 60, True), (4000, 4000, False), (-5, 90, False), (60, 90_000, False)],
    ids=["a quick restart", "lapsed", "a reboot", "a reboot to the same uptime"],
)
def test_a_restart_does_not_revive_an_announcement(desk, state, monkeypatch, monotonic, wall, kept):
    desk.ok("announce", sample_id="jar", gas="toluene")
    for name, later in [("monotonic", monotonic), ("time", wall)]:
        real = getattr(time, name)
        monkeypatch.setattr(time, name, lambda real=real, later=later: real() + later)
    with open_desk(crashed_copy(state, state.with_name("copy")), desk.array) as reborn:
        assert (reborn.sniff().known_gas == "toluene") == kept


def test_an_announcement_can_be_cancelled_even_while_it_is_measured(desk):
    desk.ok("announce", sample_id="jar", gas="toluene")
    desk.ok("cancel")
    assert (desk.status().announced_sample_id, desk.sniff().known_gas) == (None, None)
    desk.ok("announce", sample_id="jar", gas="toluene")
    desk.pipeline.onset()
    desk.ok("cancel")
    assert desk.pipeline.process(exposure_of(desk.array)).known_gas is None
    assert desk.labels() == {}


def test_an_announced_gas_follows_a_rename(desk):
    desk.ok("announce", sample_id="jar", gas="ethanol")
    desk.ok("rename", gas="ethanol", to="spirit")
    desk.sniff()
    assert (desk.labels(), "ethanol" in desk.model.gases) == ({1: "spirit"}, False)


def test_a_standard_is_scored_by_what_subscribers_were_told(desk):
    strange = exposure_of(desk.array)
    strange.transients[::2] *= -50
    desk.ok("announce", sample_id="jar", gas=desk.pipeline.preview(strange).best_guess)
    desk.pipeline.onset()
    result = desk.pipeline.process(strange)
    assert (result.gas, result.best_guess) == (None, result.known_gas)
    desk.ok("announce", sample_id="empty jar", gas="toluene")
    assert desk.sniff(ppm=0).outcome == "no_response"
    assert (desk.status().field_accuracy, desk.status().standards) == (0, 2)


def test_a_huge_transaction_is_only_echoed(desk):
    assert desk.ok("announce", sample_id="jar", transaction=2**127).transaction == 2**127
    assert desk.sniff().sample_id == "jar"


def test_every_command_reads_a_gas_name_alike(desk):
    desk.ok("label", exposure_id=desk.sniff().exposure_id, gas="white\u00a0spirit")
    desk.ok("announce", sample_id="jar", gas="White\u202fspirit")
    desk.sniff()
    assert desk.labels() == {1: "white spirit", 2: "white spirit"}
    for command, fields in [("label", {"exposure_id": 1}), ("announce", {"sample_id": "jar"})]:
        assert "printable" in desk.ask(command, gas="a\u200bb", **fields).error
        assert "ppm" in desk.ask(command, gas="ethanol", ppm=1e200, **fields).error


def test_a_bug_is_not_reported_as_the_senders_mistake(desk, monkeypatch):
    desk.sniff()
    monkeypatch.setattr(desk.model.recognizer, "teach", lambda *_: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        desk.ask("label", exposure_id=1, gas="ethanol")


def test_a_rollback_does_not_teach_a_standard_under_a_name_that_it_undid(desk):
    desk.ok("checkpoint", name="one")
    desk.ok("announce", sample_id="jar", gas="ammonia")
    desk.ok("merge", gas="ammonia", into="acetone")
    desk.ok("rollback", name="one")
    result = desk.sniff("ammonia")
    assert (result.sample_id, result.known_gas, desk.labels()) == ("jar", None, {})


def test_a_standard_that_was_announced_wrongly_is_scored_again(desk):
    for announced, presented in [("toluene", "ethanol"), ("ethanol", "ammonia")]:
        desk.ok("announce", sample_id="jar", gas=announced)
        assert desk.sniff(presented).gas == presented
    desk.ok("label", exposure_id=1, gas="ethanol")
    assert desk.pipeline.standards.passed == (True, False)
    desk.ok("withdraw", exposure_id=2)
    assert desk.pipeline.standards.passed == (True,)
