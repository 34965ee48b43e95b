"""State written by a released version opens, whole, in this one.

Each archive in tests/fixtures is a state folder of a synthetic array, with a snapshot, a journal,
open requests, a checkpoint and unsent results, beside what its own version said of it. Add one for
each new format, and never write an old one again.
"""

import json
import tarfile
from pathlib import Path

import pytest

from calibration.learning.options import Options
from calibration.sources.synthetic import SyntheticArray
from edge.store.records import FORMAT
from tests.device import open_desk

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_it_opens_with_the_same_predictions(version, tmp_path):
    with tarfile.open(FIXTURES / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())
    with open_desk(tmp_path / "state", SyntheticArray(4), Options()) as desk:
        store, recognizer = desk.store, desk.model.recognizer
        assert store.recovery is None
        assert store.ledger.labels == len(list(store.labels.after())) == expected["labels"]
        assert len(list(store.history.after())) == expected["exposures"]
        assert len(list(store.outbox.table.after())) == expected["outbox"]
        assert list(recognizer.open_requests) == expected["open_requests"]
        assert recognizer.budget == pytest.approx(expected["budget"])
        for probe in expected["probes"]:
            result = recognizer.classify(probe["features"])
            assert (result.gas, result.ppm) == (probe["gas"], pytest.approx(probe["ppm"]))
            assert result.scores == pytest.approx(probe["scores"], abs=1e-6)
        desk.ok("label", exposure_id=expected["open_requests"][0], gas="ethanol")
        desk.ok("rollback", name="new")
        assert desk.sniff("methane").best_guess == "methane"
