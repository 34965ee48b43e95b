"""The signs of a locked cluster."""

from types import SimpleNamespace

import numpy as np

from calibration.learning.suspicion import Suspicion


def exposure(gas, novelty=1.0, at=0.0):
    return SimpleNamespace(
        gas=gas, assessment=SimpleNamespace(gap=novelty), novelty=novelty, inputs=np.full(4, at)
    )


def test_a_run_of_novel_exposures_counts_for_its_own_gas_until_one_is_asked_about():
    suspicion = Suspicion(3)
    for _ in range(20):
        flagged = suspicion.follow(exposure(1, novelty=4))
        assert not suspicion.follow(exposure(2))
    assert flagged
    suspicion.asked(exposure(1))
    assert not suspicion.follow(exposure(1, novelty=4))


def test_one_wild_exposure_is_not_a_run():
    assert not Suspicion(2).follow(exposure(0, novelty=1e9))


def test_a_surprising_label_is_confirmed_once_by_an_exposure_near_it_also_after_a_restart():
    before = Suspicion(3)
    before.surprised(1, np.zeros(4))
    suspicion = Suspicion(3)
    suspicion.restore(before.state())
    assert not suspicion.would_confirm(exposure(2))
    assert not suspicion.would_confirm(exposure(1, at=2.0))
    assert suspicion.would_confirm(exposure(1, at=0.1))
    suspicion.asked(exposure(1, at=0.1))
    assert not suspicion.would_confirm(exposure(1, at=0.1))
