"""Each way that a board may print the same readings, read from a port and from a file."""

import json

import numpy as np
import pytest

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.errors import FormatError
from firmware_bridge.reader import open_recording
from firmware_bridge.samples import Block, Hello, join
from firmware_bridge.settings import Markers

RANDOM = np.random.default_rng(0)
VALUES = (np.array([210.0, 3300.0, 150.0, 820.0]) + RANDOM.normal(0, 1, (60, 4))).round(2)
NAMES = ("MQ2", "MQ3", "MQ7", "MQ135")
UNNAMED = ("s1", "s2", "s3", "s4")
SENSORS = tuple(f"sensor {n}" for n in range(4))
STEPS = tuple(f"step {n}" for n in range(4))
ESPHOME = "\x1b[0;36m[D][sensor:094]: '{}': Sending state {} with 1 decimals of accuracy\x1b[0m"


def clock(n):
    return f"10:15:{n // 2:02}.{n % 2 * 500:03}"


def nanos(n):
    return 1_800_000_000 * 10**9 + n * 500_000_000


def each(form, cells, between="\n"):
    """`form` for each sensor, with its index `i`, its `name` and its value `v`."""
    parts = (form.format(i=i, name=NAMES[i], v=cell) for i, cell in enumerate(cells))
    return between.join(parts)


