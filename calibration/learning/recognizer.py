"""The Recognizer: names a gas, asks for a label now and then, and learns from the answer.

It only coordinates. An exposure waits in the `Pool`; a label moves it to the `Journal`; the `Model`
is learned from the journal; and the policy, within the `Budget`, picks what to ask about.

It is deterministic, so the same calls on the same state give the same results, and a call that
raises ValueError has changed nothing. It is not thread-safe.
"""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from calibration.errors import InputError
from calibration.learning import checks
from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.budget import Budget
from calibration.learning.certainty import confidence
from calibration.learning.choices import POLICIES
from calibration.learning.drift import RECENT_EXPOSURES
from calibration.learning.gases import Gases
from calibration.learning.interfaces import Evidence
from calibration.learning.journal import Journal
from calibration.learning.model import Model
from calibration.learning.options import Options
from calibration.learning.pool import NO_GUESS, Pool
from calibration.learning.result import Result

FORMAT = 1


class Recognizer:
    """Make one with `fit`, `untrained` or `from_state`."""

    def __init__(self, journal: Journal, gases: Gases, options: Options) -> None:
        self.n_features: int = journal.features.shape[1]
        self.options = options
        self.labels = 0  # taught since calibration, less those withdrawn
        self.revision = 0  # rises whenever the labels or the gases change
        self._last_id = 0
        self._journal, self._gases = journal, gases
        self._model = Model(journal, options)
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
        journal = Journal(table, ids, checks.concentrations(ppm, len(ids)), settings.max_labels)
        self = cls(journal, gases, settings)
        self._model.calibrate()
        return self

    @classmethod
    def untrained(cls, n_features: int, **options: Any) -> Self:
        """Start from nothing: it asks about every exposure until it knows two gases."""
        settings = Options().changed(**options)
        empty = np.empty((0, checks.feature_count(n_features))), np.empty(0, np.int64), np.empty(0)
        return cls(Journal(*empty, settings.max_labels), Gases(settings.max_gases), settings)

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
        return self._model.drift(*self._pool.latest(RECENT_EXPOSURES))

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
        evidence = self._model.judge(inputs)
        reason = self._ask(evidence) if ask else None
        result = self._result(number, evidence, reason)
        if evidence:
            self._model.accustom(evidence)
            if ask:
                self._model.notice(evidence, number, result.wants_label)
        self._pool.add(number, features, evidence.gas if evidence else NO_GUESS, result.wants_label)
        return result

    def classify(self, x: ArrayLike, *, missing: ArrayLike | None = None) -> Result:
        """The same answer as `observe`, but nothing is kept, asked or learned."""
        return self._result(-1, self._model.judge(self._read(x, missing)[1]), None)

    def teach(self, exposure_id: int, gas: str, ppm: float | None = None) -> None:
        """Label an exposure. A repeat changes nothing, and another gas or ppm is a correction."""
        exposure_id = checks.exposure_id(exposure_id)
        level = float(checks.concentrations(None if ppm is None else [ppm], 1)[0])
        if (row := self._journal.find(exposure_id)) is not None:
            if self._journal.correct(row, self._gases.admit(gas), level):
                self._rebuild()
            return
        waiting = self._pool.find(exposure_id)
        if waiting is None:
            raise InputError(f"exposure {exposure_id} is unknown, or too old to be labelled")
        gas_id = self._gases.admit(gas)
        if waiting.guess != NO_GUESS:
            self._policy.answered(self._model.scale(waiting.features), waiting.guess == gas_id)
        self._pool.remove(exposure_id)
        self._model.learn(exposure_id, waiting.features, gas_id, level)
        self.labels += 1
        self.revision += 1

    def withdraw(self, exposure_id: int) -> None:
        """Take a label back. The exposure can then be labelled again."""
        row = self._journal.find(checks.exposure_id(exposure_id))
        if row is None:
            raise InputError(f"exposure {exposure_id} has no label, or one too old to withdraw")
        self._pool.add(int(exposure_id), self._journal.features[row], NO_GUESS, asked=False)
        self._journal.remove(np.arange(len(self._journal)) == row)
        self.labels -= 1
        self._rebuild()

    def skip(self, exposure_id: int) -> None:
        """Close a request unanswered."""
        if exposure_id not in self.open_requests:
            raise InputError(f"there is no open request for exposure {exposure_id}")
        self._pool.close_request(exposure_id)

    def label_of(self, exposure_id: int) -> str | None:
        row = self._journal.find(exposure_id)
        return None if row is None else self._gases.names[int(self._journal.gases[row])]

    def rename(self, old: str, new: str) -> None:
        self._gases.rename(old, new)
        self.revision += 1

    def forget(self, gas: str) -> None:
        """Drop a gas with all of its examples, calibration included."""
        self._journal.remove(self._journal.gases == self._gases.id_of(gas))
        self._rebuild()

    def refill_budget(self) -> None:
        self._budget.refill()

    def repair(self) -> bool:
        """Check the model's numerical health now. True if it had to be rebuilt."""
        return self._model.repair()

    def state(self) -> State:
        """Everything, as plain arrays for `np.savez`."""
        return {
            "format": np.array(FORMAT),
            "options": np.array(msgspec.json.encode(self.options).decode()),
            "counts": np.array([self._last_id, self.labels, self.revision]),
        } | nest(**{name: each.state() for name, each in self._parts().items()})

    @classmethod
    def from_state(cls, state: State, **changes: Any) -> Self:
        """Go on exactly where `state` was taken, or with the options in `changes`."""
        try:
            if state["format"] != FORMAT:
                raise InputError(f"the model has format {state['format']}; upgrade to open it")
            saved = msgspec.json.decode(str(state["options"]), type=Options)
            options = msgspec.structs.asdict(saved) | changes
            self = cls.untrained(state["journal.features"].shape[1], **options)
            self._last_id, self.labels, self.revision = state["counts"].tolist()
            for name, each in self._parts().items():
                if name == "model" and not self.options.same_model(saved):
                    self._model.calibrate()
                elif name != "policy" or self.options.policy == saved.policy:
                    each.restore(part(state, name))
        except KeyError as key:
            raise InputError(f"this is not a whole saved model: it has no {key}") from None
        return self

    def _parts(self) -> dict[str, Any]:
        names = "gases", "journal", "model", "pool", "budget", "policy"
        return {name: getattr(self, f"_{name}") for name in names}

    def _read(self, x: ArrayLike, missing: ArrayLike | None) -> tuple[Floats, Floats]:
        """An exposure's features, with estimates for the missing ones, and its inputs."""
        features = checks.numbers(x, "features")
        if features.shape != (self.n_features,):
            raise InputError(f"expected {self.n_features} features, not shape {features.shape}")
        mask = None if missing is None else checks.feature_mask(missing, self.n_features)
        return features, self._model.scale(features, mask)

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
        names, scores, known = self._gases.names, evidence.scores, not evidence.unknown
        return Result(
            number,
            names[evidence.gas],
            names[evidence.gas] if known else None,
            confidence(evidence.certainty),
            reason is not None,
            reason,
            {name: scores[gas] for gas, name in names.items()},
            evidence.novelty,
            self._model.concentration.estimate(evidence.gas, evidence.inputs) if known else None,
        )

    def _rebuild(self) -> None:
        self._gases.keep(set(self._journal.gases.tolist()))
        self._model.rebuild()
        self.revision += 1
