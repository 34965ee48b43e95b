import json

import msgspec
import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from edge.protocol.commands import Label
from edge.protocol.home_assistant import discovery
from edge.protocol.messages import Air
from tests import fleet

TEMPLATE = "{{ states('lock.door') }}: #1"


def components(**changes):
    return json.loads(discovery("lab", fleet.status(**changes))[1])["components"]


def test_one_message_describes_the_device():
    topic, payload = discovery("lab", fleet.status())
    config = json.loads(payload)
    assert topic == "homeassistant/device/lab/config"
    assert config["availability_topic"] == "enose/lab/availability"
    entities = config["components"]
    assert {"gas", "confidence", "ppm", "drift", "sensor_problem", "open_requests"} < set(entities)
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)


def test_it_does_not_change_with_each_result():
    assert components() == components(exposures=101, drift=2.0, latest=None, state="purge")


def test_an_enum_always_has_options():
    assert components()["gas"]["options"] == fleet.GASES
    assert not {"options", "device_class"} & components(gases=[])["gas"].keys()


def test_no_option_of_the_select_outlives_its_request():
    def options(*open_requests):
        return components(gases=["a", "b"], open_requests=list(open_requests))["answer"]["options"]

    assert options() == []
    assert options(7) == ["#7: a", "#7: b"]
    assert options(7, 12) == ["#12: a", "#12: b"]


def test_gas_names_are_only_ever_options():
    for entity in components(gases=[TEMPLATE], open_requests=[3]).values():
        entity.pop("options", None)
        assert "lock.door" not in json.dumps(entity)


def render(template, **variables):
    """As Home Assistant does: in Jinja's sandbox, with its `to_json` filter."""
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    environment.filters["to_json"] = json.dumps
    return environment.from_string(template).render(variables)


def states(**changes):
    value_json = json.loads(msgspec.json.encode(fleet.status(**changes)))
    found = {}
    for name, entity in components(**changes).items():
        if "value_template" in entity:
            found[name] = render(entity["value_template"], value_json=value_json)
            assert found[name] in [*entity.get("options", [found[name]]), "None"]
    return found


def test_the_templates_show_the_latest_result():
    air = Air(state="gas", exposure_id=8, gas="smoke", confidence=0.9, intensity=0.42)
    assert states(latest=fleet.result(7, ppm=120.0), open_requests=[3, 7], air=air) == {
        "gas_present": "ON",
        "air": "smoke",
        "intensity": "42.0",
        "gas": "ethanol",
        "outcome": "identified",
        "exposure": "7",
        "confidence": "97.0",
        "ppm": "120.0",
        "drift": "0.4",
        "open_requests": "2",
        "sensor_problem": "OFF",
    }


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"latest": None, "gases": []}, {"gas": "None", "outcome": "None", "exposure": "None"}),
        (
            {"latest": fleet.result(outcome="unknown", gas=None)},
            {"gas": "None", "outcome": "unknown_gas", "confidence": "None"},
        ),
        ({"air": Air(state="clean")}, {"gas_present": "OFF", "air": "clean", "intensity": "0"}),
        ({"air": Air(state="gas", intensity=0.1)}, {"gas_present": "ON", "air": "unnamed"}),
        ({"gases": ["renamed"]}, {"gas": "None"}),
        ({"sensor_health": {"s1": "ok", "s2": "dead"}}, {"sensor_problem": "ON"}),
        ({"link": "silent"}, {"sensor_problem": "ON"}),
    ],
)
def test_the_templates_show_what_is_missing_or_wrong(changes, expected):
    assert expected.items() <= states(**changes).items()


@pytest.mark.parametrize("gas", ["ethanol", TEMPLATE, 'a "b": c\\', "bière"])
def test_each_option_of_the_select_makes_its_label(gas):
    answer = components(gases=[gas], open_requests=[12])["answer"]
    payload = render(answer["command_template"], value=answer["options"][0])
    label = msgspec.json.decode(payload, type=Label)
    assert (label.exposure_id, label.gas) == (12, gas)