# name -> (header, a sample's text from its number and cells, channels, what else it must give)
SHAPES = {
    "tag": ("", lambda n, c: "NOSE:" + ",".join(c), UNNAMED, ""),
    "tag and space": ("", lambda n, c: "Raw data: " + " ".join(c), UNNAMED, ""),
    "tag with equals": ("", lambda n, c: "v=" + ";".join(c), UNNAMED, ""),
    "tagged header": ("NOSE:" + ",".join(NAMES), lambda n, c: "NOSE:" + ",".join(c), NAMES, ""),
    "tag with no sign": ("", lambda n, c: "DATA " + ",".join(c), UNNAMED, ""),
    "tagged list": ("", lambda n, c: f"values: [{', '.join(c)}]", UNNAMED, ""),
    "printed bytes": ("", lambda n, c: repr(f"{','.join(c)}\r\n".encode()), UNNAMED, ""),
    "sentences": ("", lambda n, c: each("{name} level is {v} ppm", c), None, ""),
    "values in brackets": ("", lambda n, c: each("{name}[{v}]", c, " "), NAMES, ""),
    "python logging": (
        "",
        lambda n, c: (
            f"2027-01-02 {clock(n).replace('.', ',')} - INFO - " + each("{name}={v}", c, ", ")
        ),
        NAMES,
        "time",
    ),
    "influxdb": (
        "",
        lambda n, c: (
            f"nose,host=pi,room=2 temp=21.5,rh=40i,ok=true,{each('{name}={v}', c, ',')} {nanos(n)}"
        ),
        NAMES,
        "time climate",
    ),
    "influxdb, a series for each sensor": (
        "",
        lambda n, c: each(f"gas,chip={{name}} raw={{v}} {nanos(n)}", c),
        tuple(f"gas {name} raw" for name in NAMES),
        "time",
    ),
    "influxdb with no time": ("", lambda n, c: "nose,n=2 " + each("{name}={v}", c, ","), NAMES, ""),
    "query string": ("", lambda n, c: each("{name}={v}", c, "&"), NAMES, ""),
    "esp-idf": (
        "I (29) boot: ESP-IDF v5.1 2nd stage bootloader",
        lambda n, c: f"\x1b[0;32mI ({500 * n + 312}) nose: {each('{name}={v}', c, ' ')}\x1b[0m",
        NAMES,
        "time",
    ),
    "zephyr": ("", lambda n, c: f"[{clock(n)},000] <inf> app: {', '.join(c)}", UNNAMED, "time"),
    "syslog": ("", lambda n, c: f"Jan  2 {clock(n)} pi nose[812]: {','.join(c)}", UNNAMED, "time"),
    "journalctl": (
        "",
        lambda n, c: f"2027-01-02T{clock(n)}+0100 pi nose[812]: " + each("{name}={v}", c, " "),
        NAMES,
        "time",
    ),
    "local date and a space": (
        "",
        lambda n, c: f"02/01/2027 {clock(n)} {','.join(c)}",
        UNNAMED,
        "time",
    ),
    "zone after a space": (
        "",
        lambda n, c: f"2027-01-02 {clock(n)} +0100,{','.join(c)}",
        UNNAMED,
        "time",
    ),
    "twelve-hour stamp": ("", lambda n, c: f"{clock(n)} PM {','.join(c)}", UNNAMED, "time"),
    "ctime": ("", lambda n, c: f"Sat Jan  2 {clock(n)} 2027: {','.join(c)}", UNNAMED, "time"),
    "ctime between spaces": (
        "",
        lambda n, c: f"Sat Jan  2 {clock(n)} 2027 {' '.join(c)}",
        UNNAMED,
        "time",
    ),
    "unix time and a space": ("", lambda n, c: f"{18e8 + n / 2} {','.join(c)}", UNNAMED, "time"),
    "count and a colon": ("", lambda n, c: f"{n}: {','.join(c)}", UNNAMED, ""),
    "topic": ("", lambda n, c: f"lab/nose/1 {','.join(c)}", UNNAMED, ""),
    "topic and json": (
        "",
        lambda n, c: "tele/nose/SENSOR " + json.dumps(dict(zip(NAMES, c, strict=True))),
        NAMES,
        "",
    ),
    "remark after the row": ("", lambda n, c: f"{','.join(c)} (rssi -{60 + n % 9})", UNNAMED, ""),
    "teleplot": ("", lambda n, c: each(f">{{name}}:{500 * n}:{{v}}", c), NAMES, "time"),
    "k for thousands": (
        ",".join(NAMES),
        lambda n, c: ",".join(f"{float(v) / 1e3:.5f}k" if n % 9 else v for v in c),
        NAMES,
        "",
    ),
    "kelvin, after the processor's temperature": (
        f"{','.join(NAMES)},cpu_temp,Temp (K),RH",
        lambda n, c: f"{','.join(c)},55,294.65,40",
        NAMES,
        "climate",
    ),
    "logger's name": ("", lambda n, c: "INFO:root:" + ",".join(c), UNNAMED, ""),
    "changing tag": ("", lambda n, c: f"(core {n % 7}) [{500 * n}] {','.join(c)}", UNNAMED, ""),
    "pandas saved twice": (
        ",Unnamed: 0," + ",".join(NAMES),
        lambda n, c: f"{n},{n + 40},{','.join(c)}",
        NAMES,
        "",
    ),
    "header with spaces in its names": (
        f"Time (ms)   {'   '.join(NAMES)}   Air temp (C)   Humidity (%)",
        lambda n, c: f"{500 * n}   {'   '.join(c)}   21.5   40",
        NAMES,
        "time climate",
    ),
    "header with another separator": (
        f"millis, {', '.join(NAMES)}, temp, rh",
        lambda n, c: "\t".join([f"{500 * n}", *c, "21.5", "40"]),
        NAMES,
        "time climate",
    ),
    **{
        f"names such as {names.split(',')[2]}": (
            f"{names},{','.join(NAMES)}",
            lambda n, c: f"{n / 2},21.5,40,1002,81.2,{','.join(c)}",
            NAMES,
            "time climate",
        )
        for names in (
            "Zeit,Temperatur,Luftfeuchte,Luftdruck,Höhe",
            "Tiempo,Temperatura,Humedad,Presión,Altitud",
            "Waktu,Suhu,Kelembaban,Tekanan,Ketinggian",
            "Время,Температура,Влажность,Давление,Высота",
            "时间,温度,湿度,气压,海拔",
            "time,DHT22_T,DHT22_H,bmp280_p,sats",
        )
    },
    "nitric oxide": ("NO,NO2,CO,O3", lambda n, c: ",".join(c), ("NO", "NO2", "CO", "O3"), ""),
    "a counter named NO": ("NO," + ",".join(NAMES), lambda n, c: f"{n},{','.join(c)}", NAMES, ""),
    "countdown first": (
        "\n".join(f"Heating sensors: {n}" for n in range(90, 0, -1)),
        lambda n, c: ",".join(c),
        UNNAMED,
        "",
    ),
    "letter glued on": ("", lambda n, c: "D" + ",".join(c), UNNAMED, ""),
    "counted tag": ("", lambda n, c: f"Sample {n}: " + ",".join(c), UNNAMED, ""),
    "angle brackets": ("", lambda n, c: f"<{','.join(c)}>", UNNAMED, ""),
    "tuple": ("", lambda n, c: f"({', '.join(c)})", UNNAMED, ""),
    "nmea": ("", lambda n, c: f"$NOSE,{','.join(c)}*5A", UNNAMED, ""),
    "closing semicolon": ("", lambda n, c: ",".join(c) + ";", UNNAMED, ""),
    "plx-daq": (
        f"CLEARDATA\nLABEL,Date,Time,Timer,{','.join(NAMES)}\nRESETTIMER",
        lambda n, c: f"DATA,DATE,TIME,TIMER,{','.join(c)},AUTOSCROLL_20",
        NAMES,
        "",
    ),
    "names by turns": ("", lambda n, c: each("{name} {v}", c, " "), NAMES, ""),
    "names by turns, with commas": ("", lambda n, c: each("{name},{v}", c, ","), NAMES, ""),
    "pairs with decimal commas": (
        "",
        lambda n, c: each("{name}:{v}", c, " ").replace(".", ","),
        NAMES,
        "",
    ),
    "pairs after a clock": (
        "",
        lambda n, c: f"{500 * n}," + each("{name}={v}", c, ","),
        NAMES,
        "time",
    ),
    "pairs after a counted tag": (
        "",
        lambda n, c: f"[{500 * n}] " + each("{name}: {v}", c, "  "),
        NAMES,
        "",
    ),
    "pairs with units and long names": (
        "",
        lambda n, c: (
            "Air temp: 21.5 C  Rel. humidity: 40 %  " + each("{name} raw: {v} mV", c, "  ")
        ),
        tuple(f"{name} raw" for name in NAMES),
        "climate",
    ),
    "a list among pairs": (
        "",
        lambda n, c: f"T:21.5C H:40 mq:{','.join(c)}",
        ("mq1", "mq2", "mq3", "mq4"),
        "climate",
    ),
    "python dict": ("", lambda n, c: "{" + each("'{name}': {v}", c, ", ") + "}", NAMES, ""),
    "units for names": (
        "",
        lambda n, c: "70.7 °F, 100.2 kPa, 40 %, 12.5 m, " + each("{v} kOhm", c, ", "),
        UNNAMED,
        "climate",
    ),
    "units between spaces": (
        "",
        lambda n, c: "21.5 C 1002.1 hPa 40 %RH " + each("{v} Ohms", c, " "),
        UNNAMED,
        "climate",
    ),
    "unnamed climate": ("", lambda n, c: each("1{v}", c, ";") + ";21.5;40.0", None, "climate"),
    "not sensors": (
        f"No,Uptime,Temp,Hum,Press,Approx. Altitude,{','.join(NAMES)},AQI,eCO2,Dew point,ok,Trial",
        lambda n, c: f"{n},{500 * n},21.5,40,1002,81.2,{','.join(c)},25,400,9.5,1,3",
        NAMES,
        "time climate",
    ),
    "unnamed flag and wrapping counter": (
        "",
        lambda n, c: f"{n % 8},{','.join(c)},{n // 30}",
        UNNAMED,
        "",
    ),
    "numbered columns": (
        "col1,col2,col3,col4,col5",
        lambda n, c: f"{n},{','.join(c)}",
        ("col2", "col3", "col4", "col5"),
        "",
    ),
    "arduino monitor": ("", lambda n, c: f"{clock(n)} -> {','.join(c)}", UNNAMED, "time"),
    "platformio": ("", lambda n, c: f"{clock(n)} > " + each("{name}:{v}", c, " "), NAMES, "time"),
    "minicom": ("", lambda n, c: f"[2027-01-02 {clock(n)}] {' '.join(c)}", UNNAMED, "time"),
    "stamp and a space": ("", lambda n, c: f"{clock(n)} {','.join(c)}", UNNAMED, "time"),
    "date between spaces": (
        "",
        lambda n, c: f"2027-01-02 {clock(n)} {' '.join(c)}",
        UNNAMED,
        "time",
    ),
    "iso 8601": ("", lambda n, c: f"2027-01-02T{clock(n)}+01:00,{','.join(c)}", UNNAMED, "time"),
    "date and time apart": (
        f"Date;Time;{';'.join(NAMES)}",
        lambda n, c: f"02.01.2027;{clock(n)};{';'.join(c)}",
        NAMES,
        "time",
    ),
    "whole seconds": ("", lambda n, c: f"{1_800_000_000 + n // 2},{','.join(c)}", UNNAMED, "time"),
    "a line each": ("", lambda n, c: each("{name}: {v}", c), NAMES, ""),
    "a line each, with no sign": ("", lambda n, c: each("{name} {v}", c), NAMES, ""),
    "a line each, with a tab": ("", lambda n, c: each("{name}\t{v}", c), NAMES, ""),
    "a line each, with short names": (
        "",
        lambda n, c: "\n".join(f"{name}={cell}" for name, cell in zip("abcd", c, strict=True)),
        tuple("abcd"),
        "",
    ),
    "block": (
        "Version: 2\nInterval = 500",
        lambda n, c: (
            f"--- Reading {n} ---\nTime = {500 * n} ms\nTemperature = 21.5 *C\n"
            + "Humidity = 40 %\nApprox. Altitude = 81 m\n"
            + each("{name} = {v} KOhms", c)
            + "\n"
        ),
        NAMES,
        "time climate",
    ),
    "json over several lines": (
        "",
        lambda n, c: json.dumps(dict(zip(NAMES, map(float, c), strict=True)), indent=2),
        NAMES,
        "",
    ),
    "a line of climate": (
        "",
        lambda n, c: "Temp:21.5 Hum:40\n" + each("{name}:{v}", c, " "),
        NAMES,
        "climate",
    ),
    "banks with one set of names": (
        "",
        lambda n, c: f"Left: CO: {c[0]}, NO2: {c[1]}\nRight: CO: {c[2]}, NO2: {c[3]}",
        ("Left CO", "Left NO2", "Right CO", "Right NO2"),
        "",
    ),
    "banks in brackets": (
        "",
        lambda n, c: f"[A] CO={c[0]} NO2={c[1]}\n[B] CO={c[2]} NO2={c[3]}",
        ("A CO", "A NO2", "B CO", "B NO2"),
        "",
    ),
    "banks named before the first sensor": (
        "",
        lambda n, c: f"A CO:{c[0]} NO2:{c[1]}\nB CO:{c[2]} NO2:{c[3]}",
        None,
        "",
    ),
    "banks under titles": (
        "",
        lambda n, c: f"Bank A\nCO: {c[0]}\nNO2: {c[1]}\nBank B\nCO: {c[2]}\nNO2: {c[3]}",
        ("Bank A CO", "Bank A NO2", "Bank B CO", "Bank B NO2"),
        "",
    ),
    "chips under titles": (
        "",
        lambda n, c: each("Sensor {i}\nTemp: 21.5\nHumidity: 40\nGas: {v}", c),
        SENSORS,
        "climate",
    ),
    "tagged banks": (
        "",
        lambda n, c: f"A:{c[0]},{c[1]}\nB:{c[2]},{c[3]}",
        ("A[1]", "A[2]", "B[1]", "B[2]"),
        "",
    ),
    "banks in a first column": (
        "",
        lambda n, c: f"A,{c[0]},{c[1]}\nB,{c[2]},{c[3]}",
        ("A s1", "A s2", "B s1", "B s2"),
        "",
    ),
    "unlike banks in a first column": (
        "",
        lambda n, c: f"A,{c[0]}\nB,{c[1]},{c[2]},{c[3]}",
        None,
        "",
    ),
    "esphome": (
        "[I][app:100]: ESPHome version 2024.6.1 compiled on Jun 20 2024, 10:00:00",
        lambda n, c: "\n".join(
            f"[{clock(n)}]{line}"
            for line in [
                *([ESPHOME.format("Box Temperature", "21.5 °C")] if n % 5 == 0 else []),
                *([ESPHOME.format("Box Humidity", "40 %")] if n % 5 == 0 else []),
                *([ESPHOME.format("WiFi Signal", "-61 dBm")] if n % 7 == 0 else []),
                "[D][adc:087]: 'MQ2': Got voltage=1.23V",
                *each(ESPHOME.format("{name}", "{v} V"), c).split("\n"),
            ]
        ),
        NAMES,
        "time climate",
    ),
    "newer esphome": ("", lambda n, c: each("[S][sensor]: '{name}' >> {v} ppm", c), NAMES, ""),
    "row for each sensor": (
        "millis,sensor,temp,rh,resistance",
        lambda n, c: each(f"{500 * n},{{i}},21.5,40,{{v}}", c),
        SENSORS,
        "time climate",
    ),
    "row for each sensor, with no header": (
        "",
        lambda n, c: each(f"{500 * n + 1000},{{i}},{{v}}", c),
        SENSORS,
        "time",
    ),
    "row for each name": (
        "time,sensor,value",
        lambda n, c: (
            f"{n / 2},temperature,21.5\n{n / 2},humidity,40\n{n / 2},pressure,1002\n"
            + each(f"{n / 2},{{name}},{{v}}", c)
        ),
        NAMES,
        "time climate",
    ),
    "bare row for each name": ("", lambda n, c: each("{name},{v}", c), NAMES, ""),
    "json for each sensor": ("", lambda n, c: each('{{"id":{i},"gas":{v}}}', c), SENSORS, ""),
    "pairs for each sensor": ("", lambda n, c: each("Sensor: {i}, Gas: {v}", c), SENSORS, ""),
    "heater steps": (
        "ms,gas_resistance,heater_step",
        lambda n, c: each(f"{500 * n},{{v}},{{i}}", c),
        STEPS,
        "time",
    ),
    "heater steps that dwell": (
        "ms,gas_resistance,heater_step",
        lambda n, c: each(f"{500 * n},1,{{i}}\n{500 * n},2,{{i}}\n{500 * n},{{v}},{{i}}", c),
        STEPS,
        "time",
    ),
    "heater temperatures": (
        "ms,Heater temp,Gas",
        lambda n, c: each(f"{500 * n},2{{i}}0,{{v}}", c),
        ("step 200", "step 210", "step 220", "step 230"),
        "time",
    ),
    "heater temperatures that dwell": (
        "ms,heater_temp_c,Gas",
        lambda n, c: each(f"{500 * n},2{{i}}0,1\n{500 * n},2{{i}}0,2\n{500 * n},2{{i}}0,{{v}}", c),
        ("step 200", "step 210", "step 220", "step 230"),
        "time",
    ),
    "a block for each heater step": (
        "",
        lambda n, c: each("Outputs:\n\tGas resistance = {v}\n\tGas index = {i}.00", c),
        STEPS,
        "",
    ),
    "sensors and steps": (
        "Sensor Index,Gas Index,Gas Resistance",
        lambda n, c: f"0,0,{c[0]}\n1,0,{c[2]}\n0,1,{c[1]}\n1,1,{c[3]}",
        tuple(f"sensor {sensor} step {step}" for sensor in "01" for step in "01"),
        "",
    ),
}


