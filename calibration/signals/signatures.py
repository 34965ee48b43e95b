"""The steady pattern of each taught gas, and naming a gas from its pattern alone.

A sensor's response is its fold change from clean air: +1 for twice the clean reading and -1 for
half of it. The direction of the array's response depends on the gas, and only a little on its
concentration, on how fast it came and on the weather. So a short sniff can teach the pattern of an
episode that has no transients to speak of.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from calibration.signals.baseline import safe_ratio
from calibration.signals.samples import Floats

MAX_FOLD = 50.0
PATTERNS_PER_GAS = (
    3  # patterns that the Finder is given: the weak, the middle and the strong examples
)
_KEPT = 64  # the newest examples of each gas, which follow drift
_NEIGHBOURS = 3  # a gas's distance is that to the mean of its nearest examples, or to the nearest
# Distances are between unit vectors, so a small one is an angle in radians.
_LEAST_SCATTER = 0.04  # an episode differs from a sniff of the same gas by about this much
_KNOWN_SCATTERS = 4.5  # a pattern further than this from every gas is unknown
_MAX_KNOWN_DISTANCE = 0.45
_SURE = 0.75  # the least confidence at which a gas is named


class Match(NamedTuple):
    best_guess: str
    gas: str | None  # None unless it is sure
    confidence: float
    scores: dict[str, float]


def response_of(ratio: Floats) -> Floats:
    """Fold changes, from ratios of a reading to its baseline."""
    fold = safe_ratio(ratio - 1, np.clip(ratio, 1 / MAX_FOLD, 1))
    return np.asarray(np.clip(fold, -MAX_FOLD, MAX_FOLD))


class Signatures:
    """`responses` and `baselines` are (examples, channels), oldest first, with a gas for each."""

    def __init__(
        self,
        responses: Floats,
        gases: Sequence[str],
        baselines: Floats | None = None,
        background: Collection[str] = (),
    ) -> None:
        self._background = background  # names that are no gas
        names = np.array(gases, object)
        self._responses = {gas: responses[names == gas][-_KEPT:] for gas in dict.fromkeys(gases)}
        self.responses = np.vstack([responses[:0], *self._responses.values()])
        # One reading in clean air for each sensor, or NaN.
        self.baseline = np.full(responses.shape[1], np.nan)
        if baselines is not None and len(baselines):
            known = np.isfinite(baselines[-_KEPT:]).any(axis=0)
            self.baseline[known] = np.nanmedian(baselines[-_KEPT:, known], axis=0)
        self._scatter = max(_LEAST_SCATTER, self._leave_one_out())

    @classmethod
    def none(cls, channels: int) -> Self:
        return cls(np.empty((0, channels)), [])

    @property
    def gases(self) -> list[str]:
        return list(self._responses)

    def patterns(self) -> Floats:
        """All of `patterns_by_gas`, (patterns, channels)."""
        return np.vstack([self.responses[:0], *self.patterns_by_gas])

    @cached_property
    def patterns_by_gas(self) -> list[Floats]:
        """`PATTERNS_PER_GAS` unit vectors for each gas but the background."""
        patterns = []
        for gas, responses in self._responses.items():
            if gas in self._background:
                continue
            by_strength = _unit(responses[np.argsort(np.linalg.norm(responses, axis=1))])
            groups = np.array_split(by_strength, min(PATTERNS_PER_GAS, len(responses)))
            means = [groups[k % len(groups)].mean(axis=0) for k in range(PATTERNS_PER_GAS)]
            patterns.append(_unit(np.array(means)))
        return patterns

    def match(self, response: Floats, broken: Collection[int] = ()) -> Match:
        """Name a response, doing without the `broken` sensors. There must be a gas to name."""
        usable = [c for c in range(len(response)) if c not in broken]
        pattern = _unit(response[None, usable])[0]
        distances = np.array(
            [_distance(pattern, _unit(each[:, usable])) for each in self._responses.values()]
        )
        nearest = distances.min()
        # The further it is from everything, the less a difference between distances means.
        scatter = max(self._scatter, nearest / 2)
        odds = np.exp((nearest**2 - distances**2) / (2 * scatter**2))
        known = min(_KNOWN_SCATTERS * self._scatter, _MAX_KNOWN_DISTANCE)
        scores = odds / odds.sum() / (1 + (nearest / known) ** 8)
        best, confidence = self.gases[scores.argmax()], float(scores.max())
        named = dict(zip(self._responses, scores.tolist(), strict=True))
        return Match(best, best if confidence >= _SURE else None, confidence, named)

    def _leave_one_out(self) -> float:
        """The root mean square distance from an example to the others of its gas."""
        distances = [
            _distance(patterns[k], np.delete(patterns, k, axis=0))
            for patterns in map(_unit, self._responses.values())
            for k in range(len(patterns))[-8:]
            if len(patterns) > 1
        ]
        return float(np.sqrt(np.mean(np.square(distances)))) if distances else 0.0


def _unit(rows: Floats) -> Floats:
    return safe_ratio(rows, np.linalg.norm(rows, axis=1, keepdims=True))


def _distance(pattern: Floats, examples: Floats) -> float:
    distances = np.linalg.norm(examples - pattern, axis=1)
    mean = _unit(examples[np.argsort(distances)[:_NEIGHBOURS]].mean(axis=0, keepdims=True))
    return float(min(distances.min(), np.linalg.norm(mean - pattern)))
