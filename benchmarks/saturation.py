"""Whether an old model still learns as fast as a new one: python -m benchmarks.saturation

A device lives through ten years of the synthetic array: a million exposures, with every fiftieth
labelled. A new device is then calibrated on the same array, and copies of both meet the same sudden
shifts. What is counted is the labels that each takes to be right in 95 of 100 exposures running.

The Recognizer is measured with its own label policy. It rebuilds any learner from a bounded
journal, which is itself a kind of forgetting, so the sequential ELMs are also measured bare. A
saturated one is too sure of itself to ask, so a bare ELM is told each time that it is wrong.
"""

import math
import os
from copy import copy, deepcopy
from functools import partial

import numpy as np

from benchmarks.fixtures import resident_mb
from calibration import Recognizer
from calibration.learning.aos_elm import AosElm, DuOsElm, FosElm, OsElm
from calibration.learning.hidden import HiddenLayer
from calibration.learning.scaling import Scaler
from calibration.sources.synthetic import GASES, SyntheticArray

ELMS = {"OS-ELM": OsElm, "FOS-ELM": FosElm, "DU-OS-ELM": DuOsElm, "AOS-ELM": AosElm}
EXPOSURES, DAYS, LABEL_EVERY, CHUNKS = 1_000_000, 3650, 50, 100
CALIBRATION, SHIFTS, PATIENCE = 300, 20, 10_000


class Device:
    def __init__(self, source, **options):
        self.recognizer = Recognizer.fit(source.features, source.gases, **options)

    def live(self, rows):
        for number, (x, gas) in enumerate(zip(rows.features, rows.gases, strict=True)):
            # The operator keeps to the timetable, so requests lapse.
            result = self.recognizer.observe(x)
            if number % LABEL_EVERY == 0:
                self.recognizer.teach(result.exposure_id, gas)

    def meet(self, x, gas):
        """Whether the guess was right, and whether a label was given."""
        result = self.recognizer.observe(x)
        if result.wants_label:
            self.recognizer.teach(result.exposure_id, gas)
        return result.best_guess == gas, result.wants_label

    def copy(self):
        twin = copy(self)
        twin.recognizer = Recognizer.from_state(self.recognizer.state())
        twin.recognizer.refill_budget()
        return twin

    def finite(self, x):
        return all(map(math.isfinite, self.recognizer.classify(x).scores.values()))


class Bare:
    def __init__(self, source, kind):
        self.scaler = Scaler(source.features.shape[1])
        self.scaler.fit(source.features)
        self.hidden = HiddenLayer(source.features.shape[1], 200, seed=0)
        self.elm = kind(self.hidden.size, len(GASES))
        self.elm.fit(self.rows(source.features), one_hot(source.gases))

    def rows(self, features):
        inputs = np.empty_like(features)
        self.scaler.scale(features, inputs)
        return self.hidden.many(inputs)

    def live(self, rows):
        labelled = rows.take(np.arange(0, len(rows), LABEL_EVERY))
        for row, target in zip(self.rows(labelled.features), one_hot(labelled.gases), strict=True):
            self.elm.learn(row, target)

    def meet(self, x, gas):
        row = self.rows(x[None])[0]
        right = GASES[self.elm.model.predict(row).argmax()] == gas
        if not right:
            self.elm.learn(row, one_hot(gas))
        return right, not right

    def copy(self):
        return deepcopy(self)

    def finite(self, x):
        return bool(np.isfinite(self.elm.model.output_weights).all())


def one_hot(gases):
    return np.equal.outer(gases, GASES).astype(float)


def labels_to_recover(subject, rows):
    """Infinite if `rows` run out first."""
    right, labels = [], 0
    for x, gas in zip(rows.features, rows.gases, strict=True):
        was_right, labelled = subject.meet(x, gas)
        right.append(was_right)
        labels += labelled
        if len(right) >= 100 and sum(right[-100:]) >= 95:
            return labels
    return math.inf


def shifted(array, number):
    """The array's own sudden change, which moves every sensor's gain and baseline."""
    array = deepcopy(array)
    for _ in range(number + 3):
        array.shift()
    return array


def replaced(array, number):
    """Other sensors altogether, so that old labels mislead."""
    return SyntheticArray(seed=number + 1)


def classification(name, new):
    array = SyntheticArray()
    old, memory = new(array.rows(CALIBRATION)), []
    for _ in range(CHUNKS):
        rows = array.rows(EXPOSURES // CHUNKS, DAYS / CHUNKS)
        old.live(rows)
        memory.append(resident_mb(os.getpid()))
    young, cells = new(array.rows(CALIBRATION)), [name]
    for change in (shifted, replaced):
        streams = (change(array, number).rows(PATIENCE) for number in range(SHIFTS))
        labels = [
            [labels_to_recover(each.copy(), rows) for each in (old, young)] for rows in streams
        ]
        cells.append("{:.1f} / {:.1f}".format(*np.mean(labels, axis=0)))
    cells += [str(old.finite(rows.features[0])), f"{memory[-1] - memory[CHUNKS // 5]:+.1f} MB"]
    print(f"| {' | '.join(cells)} |", flush=True)


def regression(name, kind, steps=20_000, period=1000):
    """A smooth function of four inputs, with noise of 0.05, is replaced every `period` samples."""
    rng, hidden = np.random.default_rng(0), HiddenLayer(4, 50, seed=0)
    inputs = rng.normal(size=(steps, 4))
    slopes = np.repeat(rng.normal(0, 0.3, (steps // period, 4)), period, axis=0)
    targets = np.sin((inputs * slopes).sum(axis=1, keepdims=True)) + rng.normal(0, 0.05, (steps, 1))
    rows, elm, errors = hidden.many(inputs), kind(hidden.size, 1), np.zeros(steps)
    elm.fit(rows[:100], targets[:100])
    for step in range(100, steps):
        errors[step] = (elm.model.predict(rows[step]) - targets[step])[0]
        elm.learn(rows[step], targets[step])
    settled = errors.reshape(-1, period)[:, period // 2 :]
    first, last = (np.sqrt(np.mean(part**2)) for part in (settled[0], settled[-5:]))
    print(f"| {name} | {first:.3f} | {last:.3f} |", flush=True)


def main():
    print("| ELM | RMS error, second half of the first function | of the last five |")
    for name, kind in ELMS.items():
        regression(name, kind)
    print("\n| model | shifted: labels, old / new | replaced | finite | memory since year 2 |")
    for name, kind in ELMS.items():
        classification(f"{name}, bare", partial(Bare, kind=kind))
    classification("Recognizer, default", Device)
    classification("Recognizer, aos-elm", partial(Device, learner="aos-elm"))


if __name__ == "__main__":
    main()
