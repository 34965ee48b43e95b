"""The simulated fleet of `enose demo --dashboard`."""

import json
import re
import shlex
import signal
import subprocess

from tests.support import enose, wait_for


def test_the_demo_fleet_has_a_year_behind_it_and_one_nose_of_each_kind(spawn):
    # A test run in the background of a shell would pass on an ignored SIGINT.
    demo = spawn(
        "demo", "--dashboard", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    hint = wait_for(lambda: re.search(r"Try also: (.* (mqtt:\S+))\n", demo.output), timeout=240)

    def fleet():
        listed = subprocess.run([*shlex.split(hint[1]), "--json"], capture_output=True, check=True)
        devices = json.loads(listed.stdout)
        return all(device["link"] == "connected" for device in devices) and devices

    devices = {device["id"]: device for device in wait_for(fleet)}
    assert {name: device["trust"]["verdict"] for name, device in devices.items()} == {
        "healthy": "good",
        "neglected": "needs answers",
        "failing-sensor": "needs service",
    }
    assert "s7" in devices["failing-sensor"]["trust"]["reason"]
    assert "toluene" not in devices["neglected"]["gases"]
    assert len(devices["neglected"]["open_requests"]) >= 5  # for the visitor to answer
    assert devices["healthy"]["recent"]["unknowns"] <= 2
    year = enose("control", "trends", "--days", 365, "--id", "healthy", "--json", "--mqtt", hint[2])
    periods = json.loads(year.stdout)["periods"]
    assert len(periods) == 92
    assert sum(period["services"] for period in periods) == 1
    demo.send_signal(signal.SIGINT)
    assert demo.wait(60) == 0
    assert "Traceback" not in demo.output
