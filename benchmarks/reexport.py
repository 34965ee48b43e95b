"""A model that has learned in the field, beside one calibrated from its exported examples.

python -m benchmarks.reexport
"""

import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.data import DATA
from calibration.evaluation import lifetime
from calibration.signals.exposure import Exposure
from calibration.sources.uci import read_uci
from edge.device.durable_model import DurableModel
from edge.device.pipeline import Pipeline
from edge.protocol.commands import Label
from edge.store.folder import owning
from tests.support import ENOSE

SHUFFLES = 5


def enose(*args):
    return subprocess.check_output([*ENOSE, *map(str, args)], text=True)


def live_through(state, batches):
    """Stream the batches through the folder's model, and answer every request."""
    rows = lifetime.stream(list(map(read_uci, batches)), lifetime.Conditions(shuffle=0)).rows
    with owning(state) as store:
        pipeline = Pipeline(model := DurableModel(store))
        for features, gas in zip(rows.features, rows.gases.tolist(), strict=True):
            result = pipeline.process(Exposure.from_features(features))
            if result.label_requested:
                model.label(Label(exposure_id=result.exposure_id, gas=gas))
                model.commit()


def scores(folder, last):
    """Each model's result on the batch after `last`, the last one that the original saw."""
    batch = {n: DATA / "uci-drift" / f"batch{n}.dat" for n in range(1, 11)}
    original, again, table = folder / "original", folder / "again", folder / "examples.csv"
    enose("calibrate", batch[1], "--state-dir", original)
    live_through(original, [batch[n] for n in range(2, last + 1)])
    enose("export", table, "--examples", "--state-dir", original)
    enose("calibrate", table, "--state-dir", again)
    options = batch[last + 1], "--shuffles", SHUFFLES, "--json"
    return [json.loads(enose("replay", "--model", state, *options)) for state in (original, again)]


def main():
    print("| exported after | model | next batch, learning off | learning on | labels |")
    print("|---|---|---|---|---|")
    for last in (2, 5):
        with tempfile.TemporaryDirectory() as folder:
            results = scores(Path(folder), last)
        for name, each in zip(("original", "from the export"), results, strict=True):
            cells = f"{each['frozen_accuracy']:.1%} | {each['accuracy']:.1%} | {each['labels']:.0f}"
            print(f"| batch {last} | {name} | {cells} |")


if __name__ == "__main__":
    main()
