"""Random commands, exposures, restarts and kills, on a real state folder and a plain reference.

After every step the history, the status, the open requests, the published label events and the
model must all agree with the reference, and a refused command must have changed nothing.
"""

import json
import shutil
import tempfile
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from calibration import Recognizer
from calibration.learning.options import Options
from calibration.signals.exposure import Exposure
from calibration.sources.synthetic import SyntheticArray
from edge.device import durable_model, handlers
from edge.device.rig import Rig
from edge.setup.install import install
from tests.device import crashed_copy, open_desk

OPTIONS = Options(hidden_units=16, max_gases=4, labels_per_exposure=1)
NAMES = st.sampled_from(
    ["ethanol", "Ethanol", "toluene", "typo", "a b", "a\u00a0B", "é", "e\u0301"]
)
PLACES = st.integers(0, 5)  # counted back from the next exposure
PEOPLE = st.sampled_from(["kim", "lee"])
CHECKPOINTS = st.sampled_from(["one", "two"])
LEFT_OUT = "left out"


def key(gas):
    return gas and gas.replace("\u00a0", " ").replace("e\u0301", "é").lower()


@dataclass
class Reference:
    """What a checkpoint keeps."""

    calibrated: set
    labels: dict = field(default_factory=dict)  # exposure id -> (gas, ppm, by)
    open: set = field(default_factory=set)
    answered: set = field(default_factory=set)

    @property
    def gases(self):
        return self.calibrated | {gas for gas, _, _ in self.labels.values()}

    def rename(self, old, new):
        self.calibrated = {new if gas == old else gas for gas in self.calibrated}
        self.labels = {n: (new if g == old else g, *rest) for n, (g, *rest) in self.labels.items()}


class Killed(Exception):  # noqa: N818
    pass


