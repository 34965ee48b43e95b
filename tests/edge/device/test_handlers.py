import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge.device import checkpoints, handlers
from edge.protocol.commands import COMMANDS
from edge.store.store import Store
from tests.device import Desk


def label_events(desk):
    sent = (message for _, message in desk.store.outbox.table.after())
    return [json.loads(message.payload) for message in sent if message.leaf == "label"]


def test_a_repeated_label_counts_once(desk):
    exposure_id = desk.sniff().exposure_id
    desk.ok("label", exposure_id=exposure_id, gas="ethanol", ppm=80)
    once = desk.scores()
    desk.ok("label", exposure_id=exposure_id, gas=" Ethanol", ppm=80)
    assert (desk.scores(), desk.store.ledger.model.labels, len(label_events(desk))) == (once, 1, 1)


def test_a_label_can_be_changed_and_withdrawn_and_subscribers_are_told(desk):
    exposure_id = desk.sniff().exposure_id
    before = desk.scores()
    desk.ok("label", exposure_id=exposure_id, gas="typo", by="shift a")
    desk.ok("label", exposure_id=exposure_id, gas="toluene")
    assert desk.scores() != pytest.approx(before)
    for _ in range(2):
        desk.ok("withdraw", exposure_id=exposure_id)
    assert desk.scores() == pytest.approx(before, abs=0.01)
    assert [(e["action"], e["previous_gas"], e["gas"], e["by"]) for e in label_events(desk)] == [
        ("learned", None, "typo", "shift a"),
        ("changed", "typo", "toluene", "anonymous"),
        ("withdrawn", "toluene", None, "anonymous"),
    ]
    assert desk.store.ledger.model.labels == 0


def test_answering_or_skipping_closes_a_request(desk):
    desk.ok("reset")
    first, second = desk.sniff().exposure_id, desk.sniff().exposure_id
    assert desk.model.requests[first].trace.channels == ["s1", "s2", "s3", "s4"]
    desk.ok("label", exposure_id=second, gas="ethanol")
    assert desk.store.requests.ids() == [first]
    desk.ok("skip", exposure_id=first)
    assert desk.store.requests.ids() == []


def test_a_frozen_model_neither_asks_nor_learns(desk):
    exposure_id = desk.sniff().exposure_id
    desk.ok("freeze")
    before = desk.scores()
    desk.ok("announce", sample_id="standard", gas="toluene")
    desk.sniff()
    assert not any(result.label_requested for result in desk.live(50, days=500))
    assert "frozen" in desk.ask("label", exposure_id=exposure_id, gas="ethanol").error
    assert desk.scores() == before
    desk.ok("unfreeze")
    desk.ok("label", exposure_id=exposure_id, gas="ethanol")


def test_rollback_brings_back_the_model_but_not_its_ids(desk):
    desk.ok("checkpoint", name="spring")
    before = desk.scores()
    last = desk.live(60, days=500)[-1].exposure_id
    learned = desk.scores()
    desk.ok("rollback", name="spring")
    assert desk.scores() == before != learned
    assert desk.sniff().exposure_id == last + 1
    desk.ok("rollback", name=list(desk.store.ledger.checkpoints)[-1])
    assert desk.scores() == learned


@pytest.mark.parametrize(("command", "fields"), [("reset", {}), ("forget", {"gas": "ethanol"})])
def test_what_takes_from_the_model_keeps_a_checkpoint(desk, command, fields):
    before = desk.scores()
    desk.ok(command, **fields)
    desk.ask(command, **fields)  # delivered twice
    assert "ethanol" not in desk.model.gases
    (name,) = desk.store.ledger.checkpoints
    desk.ok("rollback", name=name)
    assert desk.scores() == before


def test_checkpoints_are_bounded_and_never_overwritten(desk, monkeypatch):
    monkeypatch.setattr(checkpoints, "NAMED_CHECKPOINTS", 1)
    desk.ok("checkpoint", name="one")
    assert "already" in desk.ask("checkpoint", name="one").error
    assert "discard one" in desk.ask("checkpoint", name="two").error
    for _ in range(8):
        desk.ok("rollback", name="one")
    assert len(desk.store.checkpoints.ids()) == 1 + checkpoints.AUTOMATIC_CHECKPOINTS
    desk.ok("discard", name="one")
    desk.ok("checkpoint", name="two")


