"""The report of an episode: an exposure that is described by its steady pattern."""

from dataclasses import replace

import numpy as np

from calibration.signals.baseline import safe_ratio
from calibration.signals.exposure import EPISODE, SECOND_GAS, Exposure
from calibration.signals.finder import Gas
from calibration.signals.samples import Floats

_MAX_SHARE = 1000.0  # what a baseline of zero gives


def intensity(change: Floats, baseline: Floats) -> float:
    """The largest response, as a share of that sensor's baseline."""
    return float(np.abs(_shares(change, baseline)).max())


def report(measured: Exposure, gas: Gas, now: bool) -> Exposure:
    """`measured` has the trace and the faults. With `now`, the intensity is the present one."""
    change = gas.level - gas.baseline
    transients = measured.transients.copy()
    transients[:, 0], transients[:, 1] = change, 1 + _shares(change, gas.baseline)
    faults = dict.fromkeys(gas.failed, "stuck") | measured.faults
    interrupted = "gap" in measured.flags
    flags = {
        EPISODE: True,
        SECOND_GAS: gas.on_top,
        "never_ended": not (now or gas.gone),
        "interrupted": interrupted and gas.measured,
        "gap": interrupted and not gas.measured,
    }
    strongest = (gas.now if now else gas.peak) - gas.baseline
    strongest[gas.failed] = 0
    return replace(
        measured,
        transients=transients,
        baseline=gas.baseline,
        sample_seconds=gas.duration_seconds,
        purge_seconds=0.0,
        polarity=tuple(np.where(change < 0, -1, 1).tolist()),
        responded=True,
        found=True,
        flags=tuple(sorted(flag for flag, applies in flags.items() if applies)),
        faults=faults,
        age_seconds=gas.age_seconds,
        onset_time=gas.onset_time,
        intensity=intensity(strongest, gas.baseline),
    )


def _shares(change: Floats, baseline: Floats) -> Floats:
    return np.asarray(np.clip(safe_ratio(change, np.abs(baseline)), -_MAX_SHARE, _MAX_SHARE))
