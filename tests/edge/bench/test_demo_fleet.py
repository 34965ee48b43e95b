"""`enose demo`, and the simulated fleet of `enose demo --dashboard`."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from tests.support import enose, wait_for


def test_the_demo_shows_a_frozen_model_ruined_and_its_hint_opens_a_fleet_a_year_old(spawn):
    off_the_path = os.environ | {"PATH": os.defpath}  # as under `make demo`
    command = [Path(sys.executable).with_name("enose"), "demo"]
    first = subprocess.run(command, capture_output=True, text=True, timeout=240, env=off_the_path)
    assert (first.returncode, first.stderr) == (0, "")
    printed = first.stdout
    frozen, learning = map(float, re.findall(r"(\d+\.\d)%", printed))
    assert frozen < 75 < 95 < learning

    program, *args = shlex.split(printed.partition("To answer the requests yourself:")[2])
    # A test run in the background of a shell would pass on an ignored SIGINT.
    demo = spawn(
        *args,
        program=[program],
        env=off_the_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    hint = wait_for(lambda: re.search(r"Try also: (.* (mqtt:\S+))\n", demo.output), timeout=240)
    with urlopen(re.search(r"Open (http://127\S+)", demo.output)[1], timeout=30) as page:
        assert b"<title>enose" in page.read()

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
