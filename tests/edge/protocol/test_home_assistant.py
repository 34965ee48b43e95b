import json

from edge.protocol.home_assistant import discovery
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
