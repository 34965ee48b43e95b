"""The Recognizer: names a gas, asks for a label now and then, and learns from the answer.

It only coordinates. An exposure waits in the `Pool`, and a label moves it to the `ExampleSet`.
Those two are the facts. The `Classifier` is learned from them, and the policy, within the `Budget`,
picks what to ask about.

It is deterministic, so the same calls on the same state give the same results, and a call that
raises ValueError has changed nothing. It is not thread-safe.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from calibration.errors import InputError
from calibration.learning import checks
from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.budget import Budget
from calibration.learning.choices import POLICIES
from calibration.learning.classifier import Classifier
from calibration.learning.confidence import SURE_ENOUGH
from calibration.learning.drift import RECENT_EXPOSURES
from calibration.learning.examples import CALIBRATION, ExampleSet
from calibration.learning.facts import LabelledExposure, UnlabelledExposure
from calibration.learning.gases import Gases
from calibration.learning.interfaces import Evidence
from calibration.learning.options import Options
from calibration.learning.pool import NO_GUESS, Pool
from calibration.learning.result import Result

FORMAT = 2  # of the facts in a state: the gases, the examples and the pool
# Of the rest of a state. Raise it when that changes its meaning: an older one is then rebuilt.
CACHE_VERSION = 4


class Recognizer:
    """Make one with `fit`, `untrained` or `from_state`."""

    def __init__(self, examples: ExampleSet, gases: Gases, options: Options) -> None:
        self.n_features: int = examples.features.shape[1]
        self.options = options
        self.labels = 0  # taught since calibration, less those withdrawn
        self.revision = 0  # rises whenever the labels or the gases change
        self._last_id = 0
        self._examples, self._gases = examples, gases
        self._classifier = Classifier(examples, options)
        self._pool = Pool(self.n_features, options)
        self._budget = Budget(options)
        self._policy = POLICIES[options.policy](self.n_features, options)

    @classmethod
    def fit(
        cls,
        features: ArrayLike,
        labels: Iterable[str],
        *,
        ppm: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """Calibrate on `features` (n, d), with n gas names and, if known, n concentrations."""
        settings = Options().changed(**options)
        table, gases = checks.feature_table(features), Gases(settings.max_gases)
        ids = gases.admit_all(labels)
        if len(ids) != len(table):
            raise InputError(f"there are {len(table)} rows of features, but {len(ids)} labels")
        if len(gases.names) < 2:
            raise InputError("calibration needs examples of at least two gases")
        examples = ExampleSet(table, ids, checks.concentrations(ppm, len(ids)), settings.max_labels)
        self = cls(examples, gases, settings)
        self._classifier.calibrate()
        return self

    @classmethod
    def untrained(cls, n_features: int, **options: Any) -> Self:
        """Start from nothing: it asks about every exposure until it knows two gases."""
        settings = Options().changed(**options)
        empty = np.empty((0, checks.feature_count(n_features))), np.empty(0, np.int64), np.empty(0)
        return cls(ExampleSet(*empty, settings.max_labels), Gases(settings.max_gases), settings)

    @classmethod
    def from_examples(
        cls,
        n_features: int,
        examples: Sequence[LabelledExposure],
        unlabelled: Sequence[UnlabelledExposure] = (),
        **options: Any,
    ) -> Self:
        """Rebuild from facts alone: calibration rows first, and then each kind oldest first."""
        self = cls.untrained(n_features, **options)
        ids = [CALIBRATION if e.exposure_id is None else e.exposure_id for e in examples]
        self._examples.fill(
            checks.feature_table(np.reshape([e.features for e in examples], (-1, n_features))),
            self._gases.admit_all(e.gas for e in examples),
            checks.concentrations([e.ppm or math.nan for e in examples], len(ids)),
            np.array(ids, np.int64),
        )
        self.labels, self._last_id = len(ids) - self._examples.source, max([0, *ids])
        self.set_unlabelled(unlabelled)
        self._classifier.calibrate(self._pool.guesses())
        return self

    @property
    def gases(self) -> tuple[str, ...]:
        return tuple(self._gases.names.values())

    @property
    def open_requests(self) -> tuple[int, ...]:
        return self._pool.open_requests

    @property
    def budget(self) -> float:
        """How many labels it could ask for now."""
        return self._budget.tokens

    @property
    def drift(self) -> float:
        """How far recent exposures lie from the calibration, in its standard deviations."""
        return self._classifier.drift(*self._pool.latest(RECENT_EXPOSURES))

    @property
    def estimated_accuracy(self) -> float | None:
        """The share of recent best guesses that it believes were right; None with no evidence."""
        return self._classifier.confidence.accuracy

    @property
    def unanswered(self) -> int:
        """Label requests made since the last label came."""
        return self._classifier.confidence.unanswered

    def observe(
        self,
        x: ArrayLike,
        time: float | None = None,
        *,
        exposure_id: int | None = None,
        missing: ArrayLike | None = None,
        ask: bool = True,
    ) -> Result:
        """Classify the features `x` (d,), and keep them so that they can be labelled.

        `time` is in seconds, from any origin. `exposure_id`, if given, must be larger than the
        last. `missing` (d,) marks features to do without. With `ask` false no label is requested,
        and nothing is learned unless one is given.
        """
        number = self._last_id + 1
        if exposure_id is not None:
            number = checks.exposure_id(exposure_id, first=number)
        if time is not None:
            time = checks.seconds(time)
        features, inputs = self._read(x, missing)
        self._last_id = number
        self._budget.earn(time)
        evidence = self._classifier.judge(features, inputs, number)
        reason = self._ask(evidence) if ask else None
        result = self._result(number, evidence, reason)
        if evidence:
            self._classifier.note(evidence, result.confidence, result.wants_label)
            if ask:
                self._classifier.notice(evidence, result.wants_label)
        self._pool.add(number, features, evidence.gas if evidence else NO_GUESS, result.wants_label)
        return result

    def classify(self, x: ArrayLike, *, missing: ArrayLike | None = None) -> Result:
        """The same answer as `observe`, but nothing is kept, asked or learned."""
        return self._result(-1, self._classifier.judge(*self._read(x, missing)), None)

    def teach(self, exposure_id: int, gas: str, ppm: float | None = None) -> None:
        """Label an exposure. A repeat changes nothing, and another gas or ppm is a correction."""
        exposure_id = checks.exposure_id(exposure_id)
        level = float(checks.concentrations(None if ppm is None else [ppm], 1)[0])
        if (row := self._examples.find(exposure_id)) is not None:
            self._correct(row, self._gases.admit(gas), level)
            return
        waiting = self._pool.find(exposure_id)
        if waiting is None:
            raise InputError(f"exposure {exposure_id} is unknown, or too old to be labelled")
        gas_id = self._gases.admit(gas)
        if waiting.guess != NO_GUESS:
            self._policy.answered(exposure_id, gas_id, waiting.guess == gas_id)
        self._pool.remove(exposure_id)
        self._classifier.learn(exposure_id, waiting.features, gas_id, level)
        self.labels += 1
        self.revision += 1

    def withdraw(self, exposure_id: int, *, request: bool = False) -> None:
        """Take a label back. The exposure can be labelled again; `request` asks for that."""
        row = self._row_of(exposure_id)
        self._pool.add(int(exposure_id), self._examples.features[row], NO_GUESS, asked=request)
        self._classifier.confidence.drop(exposure_id)
        self._examples.remove(np.arange(len(self._examples)) == row)
        self._edited()
        self.labels -= 1

    def remove_ppm(self, exposure_id: int) -> None:
        """Keep a label's gas, and drop its concentration."""
        row = self._row_of(exposure_id)
        if self._examples.ppm[row] > 0:
            self._set_ppm(row, math.nan)

    def skip(self, exposure_id: int) -> None:
        """Close a request unanswered."""
        if exposure_id not in self.open_requests:
            raise InputError(f"there is no open request for exposure {exposure_id}")
        self._pool.close_request(exposure_id)

    def label_of(self, exposure_id: int) -> str | None:
        row = self._examples.find(exposure_id)
        return None if row is None else self._gases.names[int(self._examples.gases[row])]

    def rename(self, old: str, new: str) -> None:
        self._gases.rename(old, new)
        self.revision += 1

    def forget(self, gas: str) -> None:
        """Drop a gas with all of its examples, calibration included."""
        rows = self._examples.gases == self._gases.id_of(gas)
        self.labels -= int(rows[self._examples.source :].sum())
        self._examples.remove(rows)
        self._edited()

    def merge(self, gas: str, into: str) -> None:
        """Make every example of `gas` one of `into`."""
        old, kept = self._gases.id_of(gas), self._gases.id_of(into)
        if old == kept:
            raise InputError(f"{gas!r} and {into!r} are one gas already")
        self._classifier.merge(old, kept)
        self._edited()

    def examples(self) -> list[LabelledExposure]:
        """The calibration rows, then the labels that are kept, oldest first."""
        return self._examples_in(0, len(self._examples))

    def example_of(self, exposure_id: int) -> LabelledExposure | None:
        row = self._examples.find(exposure_id)
        return None if row is None else self._examples_in(row, row + 1)[0]

    @property
    def labelled_ids(self) -> list[int]:
        """The exposures whose labels are kept, oldest label first."""
        return list(self._examples.exposure_ids[self._examples.source :].tolist())

    def unlabelled(self) -> list[UnlabelledExposure]:
        """The exposures that can still be labelled, oldest first."""
        requested, names = set(self.open_requests), self._gases.names
        return [
            UnlabelledExposure(number, each.features, names.get(each.guess), number in requested)
            for number, each in self._pool.all().items()
        ]

    def features_of(self, exposure_id: int) -> Floats | None:
        """Of an exposure that can still be labelled, with estimates for the missing ones."""
        waiting = self._pool.find(exposure_id)
        return None if waiting is None else waiting.features

    def set_unlabelled(self, exposures: Sequence[UnlabelledExposure]) -> None:
        """Replace the exposures that can be labelled, and the open requests. Oldest first."""
        pool, ids = (
            Pool(self.n_features, self.options),
            {n: g for g, n in self._gases.names.items()},
        )
        for number, features, guess, requested in exposures:
            pool.add(number, features, ids.get(guess or "", NO_GUESS), requested)
        self._pool = pool
        self._last_id = max([self._last_id, *(each.exposure_id for each in exposures)])

    def refill_budget(self) -> None:
        self._budget.refill()

    def adapt(self) -> None:
        """Say that the array has changed: new sensors, or a model that came from a twin board."""
        self._budget.refill()
        self._classifier.adapt()

    def repair(self) -> bool:
        """Check the model's numerical health now. True if it had to be rebuilt."""
        return self._classifier.repair()

    def state(self) -> State:
        """Everything, as plain arrays for `np.savez`."""
        return {
            "format": np.array(FORMAT),
            "cache_version": np.array(CACHE_VERSION),
            "options": np.array(msgspec.json.encode(self.options).decode()),
            "counts": np.array([self._last_id, self.labels, self.revision]),
        } | nest(**{name: each.state() for name, each in self._parts().items()})

    @classmethod
    def from_state(cls, state: State, **changes: Any) -> Self:
        """Go on exactly where `state` was taken, or with the options in `changes`."""
        try:
            if state["format"] > FORMAT:
                raise InputError(f"the model has format {state['format']}; upgrade to open it")
            if state["format"] == 1:
                state = _from_format_1(state)
            saved = msgspec.json.decode(str(state["options"]), type=Options)
            options = msgspec.structs.asdict(saved) | changes
            self = cls.untrained(state["examples.features"].shape[1], **options)
            self._last_id, self.labels, self.revision = state["counts"].tolist()
            current = state["cache_version"] == CACHE_VERSION
            parts = self._parts()
            if not (current and self.options.same_policy(saved)):
                del parts["policy"]
            if rebuild := not (current and self.options.same_model(saved)):
                del parts["model"]
            for name, each in parts.items():
                each.restore(part(state, name))
            if rebuild:
                self._classifier.calibrate(self._pool.guesses())
        except KeyError as key:
            raise InputError(f"this is not a whole saved model: it has no {key}") from None
        return self

    def _parts(self) -> dict[str, Any]:
        return {
            "gases": self._gases,
            "examples": self._examples,
            "pool": self._pool,
            "budget": self._budget,
            "model": self._classifier,
            "policy": self._policy,
        }

    def _read(self, x: ArrayLike, missing: ArrayLike | None) -> tuple[Floats, Floats]:
        """An exposure's features, with estimates for the missing ones, and its inputs."""
        features = checks.numbers(x, "features")
        if features.shape != (self.n_features,):
            raise InputError(f"expected {self.n_features} features, not shape {features.shape}")
        mask = None if missing is None else checks.feature_mask(missing, self.n_features)
        return features, self._classifier.scale(features, mask)

    def _ask(self, evidence: Evidence | None) -> str | None:
        if evidence is None:
            return "untrained"
        share = self._budget.share
        reason = self._policy.consider(evidence, share)
        if not (reason and share):
            return None
        self._budget.spend()
        return reason

    def _result(self, number: int, evidence: Evidence | None, reason: str | None) -> Result:
        if evidence is None:
            return Result(number, None, None, 0.0, reason is not None, reason, {}, 0.0, None)
        names, scores, classifier = self._gases.names, evidence.scores, self._classifier
        confidence = evidence.confidence
        named = confidence >= SURE_ENOUGH and not evidence.unknown
        return Result(
            number,
            names[evidence.gas],
            names[evidence.gas] if named else None,
            confidence,
            reason is not None,
            reason,
            {name: scores[gas] for gas, name in names.items()},
            evidence.novelty,
            classifier.concentration.estimate(evidence.gas, evidence.inputs) if named else None,
            evidence.unknown,
        )

    def _row_of(self, exposure_id: int) -> int:
        row = self._examples.find(checks.exposure_id(exposure_id))
        if row is None:
            raise InputError(f"exposure {exposure_id} has no label, or one too old to change")
        return row

    def _examples_in(self, start: int, stop: int) -> list[LabelledExposure]:
        examples, names, rows = self._examples, self._gases.names, slice(start, stop)
        ids = examples.exposure_ids[rows].tolist()
        return list(
            map(
                LabelledExposure,
                [n if row >= examples.source else None for row, n in enumerate(ids, start)],
                examples.features[rows].copy(),
                [names[gas] for gas in examples.gases[rows].tolist()],
                [ppm if ppm > 0 else None for ppm in examples.ppm[rows].tolist()],
            )
        )

    def _correct(self, row: int, gas: int, ppm: float) -> None:
        """The same gas with no ppm keeps the ppm that it had."""
        examples = self._examples
        if gas != examples.gases[row]:
            examples.gases[row], examples.ppm[row] = gas, ppm
            self._classifier.confidence.drop(int(examples.exposure_ids[row]))
            self._edited()
        elif ppm > 0 and ppm != examples.ppm[row]:
            self._set_ppm(row, ppm)

    def _set_ppm(self, row: int, ppm: float) -> None:
        self._examples.ppm[row] = ppm
        self._classifier.concentration.reset(int(self._examples.gases[row]))
        self.revision += 1

    def _edited(self) -> None:
        self._classifier.rebuild()
        self._gases.keep(set(self._examples.gases.tolist()))
        self.revision += 1


def _from_format_1(state: State) -> State:
    """Format 1 had another name for the examples, and no cache version."""
    return {**state, "cache_version": np.array(1)} | nest(examples=part(state, "journal"))
