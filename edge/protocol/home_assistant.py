"""Home Assistant's MQTT discovery: one message that makes a device's entities.

Every entity reads the retained status, so it has its value again when Home Assistant restarts.
The templates are constants: gas names appear only in lists of options, which are never evaluated.
"""

import msgspec

from edge.protocol.messages import Status
from edge.protocol.topics import topic

BIRTH_TOPIC = "homeassistant/status"

OUTCOMES = ["identified", "unknown_gas", "no_response", "fault", "untrained"]

# Each option holds its exposure's id, as in "#17: ethanol". So a choice made just as a newer
# request arrives still labels the exposure that the person saw.
ANSWER = (
    "{% set exposure, gas = value[1:].split(': ', 1) %}"
    "{{ {'exposure_id': exposure | int, 'gas': gas, 'expect': none, 'by': 'home-assistant'}"
    " | to_json }}"
)


def config_topic(device: str) -> str:
    return f"homeassistant/device/{device}/config"


def discovery(device: str, status: Status) -> tuple[str, bytes]:
    """The topic and payload to retain. It changes with the gases and the newest open request."""
    identifier, state = f"enose_{device}", topic(device, "status")
    components = {
        name: {"platform": "sensor", "state_topic": state, **entity}
        for name, entity in _sensors(status).items()
    }
    components["answer"] = {
        "platform": "select",
        "name": "Answer the latest request",
        "icon": "mdi:tag-edit",
        "command_topic": topic(device, "request/label"),
        "command_template": ANSWER,
        "options": [
            f"#{newest}: {gas}"
            for newest in sorted(status.open_requests)[-1:]
            for gas in status.gases
        ],
    }
    config = {
        "device": {
            "identifiers": [identifier],
            "name": device,
            "model": "Electronic nose",
            "sw_version": status.version,
        },
        "origin": {"name": "enose-edge", "sw_version": status.version},
        "availability_topic": topic(device, "availability"),
        "qos": 1,
        "components": {
            name: {"unique_id": f"{identifier}_{name}", **entity}
            for name, entity in components.items()
        },
    }
    return config_topic(device), msgspec.json.encode(config)


def _of_latest(expression: str, condition: str = "latest") -> str:
    """A template over the latest classification. Home Assistant shows `none` as unknown."""
    return f"{{% set latest = value_json.latest %}}{{{{ {expression} if {condition} else none }}}}"


def _of_air(expression: str) -> str:
    return f"{{% set air = value_json.air %}}{{{{ ({expression}) if air else none }}}}"


def _sensors(status: Status) -> dict[str, dict[str, object]]:
    return {
        "gas": {
            "name": "Gas",
            "icon": "mdi:scent",
            # The latest gas may have been renamed or forgotten since.
            "value_template": _of_latest("latest.gas", "latest and latest.gas in value_json.gases"),
            **({"device_class": "enum", "options": status.gases} if status.gases else {}),
        },
        "gas_present": {
            "platform": "binary_sensor",
            "name": "Gas present",
            "icon": "mdi:weather-windy",
            "value_template": _of_air("'ON' if air.state == 'gas' else 'OFF'"),
        },
        "air": {
            "name": "In the air now",
            "icon": "mdi:scent",
            "value_template": _of_air(
                "air.gas or ('clean' if air.state == 'clean' else 'unnamed')"
            ),
        },
        "intensity": {
            "name": "Intensity",
            "icon": "mdi:signal",
            "unit_of_measurement": "%",
            "state_class": "measurement",
            "value_template": _of_air("(100 * (air.intensity or 0)) | round(0)"),
        },
        "outcome": {
            "name": "Outcome",
            "device_class": "enum",
            "options": OUTCOMES,
            # Plain "unknown" is Home Assistant's own word for having no value.
            "value_template": _of_latest("latest.outcome | replace('unknown', 'unknown_gas')"),
        },
        "exposure": {
            "name": "Exposure",
            "icon": "mdi:counter",
            "value_template": _of_latest("latest.exposure_id"),
        },
        "confidence": {
            "name": "Confidence",
            "icon": "mdi:gauge",
            "unit_of_measurement": "%",
            "state_class": "measurement",
            "value_template": _of_latest(
                "(100 * latest.confidence) | round(0)", "latest and latest.gas"
            ),
        },
        "ppm": {
            "name": "Concentration",
            "icon": "mdi:molecule",
            "unit_of_measurement": "ppm",
            "state_class": "measurement",
            "suggested_display_precision": 1,
            "value_template": _of_latest("latest.ppm"),
        },
        "drift": {
            "name": "Drift",
            "icon": "mdi:chart-line",
            "entity_category": "diagnostic",
            "state_class": "measurement",
            "suggested_display_precision": 2,
            "value_template": "{{ value_json.drift }}",
        },
        "open_requests": {
            "name": "Open label requests",
            "icon": "mdi:tag-multiple",
            "state_class": "measurement",
            "value_template": "{{ value_json.open_requests | count }}",
        },
        "sensor_problem": {
            "platform": "binary_sensor",
            "name": "Sensor problem",
            "device_class": "problem",
            "value_template": (
                "{{ 'ON' if value_json.link != 'connected' or "
                "value_json.sensor_health.values() | reject('eq', 'ok') | list else 'OFF' }}"
            ),
        },
    }
