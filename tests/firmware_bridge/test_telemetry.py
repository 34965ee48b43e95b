"""Tasmota's and ESPHome's messages, through the decoder that a port has."""

import json
import random

import numpy as np
import pytest

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.samples import Hello, join
from firmware_bridge.telemetry import Rounds, line_of


def decode(lines, **wire):
    decoder = Decoder(WireFormat(**wire))
    events = [event for n, line in enumerate(lines) for event in decoder.feed(line, n / 10)]
    hellos = [event for event in events if isinstance(event, Hello)]
    return hellos, [event for event in events if not isinstance(event, Hello)]


def noisy(level, n):
    return round(level + random.Random(n + level).uniform(-1, 1), 2)


def test_tasmota_gives_its_gas_sensors_the_climate_in_celsius_and_its_own_clock():
    messages = [
        {
            "Time": f"2026-05-01T10:{n // 6:02}:{n % 6}0",
            "Switch1": "OFF",
            "ESP32": {"Temperature": 127.9},
            "ADS1115-48": {"A0": noisy(3240, n), "A1": noisy(900, n)},
            "BME680": {
                "Temperature": 77.0,
                "Humidity": 50.4,
                "DewPoint": 57.2,
                "Pressure": 1009.6,
                "Gas": noisy(125, n),
            },
            "PressureUnit": "hPa",
            "TempUnit": "F",
        }
        for n in [*range(20), *range(25, 30)]
    ]
    (hello,), blocks = decode(line_of(json.dumps(m).encode(), 0.0) for m in messages)
    block = join(blocks)
    assert hello == Hello(("ADS1115-48.A0", "ADS1115-48.A1", "BME680.Gas"), 0.1)
    assert (set(block.temperature), set(block.humidity)) == ({25}, {50.4})
    assert np.diff(block.time).tolist() == [10] * 19 + [60] + [10] * 4


def test_json_with_no_clock_is_timed_as_it_arrives_and_other_text_is_a_line():
    payloads = (json.dumps({"mq": [noisy(10, n), noisy(20, n)]}).encode() for n in range(20))
    (hello,), _ = decode(line_of(payload, 5.0 * n) for n, payload in enumerate(payloads))
    assert hello == Hello(("mq.1", "mq.2"), 0.2)
    assert line_of(b"1,2,3", 0.0) == b"1,2,3\n"


def rounds(count, offsets=(0, 0.01, 0.02)):
    """Each round's readings share their hundreds. Listening begins in the middle of one."""
    return [
        (name, f"{noisy(100 * (n % 7) + 10 * k + 5, n)}".encode(), 2 * n + offset)
        for n in range(count)
        for k, (name, offset) in enumerate(zip(("mq7", "mq2", "mq3"), offsets, strict=True))
    ][2:]


def decode_rounds(messages, **wire):
    assembler = Rounds(wire.get("sensors", ()))
    return decode((assembler.add(*m) for m in sorted(messages, key=lambda m: m[2])), **wire)


@pytest.mark.parametrize("offsets", [(0, 0.01, 0.02), (0, 0.5, 1.1)])
def test_a_round_of_esphome_topics_is_one_sample(offsets):
    others = [("uptime", b"%d" % t, t + 0.2) for t in range(0, 60, 5)]
    others += [("wifi_signal", b"-61", 1.2), ("internal_temperature", b"53.3", 1.3)]
    others += [("temperature", b"21.5", 1.4), ("version", b"2025.6.0", 1.5)]
    (hello,), blocks = decode_rounds(rounds(30, offsets) + others)
    block = join(blocks)
    assert hello == Hello(("mq2", "mq3", "mq7"), 0.5)
    assert (len(block), set(block.temperature)) == (29, {21.5})
    assert (np.ptp(block.values // 100, axis=1) == 0).all()


def test_a_lost_reading_is_held_a_lost_round_is_a_gap_and_nan_is_no_reading():
    messages = [m for m in rounds(30) if m[2] != 40.01 and not 50 <= m[2] < 56]
    messages = [(n, b"nan" if t == 44.02 else v, t) for n, v, t in messages]
    (_,), blocks = decode_rounds(messages)
    block = join(blocks)
    at = block.time.tolist().index(40)
    assert block.values[at, 0] == block.values[at - 1, 0]
    assert np.isnan(block.values[at + 2]).tolist() == [False, True, False]
    assert sorted(set(np.diff(block.time))) == [2, 8]


def test_a_slow_climate_sensor_joins_late_and_loses_no_sample():
    hellos, blocks = decode_rounds([*rounds(60), ("humidity", b"40", 61.0)])
    assert {hello.channels for hello in hellos} == {("mq2", "mq3", "mq7")}
    assert (sum(map(len, blocks)), blocks[-1].humidity[-1]) == (59, 40)


def test_any_payload_is_survived():
    rng, assembler, decoder = random.Random(0), Rounds(), Decoder(WireFormat())
    pieces = [
        b"{",
        b"}",
        b'"a":',
        b'"Time":',
        b"[",
        b"]",
        b"1e999",
        b"9" * 400,
        b"1",
        b",",
        b"\xff",
    ]
    payloads = [b"".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(3000)]
    lines = [line_of(b'{"a":' * 5000, 0.0), line_of(b'{"a":' + b"9" * 400 + b"}", 0.0)]
    for now, payload in enumerate(payloads):
        lines += [line_of(payload, now), assembler.add(rng.choice("abc"), payload, now)]
    assert all(line.endswith(b"\n") for line in lines if line)
    decoder.feed(b"".join(lines), 0.0)
