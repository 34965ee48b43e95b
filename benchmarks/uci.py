"""The ten UCI drift batches (Vergara et al., 2012), for the scripts that measure accuracy."""

from benchmarks.data import DATA
from calibration.sources.uci import read_uci


def uci_batches():
    return [read_uci(DATA / "uci-drift" / f"batch{number}.dat") for number in range(1, 11)]
