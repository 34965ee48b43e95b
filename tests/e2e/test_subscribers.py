"""What is promised to other programs: the schemas, the reference and the example."""

import json
import re
import sys
from pathlib import Path

import jsonschema
import msgspec
import pytest

from edge.mqtt.fleet import MESSAGES, PRESENCE
from edge.protocol.commands import COMMANDS
from edge.protocol.messages import HistoryResponse, Trace
from edge.schemas import schemas
from tests import fleet
from tests.support import wait_for

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "docs" / "schemas"


def test_the_committed_schemas_are_current():
    committed = {str(p.relative_to(FOLDER)): p.read_text() for p in FOLDER.rglob("*.json")}
    assert {name: json.loads(text) for name, text in committed.items()} == {
        name: json.loads(text) for name, text in schemas().items()
    }, "run: python -m edge.schemas docs/schemas"


def test_the_reference_names_every_field_and_request():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "mqtt.md").read_text()))
    kinds = [*MESSAGES.values(), *PRESENCE.values(), *COMMANDS.values(), Trace, HistoryResponse]
    fields = {field.name for kind in kinds for field in msgspec.structs.fields(kind)}
    assert (fields | COMMANDS.keys()) - named == set()


def test_real_traffic_fits_the_schemas(make_nose, broker):
    nose = make_nose(broker)
    nose.start()
    nose.ask("announce", sample_id="jar 1", gas="ethanol", ppm=100)
    nose.sniff()
    wait_for(lambda: nose.heard("live"))
    nose.ask("history", limit=5)
    assert nose.ask("withdraw", exposure_id=999)["status"] == "error"
    nose.ask("reset")
    nose.sniff()  # with no model it is sure to ask
    wait_for(lambda: nose.heard("label_request/2"))
    checked = set()
    for message in list(nose.messages):
        leaf = message.topic.removeprefix(nose.prefix)
        if message.payload and leaf not in ("availability", message.topic):
            name = leaf if (FOLDER / f"{leaf}.json").exists() else leaf.partition("/")[0]
            schema = json.loads((FOLDER / f"{name}.json").read_text())
            jsonschema.Draft202012Validator(schema).validate(json.loads(message.payload))
            checked.add(name)
    assert checked >= {*MESSAGES, "response", "response/history", "request/announce"}


@pytest.fixture
def start(mosquitto, spawn):
    """Starts the example subscriber."""

    def start():
        program = [sys.executable, ROOT / "examples" / "subscriber.py"]
        example = spawn("127.0.0.1", mosquitto.port, program=program)
        wait_for(lambda: "listening" in example.output)
        return example

    return start


@pytest.mark.parametrize("newer", [0, 1], ids=["at the end", "before a newer result"])
def test_the_example_fills_a_gap_from_history(mosquitto, make_nose, start, newer):
    def printed(example):
        return [int(number) for number in re.findall(r"(?m)^nose (\d+) ", example.output)]

    mosquitto.restart("allow_anonymous true\nmax_queued_messages 5")
    nose, first = make_nose(mosquitto.url), start()
    nose.start()
    results = [nose.sniff()]
    wait_for(lambda: printed(first))
    nose.ask("history")  # by now it has noted how far it has got
    first.terminate()
    first.wait()
    results += [nose.sniff() for _ in range(60)]
    if not newer:  # which sends a heartbeat at once
        nose.stop()
        nose.start()
    second = start()
    results += [nose.sniff() for _ in range(newer)]
    expected = [result["exposure_id"] for result in results if result["gas"]]
    assert len(expected) > 55
    wait_for(lambda: len(printed(first) + printed(second)) >= len(expected))
    assert sorted(printed(first) + printed(second)) == expected


def test_the_example_prints_each_gas_once_and_misses_none(mosquitto, start):
    first = start()
    first.kill()
    first.wait()
    with fleet.Devices(mosquitto.url) as devices:
        blank = fleet.result(2, outcome="no_response", gas=None)
        one, three, four = fleet.result(1), fleet.result(3, gas="acetone"), fleet.result(4)
        for result in (one, one, blank, four, four, three):
            devices.say("lab", "classification", result, retain=False)
    example = start()
    wait_for(lambda: "acetone" in example.output)
    printed = [line for line in example.output.splitlines() if line.startswith("lab")]
    assert printed == ["lab 1 'ethanol' 0.97", "lab 4 'ethanol' 0.97", "lab 3 'acetone' 0.97"]
