"""Small recordings of a four-sensor array, and the command line to read them with."""

import json
import zlib

import numpy as np
from click.testing import CliRunner

from edge.cli import main

GAINS = {"acetone": [0.8, 0.3, 0.2, 0.6], "ethanol": [0.2, 0.9, 0.6, 0.3]}
GASES = tuple(GAINS)


def enose(*args, status=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def report_of(*args):
    return json.loads(enose("calibrate", *args, "--json").stdout)


def sniff(gas, lead=20, sample=60, purge=60, strength=1.0, seed=""):
    """(n, 4) readings, of which the first `lead` are clean air."""
    rng = np.random.default_rng(zlib.crc32(f"{gas}{seed}".encode()))
    rise = 1 - np.exp(-np.arange(1, sample + 1) / 6)
    response = np.concatenate([np.zeros(lead), rise, rise[-1] * np.exp(-np.arange(purge) / 8)])
    gains = strength * np.array(GAINS[gas]) * rng.normal(1, 0.02, 4)
    return 1 + response[:, None] * gains + rng.normal(0, 1e-3, (len(response), 4))


def write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = ",".join(f"MQ{channel}" for channel in range(values.shape[1]))
    np.savetxt(path, values, "%.5f", ",", header=header, comments="")
    return path


def fill(root, pattern="{gas}/{n}.csv", count=3, **shape):
    """Write `count` recordings of each gas."""
    for gas in GASES:
        for n in range(count):
            values = sniff(gas, seed=f"{root.name}{pattern}{n}", **shape)
            write(root / pattern.format(gas=gas, n=n), values)
    return root
