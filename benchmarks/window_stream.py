"""Steady windows as a table and as a stream: python -m benchmarks.window_stream

The model is calibrated on the office recordings of ai-nose-rooms. Those of the kitchen and of
outdoors are then given to it one by one, or joined into one stream with nothing to mark the joins.
Each window is scored by the best guess of the result that covers it, or as the background if none
does. A request is answered with the class of the window that it shows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import DATA
from benchmarks.open_air import Nose, store_with
from calibration.signals.exposure import Exposure
from calibration.signals.settings import SignalSettings
from edge.config import Config
from edge.protocol.commands import Label
from edge.protocol.messages import BACKGROUND, Classification
from edge.setup.recordings import measure
from edge.setup.training import TrainingSet, gather
from firmware_bridge.reader import Recording, open_recording

SHUFFLES = 2


def score(
    training: TrainingSet, files: Sequence[Path], stream: bool, answer: bool
) -> tuple[float, int]:
    """The share of windows that were guessed rightly, and the labels used."""
    assert training.rig
    recordings = [_open(file, training.rig.channels) for file in files]
    store = store_with(training.rig, training.rows.gases.tolist(), training.exposures)
    nose, truth = Nose(store, recordings[0].hello), [file.name.partition(".")[0] for file in files]
    guesses: list[str | None] = [BACKGROUND] * len(files)

    def take(result: Classification, first: int, last: int) -> None:
        guesses[first : last + 1] = [result.best_guess or BACKGROUND] * (last + 1 - first)
        if answer and result.label_requested:
            nose.pipeline.model.label(Label(exposure_id=result.exposure_id, gas=truth[last]))
            nose.pipeline.model.commit()

    starts, now = [], 0.0
    for number, recording in enumerate(recordings):
        if not stream:
            take(nose.pipeline.process(_whole(recording)), number, number)
            continue
        starts.append(now)
        for block in (block for run in recording.runs() for block in run):
            time = now + np.arange(len(block)) / recording.hello.rate_hz
            now += len(block) / recording.hello.rate_hz
            for found in nose.feed(replace(block, time=time)):
                inset = 0.5 / recording.hello.rate_hz
                first, last = np.searchsorted(starts, [found.start + inset, found.end - inset]) - 1
                take(found.message, first, last)
    return float(np.mean(np.equal(guesses, truth))), nose.pipeline.model.existing().labels


@cache
def _open(file: Path, channels: tuple[str, ...]) -> Recording:
    return open_recording(file, Config().wire, channels)


def _whole(recording: Recording) -> Exposure:
    return next(measure(recording, SignalSettings(), whole=True)).exposure


def main(folder: Path) -> None:
    training = gather([folder / "office"], Config())
    places = [sorted((folder / place).glob("*.csv")) for place in ("kitchen", "outdoors")]
    orders = {"as recorded": [[file for place in places for file in place]]}
    orders["shuffled"] = [
        [place[k] for place in places for k in np.random.default_rng(seed).permutation(len(place))]
        for seed in range(SHUFFLES)
    ]
    for name, runs in orders.items():
        for answer in (False, True):
            table, stream = (
                np.mean([score(training, files, form, answer) for files in runs], axis=0)
                for form in (False, True)
            )
            print(
                f"{name}, {'requests answered' if answer else 'no answers'}: "
                f"as a table {table[0]:.1%} / {table[1]:.0f} labels, "
                f"as a stream {stream[0]:.1%} / {stream[1]:.0f}"
            )


if __name__ == "__main__":
    main(DATA / "ai-nose-rooms")