def test_history_comes_in_pages_with_labels(desk):
    desk.live(5, answer=False)
    desk.ok("label", exposure_id=2, gas="ethanol")
    first = desk.ok("history", limit=3)
    second = desk.ok("history", limit=3, before=first.next_before)
    entries = first.entries + second.entries
    assert [entry.classification.exposure_id for entry in entries] == [5, 4, 3, 2, 1]
    assert [bool(entry.label) for entry in entries] == [False, False, False, True, False]
    assert second.next_before is None


@pytest.mark.parametrize(
    ("name", "payload", "cause"),
    [
        ("label", b"\xff\xfe", "malformed"),
        ("label", b"[1]", "Expected `object`"),
        ("label", b'{"gas": "ethanol"}', "exposure_id"),
        ("label", b'{"exposure_id": true, "gas": "ethanol"}', "exposure_id"),
        ("label", b'{"exposure_id": 1, "gas": " "}', "not blank"),
        ("label", b'{"exposure_id": 1, "gas": "a\\nb"}', "control characters"),
        ("label", b'{"exposure_id": 1, "gas": "%s"}' % (b"x" * 65), "64"),
        ("label", b'{"exposure_id": 1, "gas": "ethanol", "ppm": 1e999}', "ppm"),
        ("label", b'{"exposure_id": 1, "gas": "ethanol", "ppm": -1}', "ppm"),
        ("label", b'{"exposure_id": 1, "gas": "ethanol", "pmm": 1}', "pmm"),
        ("label", b'{"exposure_id": 2, "gas": "ethanol"}', "no exposure 2"),
        ("label", b"[" * 4000, "Expected `object`"),
        ("label", b'{"x":' + b"[" * 60_000, "the limit is 4096"),
        ("announce", b'{"sample_id": "a", "ppm": 3}', "needs the gas"),
        ("rollback", b'{"name": "none"}', "no checkpoint"),
        ("start", b"", "no board"),
        ("explode", b"{}", "no request 'explode'"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_request_is_refused_with_its_cause(desk, name, payload, cause):
    desk.sniff()
    before = desk.scores()
    response = desk.commands.handle(name, payload)
    assert response.status == "error"
    assert cause in response.error
    assert desk.scores() == before


def test_a_refusal_echoes_the_transaction(desk):
    response = desk.ask("label", exposure_id=9, transaction="t1")
    assert (response.status, response.exposure_id, response.transaction) == ("error", 9, "t1")


def test_a_flood_is_refused(desk, monkeypatch):
    monkeypatch.setattr(handlers, "PER_SECOND", 0)
    errors = [desk.ask("nothing").error for _ in range(handlers.BURST + 1)]
    assert ["over the limit" in error for error in errors] == [False] * handlers.BURST + [True]


VALUES = (
    st.sampled_from(["ethanol", "new", "one"])
    | st.integers(0, 6)
    | st.integers()
    | st.floats()
    | st.text(max_size=70)
    | st.none()
    | st.lists(st.integers(), max_size=2)
)


@st.composite
def messages(draw):
    name = draw(st.sampled_from(list(COMMANDS)))
    fields = [field.name for field in msgspec.structs.fields(COMMANDS[name]) if field.required]
    sound = {"exposure_id": st.integers(0, 6)}
    body = st.fixed_dictionaries(
        {f: sound.get(f, st.sampled_from(["ethanol", "new"])) | VALUES for f in fields},
        optional={"ppm": VALUES} if name == "label" else {},
    )
    return name, draw(body.map(lambda b: json.dumps(b).encode()) | st.binary(max_size=40))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(messages(), max_size=12))
def test_any_requests_leave_a_store_that_reopens_as_the_same_model(desk, sent):
    with Store.in_memory() as store:
        store.take_model(desk.store)
        store.commit()
        copy = Desk(store, desk.array)
        for name, payload in sent:
            copy.live(1, answer=False)
            response = copy.commands.handle(name, payload)
            assert len(msgspec.json.encode(response)) < 20_000
            assert (response.status == "ok") == (response.error is None)
        copy.live(1, answer=False)
        store.verify()
        assert Desk(store, desk.array).scores() == copy.scores()
