"""The public data sets, each laid out for its protocol. docs/accuracy.md credits them."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.data import DATA
from benchmarks.real_rigs import hops_config
from benchmarks.uci import uci_batches
from calibration.sources.rows import Rows
from edge.config import Config
from edge.setup.training import gather


def rows(features, gases):
    return Rows(np.array(features, float), np.array(gases), np.full(len(gases), np.nan))


def twin_boards():
    with (DATA / "twin-boards" / "features.csv").open() as file:
        _, *lines = csv.reader(file)
    table = rows([line[6:] for line in lines], [line[2] for line in lines])
    boards = np.array([line[1] for line in lines])
    return [table.take(boards == board) for board in np.unique(boards)]


def rooms():
    """A window's features are the means of its nine columns."""
    places = [
        sorted((DATA / "ai-nose-rooms" / place).glob("*.csv"))
        for place in ("office", "kitchen", "outdoors")
    ]
    return [
        rows(
            [np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:].mean(axis=0) for path in paths],
            [path.name.split(".")[0] for path in paths],
        )
        for paths in places
    ]


def bme688_scans():
    """Each smell's one sitting, cut into five by time."""
    fifths = {
        path.stem: np.array_split(np.loadtxt(path, delimiter=",", usecols=range(50)), 5)
        for path in sorted((DATA / "bme688-scans").glob("*.csv"))
    }
    return [
        Rows.join([rows(parts[n], [gas] * len(parts[n])) for gas, parts in fifths.items()])
        for n in range(5)
    ]


def as_calibrate_reads(folders, config):
    """The rows, and the groups that `enose calibrate` holds out together."""
    training = gather(folders, config)
    return training.rows, training.groups


def folder(*names):
    return lambda: as_calibrate_reads([DATA / name for name in names], Config())


def hops():
    """The variety, from a file that the model has not seen."""
    with tempfile.TemporaryDirectory() as root:
        for path in sorted((DATA / "tgs-hops").glob("*.csv")):
            variety = Path(root, path.stem.replace("come_", "comet_").split("_")[0])
            variety.mkdir(exist_ok=True)
            (variety / path.name).write_bytes(path.read_bytes())
        return as_calibrate_reads([Path(root)], hops_config())


# Calibrate on the first part, and stream the rest.
STREAMS = {
    "uci-drift": uci_batches,
    "twin-boards": twin_boards,
    "ai-nose-rooms": rooms,
    "bme688-scans": bme688_scans,
}
RECORDINGS = {
    "mq-solvents": folder("mq-solvents"),
    "smellnet": folder("smellnet/offline_training", "smellnet/offline_testing"),
    "coffee": folder("coffee"),
    "tgs-hops": hops,
}
ELSEWHERE = {
    "smellnet": "github.com/MIT-MI/SmellNet, data/",
    "coffee": "github.com/shekharsharma100001/Enose-coffee-plots, dataset/",
}


def present(loaders):
    """Load the sets that are there, and say which are not."""
    for name in loaders:
        if not (DATA / name).is_dir():
            source = ELSEWHERE.get(name, "see docs/accuracy.md")
            print(f"skipping {name}: there is no {DATA / name} ({source})")
    return {name: load() for name, load in loaders.items() if (DATA / name).is_dir()}