def samples(shape):
    """The header, and then the text of each sample."""
    header, form, _, _ = SHAPES[shape]
    rows = (form(n, [f"{value:.2f}" for value in row]) for n, row in enumerate(VALUES))
    return [f"{text}\n".replace("\n", "\r\n").encode() for text in (header, *rows)]


def from_port(parts, decoder=None):
    decoder = decoder or Decoder(WireFormat())
    return [event for n, part in enumerate(parts) for event in decoder.feed(part, n / 2)]


def from_file(parts, folder):
    (folder / "board.txt").write_bytes(b"".join(parts))
    return list(open_recording(folder / "board.txt").events())


def joined(events):
    hello, *blocks = events
    assert all(isinstance(block, Block) for block in blocks)
    return hello, join(blocks)


@pytest.mark.parametrize("way", ["port", "file"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_samples(shape, way, tmp_path):
    _, _, channels, extras = SHAPES[shape]
    parts = samples(shape)
    hello, block = joined(from_port(parts) if way == "port" else from_file(parts, tmp_path))
    assert hello.channels == (channels or hello.channels)
    assert hello.rate_hz == (2 if way == "port" or "time" in extras else 1)
    expected = VALUES[:-1] if "dwell" in shape and way == "port" else VALUES  # it has yet to end
    if shape == "unnamed climate":
        expected = expected + np.array([1e3, 1e4, 1e3, 1e3])
    np.testing.assert_allclose(block.values, expected)
    np.testing.assert_allclose(np.diff(block.time), 1 / hello.rate_hz)
    if "climate" in extras:
        np.testing.assert_allclose(block.temperature, 21.5)
        np.testing.assert_allclose(block.humidity, 40)
    else:
        assert block.temperature is block.humidity is None


@pytest.mark.parametrize("shape", ["block", "banks under titles", "heater steps", "tagged banks"])
def test_a_lost_line_costs_its_sample_and_mixes_no_others(shape):
    parts = samples(shape)
    parts[31] = b"".join(
        line for line in parts[31].splitlines(True) if b"%.2f" % VALUES[30, 0] not in line
    )
    decoder = Decoder(WireFormat())
    _, block = joined(from_port(parts, decoder))
    np.testing.assert_allclose(block.values, np.delete(VALUES, 30, axis=0))
    assert decoder.lost_frames == 1


@pytest.mark.parametrize("shape", ["a line each", "row for each sensor"])
def test_a_sensor_that_falls_silent_does_not_stop_the_others(shape):
    parts = samples(shape)
    parts[31:] = [b"".join(part.splitlines(True)[:-1]) for part in parts[31:]]
    _, block = joined(from_port(parts))
    np.testing.assert_allclose(block.values[30:, :3], VALUES[32:-1, :3])
    assert np.isnan(block.values[30:, 3]).all()


@pytest.mark.parametrize(
    "shape",
    [
        "not sensors",
        "row for each name",
        "heater steps",
        "block",
        "a line each",
        "banks under titles",
    ],
)
def test_a_reader_that_joins_in_the_middle_of_a_sample_gets_the_same_channels(shape):
    parts, first = samples(shape), Decoder(WireFormat())
    hello, _ = joined(from_port(parts, first))
    late = [parts[9][len(parts[9]) // 2 :], *parts[10:]]
    again, block = joined(from_port(late, Decoder(WireFormat(), first.heading, hello.channels)))
    assert again == hello
    start = VALUES.tolist().index(block.values[0].tolist())
    np.testing.assert_allclose(block.values[:49], VALUES[start : start + 49])


@pytest.mark.parametrize("shape", SHAPES)
def test_the_config_that_doctor_suggests_reads_the_same(shape):
    parts, first = samples(shape), Decoder(WireFormat())
    hello, block = joined(from_port(parts, first))
    again, same = joined(from_port(parts, Decoder(first.pinned())))
    assert again == hello
    np.testing.assert_array_equal(same.values, block.values)


def test_a_stored_header_is_not_forced_on_other_firmware():
    first = Decoder(WireFormat())
    from_port(samples("heater steps"), first)
    rows = [b"%.2f,%.2f,%.2f\n" % tuple(row[:3]) for row in VALUES]
    assert from_port(rows, Decoder(WireFormat(), first.heading))[0].channels == UNNAMED[:3]


def test_a_models_channels_keep_their_order_even_if_one_is_now_left_out():
    rows = [b"MQ3,Altitude,MQ2\n", *[b"3,80,2\n"] * 20]
    hello, block = joined(from_port(rows, Decoder(WireFormat(), None, ("MQ-2", "mq3", "altitude"))))
    assert (hello.channels, block.values[0].tolist()) == (("MQ-2", "mq3", "altitude"), [2, 3, 80])


@pytest.mark.parametrize("shape", ["heater steps", "block", "arduino monitor", "whole seconds"])
def test_a_clock_that_starts_again_begins_a_new_run(shape, tmp_path):
    parts = samples(shape) * 2
    for events in (from_port(parts), from_file(parts, tmp_path)):
        second = [n for n, event in enumerate(events) if isinstance(event, Hello)][1]
        for run in (events[:second], events[second:]):
            np.testing.assert_allclose(joined(run)[1].values, VALUES)


def test_steps_that_begin_late_are_never_mixed_into_one_channel():
    rows = [b"Gas resistance,Gas index\n", *[b"900,0\n"] * 20, *[b"900,0\n40,1\n7,2\n"] * 30]
    for event in from_port(rows):
        if isinstance(event, Block):
            assert len(np.unique(event.values, axis=0)) == 1
    assert event.values[0].tolist() == [900, 40, 7]


def test_banks_that_nothing_tells_apart_are_refused_rather_than_mixed(tmp_path):
    parts = [b"%.2f,%.2f\n%.2f,%.2f\n" % tuple(row) for row in VALUES]
    decoder = Decoder(WireFormat())
    assert from_port(parts, decoder) == []
    assert "by turns from 2 banks" in decoder.problem
    with pytest.raises(FormatError, match="by turns from 2 banks"):
        from_file(parts, tmp_path)
    assert len(joined(from_port(parts, Decoder(WireFormat(sensors=(1, 2)))))[1]) == 120


def test_lines_that_cannot_be_joined_to_the_rows_are_reported(tmp_path):
    parts = [b"21,40\n%.2f,%.2f,%.2f,%.2f\n" % tuple(row) for row in VALUES]
    np.testing.assert_allclose(joined(from_file(parts, tmp_path))[1].values, VALUES)
    assert list(open_recording(tmp_path / "board.txt").ignored) == ["lines like '21,40'"]


def recording_of(folder, header, row, wire=None, channels=()):
    rows = (row(n, ",".join(map(str, values))) for n, values in enumerate(VALUES))
    (folder / "a.csv").write_text("\n".join([header, *rows, ""]))
    return open_recording(folder / "a.csv", wire or WireFormat(), channels)


def test_a_model_that_has_the_last_unnamed_columns_as_sensors_keeps_them(tmp_path):
    def row(n, _):
        return f"{500 * n},310.5,455.5,520.5,24.5,48.5"

    assert recording_of(tmp_path, "", row).hello.channels == UNNAMED[:3]
    assert recording_of(tmp_path, "", row, channels=UNNAMED[:3]).hello.channels == UNNAMED[:3]
    five = (*UNNAMED, "s5")
    recording = recording_of(tmp_path, "", row, channels=five)
    parts = [f"{row(n, '')}\n".encode() for n in range(60)]
    for events in (recording.events(), from_port(parts, Decoder(WireFormat(), None, five))):
        hello, block = joined(events)
        assert (hello.channels, hello.rate_hz, block.temperature) == (five, 2, None)
        assert block.values[0].tolist() == [310.5, 455.5, 520.5, 24.5, 48.5]
    assert recording.notes == []


def test_h_is_a_sensor_among_lettered_ones_unless_the_model_lacks_it(tmp_path):
    for channels, expected in [("", "ABCDEFGH"), ("ABCDEFG", "ABCDEFG")]:
        found = recording_of(
            tmp_path, "A,B,C,D,E,F,G,H", lambda n, c: f"{c},{c}", None, [*channels]
        )
        assert found.hello.channels == tuple(expected)


def test_a_model_that_was_made_without_the_column_no_still_fits(tmp_path):
    found = recording_of(tmp_path, "NO,NO2,CO,O3", lambda n, c: c, channels=("NO2", "CO", "O3"))
    assert found.hello.channels == ("NO2", "CO", "O3")


def test_a_column_with_an_unknown_name_among_plain_sensors_is_noted(tmp_path):
    header = f"ms,{','.join(NAMES)},ilmanpaine"
    (note,) = recording_of(tmp_path, header, lambda n, c: f"{500 * n},{c},1002").notes
    assert "ilmanpaine" in note
    assert "`sensors`" in note
    assert recording_of(tmp_path, "ms,a,b,c,d", lambda n, c: f"{500 * n},{c}").notes == []


def test_a_clock_that_could_be_seconds_or_milliseconds_is_noted(tmp_path):
    def row(n, cells):
        return f"{10 * n},{cells}"

    (note,) = recording_of(tmp_path, "time,a,b,c,d", row).notes
    assert "time_units" in note
    stated = recording_of(tmp_path, "time,a,b,c,d", row, WireFormat(time_units="s"))
    assert (stated.notes, stated.hello.rate_hz) == ([], 0.1)
    assert recording_of(tmp_path, "millis,a,b,c,d", row).notes == []


@pytest.mark.parametrize("markers", [None, Markers(sample="START_1", baseline="END_1")])
def test_a_row_on_the_line_of_a_banner_is_kept(tmp_path, markers):
    def row(n, cells):
        forms = {20: "###_START_1_###{}", 40: "{}###_END_1_###", 50: "# 1,2,3,4\n{}"}
        return forms.get(n, "{}").format(cells)

    wire = WireFormat(markers=markers)
    recording = recording_of(tmp_path, "", row, wire)
    parts = recording.path.read_bytes().splitlines(keepends=True)
    for events in (recording.events(), from_port(parts, Decoder(wire))):
        _, block = joined(events)
        np.testing.assert_array_equal(block.values, VALUES)
        if markers:
            assert np.flatnonzero(block.phase).tolist() == [*range(20, 41)]