class Device(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.stack = Path(tempfile.mkdtemp()), ExitStack()
        self.patches = ExitStack()
        self.patches.enter_context(mock.patch.object(durable_model, "CACHE_EVERY", 9))
        self.patches.enter_context(mock.patch.object(handlers, "QUERY_COST", 0))
        self.state, self.array, self.lives = self.folder / "0", SyntheticArray(2), 0
        rows = self.array.rows(36)
        rows = rows.take(np.isin(rows.gases, ["ethanol", "toluene"]))
        recognizer = Recognizer.fit(rows.features, rows.gases, hidden_units=16)
        install(self.state, recognizer, Rig.of_table(rows.features))
        self.now, self.kept = Reference({"ethanol", "toluene"}), {}
        self.exposures, self.labellable, self.frozen = 0, set(), False
        self.start()
        self.kept = {name: deepcopy(self.now) for name in self.desk.model.checkpoints.names}
        self.measure(4)

    def teardown(self):
        self.stack.close()
        self.patches.close()
        shutil.rmtree(self.folder)

    def start(self):
        self.desk = self.stack.enter_context(open_desk(self.state, self.array, OPTIONS))
        assert self.desk.store.recovery is None

    def everything(self):
        desk = self.desk
        stored = list(desk.store.database.connection.iterdump())
        return stored, deepcopy(desk.store.ledger), dict(desk.model.requests), self.learner()

    def learner(self):
        return self.desk.model.recognizer.state()

    def send(self, command, allowed, /, **fields):
        """Returns whether it was carried out, which must be just when it is `allowed`."""
        before, reference = self.everything(), deepcopy(self.now)
        fields = {name: value for name, value in fields.items() if value != LEFT_OUT}
        response = self.desk.ask(command, **fields)
        assert (response.status == "ok") == bool(allowed), response.error
        if not allowed:
            self.desk.store.database.commit()  # nor may anything be waiting to be written
            np.testing.assert_equal(self.everything(), before)
        self.kept = {n: self.kept.get(n, reference) for n in self.desk.model.checkpoints.names}
        return allowed

    def expectation_holds(self, number, expect):
        return expect == LEFT_OUT or key(expect) == self.now.labels.get(number, [None])[0]

    @rule(count=st.integers(1, 4))
    def measure(self, count):
        for x in self.array.rows(count, days=150).features:
            result = self.desk.pipeline.process(Exposure.from_features(x))
            self.exposures += 1
            assert result.exposure_id == self.exposures
            self.labellable |= set() if self.frozen else {result.exposure_id}
            self.now.open |= {result.exposure_id} if result.label_requested else set()

    @rule(gas=NAMES, by=PEOPLE, killed=st.booleans())
    def standard(self, gas, by, killed):
        room = len(self.now.gases | {key(gas)}) <= OPTIONS.max_gases
        if self.send("announce", room, sample_id="jar", gas=gas, ppm=5, by=by):
            self.desk.pipeline.onset()
            self.measure(1)
            if not self.frozen:
                self.now.labels[self.exposures] = key(gas), 5, by
            if killed:
                self.restart("kill")

    @rule(
        place=PLACES,
        gas=NAMES,
        ppm=st.sampled_from([LEFT_OUT, None, 10, 20]),
        expect=st.sampled_from([LEFT_OUT, LEFT_OUT, None, "ethanol"]),
        by=PEOPLE,
    )
    def label(self, place, gas, ppm, expect, by):
        number, now = max(0, self.exposures + 1 - place), self.now
        old_gas, old_ppm, old_by = now.labels.get(number, (None, None, None))
        level = ppm if ppm != LEFT_OUT else old_ppm if old_gas == key(gas) else None
        repeat = (old_gas, old_ppm) == (key(gas), level)
        allowed = (
            not self.frozen
            and number in self.labellable | now.labels.keys()
            and len(now.gases | {key(gas)}) <= OPTIONS.max_gases
            and (self.expectation_holds(number, expect) or (repeat and by == old_by))
        )
        fields = {"exposure_id": number, "gas": gas, "ppm": ppm, "expect": expect, "by": by}
        if self.send("label", allowed, **fields) and not repeat:
            now.labels[number] = key(gas), level, by
            now.answered |= now.open & {number}
            now.open -= {number}

    @precondition(lambda self: self.now.open and not self.frozen)
    @rule(data=st.data(), gas=NAMES, undo=st.booleans())
    def answer(self, data, gas, undo):
        number = data.draw(st.sampled_from(sorted(self.now.open)))
        self.label(self.exposures + 1 - number, gas, LEFT_OUT, None, "kim")
        if undo and number in self.now.labels:
            self.take_back(number, gas)

    @precondition(lambda self: self.now.labels)
    @rule(data=st.data(), expect=st.sampled_from([LEFT_OUT, LEFT_OUT, None, "ethanol"]))
    def withdraw(self, data, expect):
        self.take_back(data.draw(st.sampled_from(sorted(self.now.labels))), expect)

    def take_back(self, number, expect):
        now = self.now
        allowed = not self.frozen and self.expectation_holds(number, expect)
        if self.send("withdraw", allowed, exposure_id=number, expect=expect):
            self.send("withdraw", True, exposure_id=number, expect=expect)  # delivered twice
            del now.labels[number]
            now.open |= now.answered & {number}
            now.answered -= {number}
            self.labellable.add(number)

    @rule(place=PLACES)
    def skip(self, place):
        number = max(0, self.exposures + 1 - place)
        self.send("skip", number in self.now.open, exposure_id=number)
        self.now.open -= {number}

    @rule(gas=NAMES, to=NAMES)
    def rename(self, gas, to):
        gases = self.now.gases
        if self.send(
            "rename", key(gas) in gases and key(to) not in gases - {key(gas)}, gas=gas, to=to
        ):
            self.now.rename(key(gas), key(to))

    @rule(gas=NAMES, into=NAMES)
    def merge(self, gas, into):
        allowed = not self.frozen and len({key(gas), key(into)} & self.now.gases) == 2
        if self.send("merge", allowed, gas=gas, into=into):
            self.now.rename(key(gas), key(into))

    @rule(gas=NAMES)
    def forget(self, gas):
        now = self.now
        if self.send("forget", not self.frozen and key(gas) in now.gases, gas=gas):
            now.calibrated -= {key(gas)}
            now.labels = {n: label for n, label in now.labels.items() if label[0] != key(gas)}
            now.answered &= now.labels.keys()

    @rule(name=CHECKPOINTS, discard=st.sampled_from([False, False, True]))
    def checkpoint(self, name, discard):
        self.send("discard" if discard else "checkpoint", (name in self.kept) == discard, name=name)

    @rule(data=st.data())
    def rollback(self, data):
        name = data.draw(st.sampled_from(sorted({"one", *self.kept})))
        then, still_open = deepcopy(self.kept.get(name)), self.now.open
        if self.send("rollback", then is not None, name=name):
            self.now = then
            then.open |= still_open - then.labels.keys()

    @rule(command=st.sampled_from(["freeze", "unfreeze", "unfreeze", "service", "cancel"]))
    def mode(self, command):
        self.send(command, True)
        self.frozen = {"freeze": True, "unfreeze": False}.get(command, self.frozen)

    @rule()
    def reset(self):
        # The new model is for the feature set of a board, and these exposures are rows of a table.
        with mock.patch.object(handlers.feature_sets, "DEFAULT", handlers.feature_sets.TRANSIENTS):
            self.send("reset", True)
        self.now = Reference(set())

    @rule(how=st.sampled_from(["stop", "kill", "kill in a command", "lose the cache"]))
    def restart(self, how):
        learner, desk = self.learner(), self.desk
        if how == "stop":
            desk.model.commit(save_cache=True)
        elif how == "lose the cache":
            desk.store.cache.delete()
            desk.store.commit()
        elif how == "kill in a command":
            with mock.patch.object(desk.store, "commit", side_effect=Killed), suppress(Killed):
                desk.ask("reset")
        if how != "stop":
            self.lives += 1
            self.state = crashed_copy(self.state, self.folder / str(self.lives))
        self.stack.close()
        self.start()
        self.desk.model.commit()
        if how != "lose the cache":
            np.testing.assert_equal(self.learner(), learner)

    @invariant()
    def all_agree(self):
        desk, now = self.desk, self.now
        recognizer, status = desk.model.recognizer, desk.status()
        labels = {n: e.label for n, e in desk.entries().items() if e.label and e.label.gas}
        assert {n: (key(e.gas), e.ppm, e.by) for n, e in labels.items()} == now.labels
        shown = {n: (e.gas, e.ppm) for n, e in labels.items()}
        assert {
            e.exposure_id: (e.gas, e.ppm) for e in recognizer.examples() if e.exposure_id
        } == shown
        sent = [
            json.loads(m.payload) for _, m in desk.store.outbox.table.after() if m.leaf == "label"
        ]
        followed = {event["exposure_id"]: (event["gas"], event["ppm"]) for event in sent}
        assert {n: label for n, label in followed.items() if label[0]} == shown
        assert (status.labels, status.exposures) == (len(now.labels), self.exposures)
        assert sorted(map(key, status.gases)) == sorted(now.gases)
        assert status.open_requests == desk.store.requests.ids() == sorted(now.open)
        assert list(recognizer.open_requests) == sorted(now.open)


TestDevice = Device.TestCase
TestDevice.settings = settings(max_examples=25, stateful_step_count=40)
