"""The Recognizer: names a gas, asks for a label now and then, and learns from the answer.

It only coordinates. An exposure waits in the `Pool`; a label moves it to the `Journal`; the `Model`
is learned from the journal; and the policy, within the `Budget`, picks what to ask about.

It is deterministic, so the same calls on the same state give the same results, and a call that
raises ValueError has changed nothing. It is not thread-safe.
"""

import math
from collections.abc import Iterable
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from calibration.learning import checks
from calibration.learning.arrays import Floats, State, nest, part
from calibration.learning.budget import Budget
from calibration.learning.choices import POLICIES
from calibration.learning.gases import Gases
from calibration.learning.interfaces import Evidence
from calibration.learning.journal import Journal
from calibration.learning.model import Model
from calibration.learning.novelty import UNKNOWN_ABOVE, Novelty
from calibration.learning.options import Options
from calibration.learning.pool import NO_GUESS, Pool
from calibration.learning.result import Result

FORMAT = 1


class Recognizer:
    """Make one with `fit`, `untrained` or `from_state`."""

    def __init__(self, journal: Journal, gases: Gases, options: Options) -> None:
        self.n_features: int = journal.features.shape[1]
        if not 1 <= self.n_features <= checks.MAX_FEATURES:
            raise ValueError(f"an exposure must have 1 to {checks.MAX_FEATURES} features")
        self.options = options
        self.labels = 0
        self.revision = 0
        self.drift = 0.0
        self._next_id = 1
        self._journal, self._gases = journal, gases
        self._model = Model(journal, options)
        self._novelty = Novelty()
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
        settings = Options().changed(**options)
        table, gases = checks.feature_table(features), Gases(settings.max_gases)
        ids = np.array([gases.admit(name) for name in labels], np.int64)
        if len(ids) != len(table):
            raise ValueError(f"there are {len(table)} rows of features, but {len(ids)} labels")
        if len(gases.names) < 2:
            raise ValueError("calibration needs examples of at least two gases")
        journal = Journal(table, ids, checks.concentrations(ppm, len(ids)), settings.max_labels)
        self = cls(journal, gases, settings)
        self._model.rebuild()
        return self

    @classmethod
    def untrained(cls, n_features: int, **options: Any) -> Self:
        settings = Options().changed(**options)
        empty = np.empty((0, n_features)), np.empty(0, np.int64), np.empty(0)
        return cls(Journal(*empty, settings.max_labels), Gases(settings.max_gases), settings)

    @property
    def gases(self) -> tuple[str, ...]:
        return tuple(self._gases.names.values())

    @property
    def open_requests(self) -> tuple[int, ...]:
        return self._pool.open_requests

    @property
    def budget(self) -> float:
        return self._budget.tokens

    def observe(
        self,
        x: ArrayLike,
        time: float | None = None,
        *,
        exposure_id: int | None = None,
        missing: ArrayLike | None = None,
        ask: bool = True,
    ) -> Result:
        number = self._next_id
        if exposure_id is not None:
            number = checks.exposure_id(exposure_id, number if number > 1 else 0)
        if time is not None and not math.isfinite(time):
            raise ValueError(f"time must be a finite number of seconds, not {time}")
        features, inputs = self._read(x, missing)
        self._next_id = number + 1
        self._budget.earn(time)
        result, evidence, guess = self._judge(inputs, number)
        reason = None
        if evidence is None:
            reason = "untrained" if ask else None
        else:
            self._novelty.add(evidence.leverage)
            if ask:
                share = self._budget.share
                reason = self._policy.consider(evidence, share)
                if reason and share:
                    self._budget.spend()
                else:
                    reason = None
                self._model.notice(inputs, number, reason is not None)
        self._pool.add(number, features, guess, reason is not None)
        return (
            msgspec.structs.replace(result, wants_label=True, reason=reason) if reason else result
        )

    def classify(self, x: ArrayLike, *, missing: ArrayLike | None = None) -> Result:
        return self._judge(self._read(x, missing)[1], -1)[0]

    def teach(self, exposure_id: int, gas: str, ppm: float | None = None) -> None:
        exposure_id = checks.exposure_id(exposure_id)
        level = float(checks.concentrations(None if ppm is None else [ppm], 1)[0])
        row = self._journal.find(exposure_id)
        if row is not None:
            gas_id = self._gases.admit(gas)
            if gas_id != self._journal.gases[row] or (
                level > 0 and level != self._journal.ppm[row]
            ):
                self._journal.gases[row], self._journal.ppm[row] = gas_id, level
                self._rebuild()
            return
        waiting = self._pool.find(exposure_id)
        if waiting is None:
            raise ValueError(f"exposure {exposure_id} is unknown, or too old to be labelled")
        gas_id = self._gases.admit(gas)
        if waiting.guess != NO_GUESS:
            self._policy.answered(self._model.scale(waiting.features), waiting.guess == gas_id)
        self._pool.remove(exposure_id)
        self._journal.add(exposure_id, waiting.features, gas_id, level)
        self._model.learn()
        self.labels += 1
        self.revision += 1

    def withdraw(self, exposure_id: int) -> None:
        row = self._journal.find(exposure_id)
        if row is None:
            raise ValueError(f"exposure {exposure_id} has no label, or one too old to withdraw")
        self._pool.add(exposure_id, self._journal.features[row], NO_GUESS, asked=False)
        self._journal.remove(np.arange(len(self._journal)) == row)
        self.labels -= 1
        self._rebuild()

    def skip(self, exposure_id: int) -> None:
        if exposure_id not in self.open_requests:
            raise ValueError(f"there is no open request for exposure {exposure_id}")
        self._pool.close_request(exposure_id)

    def label_of(self, exposure_id: int) -> str | None:
        row = self._journal.find(exposure_id)
        return None if row is None else self._gases.names[int(self._journal.gases[row])]

    def rename(self, old: str, new: str) -> None:
        self._gases.rename(old, new)
        self.revision += 1

    def forget(self, gas: str) -> None:
        self._journal.remove(self._journal.gases == self._gases.id_of(gas))
        self._rebuild()

    def refill_budget(self) -> None:
        self._budget.refill()

    def repair(self) -> bool:
        degraded = not self._model.healthy()
        if degraded:
            self._rebuild()
        return degraded

    def state(self) -> State:
        return {
            "format": np.array(FORMAT),
            "options": np.array(msgspec.json.encode(self.options).decode()),
            "counts": np.array([self._next_id, self.labels, self.revision]),
        } | nest(**{name: each.state() for name, each in self._parts().items()})

    @classmethod
    def from_state(cls, state: State, **options: Any) -> Self:
        saved = msgspec.json.decode(str(state["options"]), type=Options)
        self = cls.untrained(
            state["journal.features"].shape[1], **msgspec.structs.asdict(saved) | options
        )
        self._next_id, self.labels, self.revision = state["counts"].tolist()
        for name, each in self._parts().items():
            if name == "model" and self.options != saved:
                self._model.rebuild()
            elif name != "policy" or self.options.policy == saved.policy:
                each.restore(part(state, name))
        return self

    def _parts(self) -> dict[str, Any]:
        names = "gases", "journal", "model", "novelty", "pool", "budget", "policy"
        return {name: getattr(self, f"_{name}") for name in names}

    def _read(self, x: ArrayLike, missing: ArrayLike | None) -> tuple[Floats, Floats]:
        features = checks.numbers(x, "features")
        if features.shape != (self.n_features,):
            raise ValueError(f"expected {self.n_features} features, not shape {features.shape}")
        mask = None if missing is None else checks.feature_mask(missing, self.n_features)
        return features, self._model.scale(features, mask)

    def _judge(self, inputs: Floats, number: int) -> tuple[Result, Evidence | None, int]:
        if not self._model.trained:
            return Result(number, None, None, 0.0, False, None, {}, 0.0, None), None, NO_GUESS
        scores, leverage = self._model.assess(inputs)
        names = self._gases.names
        second, best = sorted(names, key=scores.__getitem__)[-2:]
        margin, novelty = scores[best] - scores[second], self._novelty.of(leverage)
        unknown = novelty > UNKNOWN_ABOVE
        confidence = 1 / (1 + math.exp(-min(30, 4 * margin / math.sqrt(leverage))))
        named = {name: scores[gas] for gas, name in names.items()}
        gas = None if unknown else names[best]
        result = Result(number, names[best], gas, confidence, False, None, named, novelty, None)
        return result, Evidence(inputs, margin, leverage, unknown), best

    def _rebuild(self) -> None:
        self._gases.keep(set(self._journal.gases.tolist()))
        self._model.rebuild()
        self.revision += 1
