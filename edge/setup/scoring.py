"""How classifications compare with the gases that their files name."""

from collections import defaultdict

import msgspec

from calibration.gas_names import gas_key, same_gas
from edge.protocol.messages import BACKGROUND, Classification
from edge.setup.folders import BLANKS


def answers_of(result: Classification) -> tuple[str | None, str | None]:
    """Its `best_guess` and `gas`, with the background, which a result gives only as a flag."""
    if BACKGROUND in result.flags:
        return BACKGROUND, BACKGROUND if result.outcome == "no_response" else None
    return result.best_guess, result.gas


class Counts(msgspec.Struct):
    """`gas` was right, wrong or null. A file with no exposure is a null, unless it is of air."""

    exposures: int = 0
    right: int = 0
    wrong: int = 0
    unnamed: int = 0
    best_guess_right: int = 0

    def cells(self) -> list[str]:
        counts = self.right, self.wrong, self.unnamed, self.best_guess_right
        return [str(self.exposures), *(f"{count / self.exposures:.1%}" for count in counts)]


class Scoreboard:
    def __init__(self) -> None:
        self.overall = Counts()
        self.gases: dict[str, Counts] = defaultdict(Counts)

    def add(self, truth: str, result: Classification | None) -> None:
        guess, gas = answers_of(result) if result else (None, None)
        is_right = same_gas(gas, truth) if result else gas_key(truth) in BLANKS
        for counts in (self.overall, self.gases[truth]):
            counts.exposures += 1
            counts.right += is_right
            counts.wrong += gas is not None and not is_right
            counts.unnamed += gas is None and not is_right
            counts.best_guess_right += is_right or same_gas(guess, truth)

    def table(self) -> list[list[str]]:
        rows = [*sorted(self.gases.items()), ("all", self.overall)]
        heading = ["gas", "exposures", "right", "wrong", "unnamed", "best guess right"]
        return [heading, *([name, *counts.cells()] for name, counts in rows)]

    def as_dict(self) -> dict[str, object]:
        overall = self.overall
        return msgspec.structs.asdict(overall) | {
            "gas_accuracy": overall.right / overall.exposures,
            "accuracy": overall.best_guess_right / overall.exposures,
            "gases": self.gases,
        }
