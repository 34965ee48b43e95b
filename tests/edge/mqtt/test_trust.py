import pytest

from edge.mqtt.fleet import Device
from edge.mqtt.trust import trust_of
from edge.protocol.messages import Recent
from tests import fleet


@pytest.mark.parametrize(
    ("changes", "verdict", "words"),
    [
        ({}, "good", "no recent standard"),
        ({"recent": Recent(standards=5, standards_right=4)}, "good", "4 of 5"),
        ({"open_requests": [1], "sensor_health": {"s1": "saturated"}}, "good", "when you can"),
        ({"recent": Recent(exposures=4, unknowns=4)}, "good", ""),
        ({"link": "silent"}, "needs service", "board silent"),
        ({"sensor_health": {"s2": "stuck"}, "verified": False}, "needs service", "s2 is stuck"),
        ({"recent": Recent(weak_sensors={"s7": 0.1})}, "needs service", "s7 has 10%"),
        ({"recent": Recent(exposures=40, faults=20)}, "needs service", "50%"),
        ({"trained": False}, "needs answers", "two gases"),
        ({"open_requests": [1, 2, 3, 4, 5], "learning": False}, "needs answers", "Unfreeze"),
        ({"open_requests": [1], "recent": Recent(days_unchecked=20)}, "needs answers", "20 days"),
        ({"estimated_accuracy": 0.85, "open_requests": [1]}, "needs answers", "at 85%"),
        ({"estimated_accuracy": 0.7, "problems": ["low"]}, "needs standards", "at 70%"),
        ({"unanswered": 20, "problems": ["unanswered"]}, "needs standards", "last 20"),
        ({"problems": ["the disk cannot be written"]}, "needs service", "disk"),
        ({"verified": False}, "needs standards", "three standards"),
        ({"recent": Recent(standards=4, standards_right=2)}, "needs standards", "2 of 4"),
        ({"recent": Recent(exposures=40, unknowns=20)}, "needs standards", "unknown"),
        ({"recent": Recent(days_unchecked=91)}, "needs standards", "91 days"),
    ],
)
def test_the_verdict_has_its_reason(changes, verdict, words):
    trust = trust_of(Device("nose", online=True, status=fleet.status(**changes)))
    assert trust.verdict == verdict
    assert words in f"{trust.reason} {trust.advice}"


def test_a_device_that_says_nothing_is_never_good():
    assert trust_of(Device("nose", status=fleet.status())).verdict == "needs service"
    assert trust_of(Device("nose", online=True)).verdict == "needs service"
