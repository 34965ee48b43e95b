"""The figures for raw recordings and the early answer: python -m benchmarks.real_rigs

mq-solvents is read with no config, and tgs-hops with the one that docs/wire.md shows.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.data import DATA
from calibration.evaluation.crossval import cross_validate, splits
from calibration.learning.options import Options
from calibration.learning.recognizer import Recognizer
from calibration.signals.exposure import Exposure, Rise
from calibration.signals.feature_sets import DEFAULT, TRANSIENTS, FeatureSet, missing_mask
from calibration.signals.segmenter import Segmenter, SignalSettings
from calibration.sources.rows import Rows
from calibration.sources.synthetic import PPM_RANGE, SyntheticArray
from edge.bench.simulation import play_recordings
from edge.config import Config
from edge.device.durable_model import DurableModel
from edge.device.pipeline import Pipeline
from edge.device.sensing import Sensing
from edge.protocol.commands import Label
from edge.setup.folders import recordings_in
from edge.setup.recordings import events_in, exposures_in, why_unusable
from edge.setup.training import fit, gather
from edge.store.store import Store
from firmware_bridge.decoder import Decoder
from firmware_bridge.recording import encode_heading, encode_lines, read_recording
from firmware_bridge.samples import Hello
from firmware_bridge.settings import WireFormat

SHUFFLES = 20
SCORED = 24
fit_defaults = partial(fit, options=Options())


def hops_config() -> Config:
    page = (Path(__file__).parents[1] / "docs" / "wire.md").read_text()
    (table,) = [text for text in re.findall(r"```toml\n(.*?)```", page, re.S) if "CICLO" in text]
    return msgspec.toml.decode(table, type=Config)


def shuffled(paths: Sequence[Path], seed: int) -> list[Path]:
    return [paths[n] for n in np.random.default_rng(seed).permutation(len(paths))]


def from_nothing(paths: Sequence[Path]) -> tuple[list[bool], int]:
    """Play recordings as text lines into a pipeline with no model, and answer its requests.

    Gives whether the best guess was right for each exposure, and the labels used.
    """
    hello, blocks = play_recordings(paths, WireFormat())
    sensing, model = (
        Sensing(SignalSettings()),
        DurableModel(Store.in_memory(), Options()),
    )
    decoder = Decoder(WireFormat())
    pipeline, right, starts = Pipeline(model), [], []
    for block in blocks:
        text = (b"" if starts else encode_heading(hello, block)) + encode_lines(block)
        starts.append(block.time[0])
        for event in sensing.feed(decoder.feed(text, 0.0)):
            if isinstance(event, Hello):
                pipeline.hello = event
            elif isinstance(event, Exposure):
                middle = event.onset_time + event.sample_seconds / 2
                gas = paths[np.searchsorted(starts[: len(paths)], middle) - 1].parent.name
                result = pipeline.process(event)
                right.append(result.best_guess == gas)
                if result.label_requested:
                    model.label(Label(exposure_id=result.exposure_id, gas=gas))
                    model.commit()
    return right, model.existing().labels


def early_guess(model: Recognizer, rise: Rise, features: FeatureSet = DEFAULT) -> str | None:
    layout = features.layout([""] * len(rise.so_far.baseline))
    unseen = missing_mask(layout, (), decayed=False, sampling=rise.so_far.sampling)
    return model.classify(features.extract(rise.so_far), missing=unseen).best_guess


def solvents(folder: Path) -> None:
    paths, training = recordings_in(folder), gather([folder], Config())
    events = [events_in(*read_recording(path, WireFormat()), SignalSettings()) for path in paths]
    counts = Counter(sum(isinstance(event, Exposure) for event in each) for each in events)
    report = training.report()
    print(f"mq-solvents: recordings by their number of exposures: {dict(counts)}")
    print(f"  leave one out {report.accuracy:.1%}; baseline alone {report.baseline_accuracy:.1%}")

    rows = training.rows
    rises = [next(event for event in each if isinstance(event, Rise)) for each in events]
    right = [
        early_guess(fit_defaults(rows.take(~tested)), rises[tested.argmax()]) == rows.gases[tested]
        for tested in splits(rows.gases, np.arange(len(paths)))
    ]
    print(f"  early answer, leave one out {np.mean(right):.1%}")

    runs = [from_nothing(shuffled(paths, seed)) for seed in range(SHUFFLES)]
    last = [np.mean(right[-SCORED:]) for right, _ in runs]
    print(
        f"  from nothing, {SHUFFLES} shuffles: last {SCORED} {np.mean(last):.1%} right "
        f"(worst {min(last):.1%}), {np.mean([labels for _, labels in runs]):.1f} labels; "
        f"runs by their number of exposures: {dict(Counter(len(right) for right, _ in runs))}"
    )


def hops(folder: Path) -> None:
    config = hops_config()
    found = {
        path.stem: exposures_in(path, config.wire, config.signal)[1]
        for path in sorted(folder.glob("*.csv"))
    }
    usable = [(name, e) for name, each in found.items() for e in each if not why_unusable(e)]
    print(f"tgs-hops: {sum(map(len, found.values()))} exposures, {len(usable)} with no gap")
    names = np.array([name for name, _ in usable])
    files = np.unique(names, return_inverse=True)[1]
    varieties = np.array([name.replace("come_", "comet_").split("_")[0] for name in names])
    for task, labels, groups in (
        ("which file, other cycles of it in training", names, np.arange(len(names))),
        ("which variety, the whole file left out", varieties, files),
    ):
        features, baseline = (
            cross_validate(Rows(table, labels, np.full(len(labels), np.nan)), groups, fit_defaults)
            for table in (
                np.array([DEFAULT.extract(e) for _, e in usable]),
                np.array([e.baseline for _, e in usable]),
            )
        )
        print(
            f"  {task}: {features.accuracy:.1%}; baseline alone {baseline.accuracy:.1%}; "
            f"commonest of {len(set(labels))} {features.chance:.1%}"
        )


def synthetic(marked: bool, count: int = 600) -> None:
    array, random = SyntheticArray(), np.random.default_rng(0)
    model = fit_defaults(array.rows(120))
    segmenter, early, final = Segmenter(array.channels, array.rate_hz), 0, 0
    for number in range(count):
        gas = str(random.choice(array.gases))
        values, phase = array.signal(gas, random.uniform(*PPM_RANGE))
        time = (number * len(values) + np.arange(len(values))) / array.rate_hz
        for event in segmenter.feed(values, time, phase if marked else None):
            if isinstance(event, Rise):
                early += early_guess(model, event, TRANSIENTS) == gas
            elif isinstance(event, Exposure):
                final += model.classify(event.transients.ravel()).best_guess == gas
    marks = "with" if marked else "no"
    print(f"synthetic, {marks} valve marks: early {early / count:.1%}, final {final / count:.1%}")


if __name__ == "__main__":
    solvents(DATA / "mq-solvents")
    hops(DATA / "tgs-hops")
    synthetic(marked=True)
    synthetic(marked=False)
