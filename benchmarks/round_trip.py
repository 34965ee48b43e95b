"""How well UCI rows survive being played as signals: python -m benchmarks.round_trip [STRIDE]

Each row becomes a signal, is rounded to the wire's float32, and goes through one segmenter.
"""

import sys
from collections import Counter

import numpy as np

from benchmarks.data import DATA
from calibration.signals.exposure import REFERENCE_HZ, Exposure
from calibration.signals.segmenter import Segmenter
from calibration.sources.uci import read_uci
from calibration.sources.waveform import signal_for


def round_trip(rows: np.ndarray) -> tuple[list[Exposure], int]:
    """The exposures that (n, 8 * channels) rows come back as, and the samples that took."""
    segmenter = Segmenter(rows.shape[1] // 8, REFERENCE_HZ)
    exposures, count = [], 0
    for row in rows:
        values, phase = signal_for(row)
        time = (count + np.arange(len(phase))) / REFERENCE_HZ
        events = segmenter.feed(values.astype(np.float32), time, phase)
        exposures += [event for event in events if isinstance(event, Exposure)]
        count += len(phase)
    return exposures, count


def faithful(rows: np.ndarray, exposures: list[Exposure]) -> np.ndarray:
    """(n * channels, 8) bool: whether each feature came back within 1%."""
    found = np.array([exposure.transients.ravel() for exposure in exposures])
    return (np.abs(found - rows) <= 0.01 * np.abs(rows)).reshape(-1, 8)


def main(stride: int = 1) -> None:
    files = [DATA / "uci-drift" / f"batch{number}.dat" for number in range(1, 11)]
    rows = np.concatenate([read_uci(path).features for path in files])[::stride]
    exposures, samples = round_trip(rows)
    close = faithful(rows, exposures)
    good = close.all(axis=1)
    print(f"{len(rows)} rows, {len(exposures)} exposures, {samples / len(rows):.0f} samples each")
    print(f"{good.mean():.3%} of {len(good)} responses within 1%; {(~good).sum()} are not")
    print("misses by feature:", (~close).sum(axis=0).tolist())
    print("negative responses within 1%:", Counter(good[rows[:, ::8].ravel() < 0].tolist()))
    print("blanks:", sum(not exposure.responded for exposure in exposures))
    print("faults:", Counter(fault for exposure in exposures for fault in exposure.faults.items()))
    print("flags:", Counter(flag for exposure in exposures for flag in exposure.flags))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
