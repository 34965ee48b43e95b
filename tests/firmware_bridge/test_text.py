import json

import numpy as np
import pytest

from firmware_bridge.decoder import Decoder, WireFormat
from firmware_bridge.samples import Hello, default_names, join
from firmware_bridge.settings import Markers
from tests.firmware_bridge.support import HELLO, assert_same, decode, encoded, signal

NAMES = ("MQ2", "MQ3", "MQ7", "MQ135")
VALUES = signal(60, 4).values
BOOT = b"\xff\xfe\x00\x93\r\nBooting v1.2\r\nHeating for 20 s\r\n# by Ada, 2024\r\n"


def lines(row, header="", values=VALUES):
    """`row` makes a line from its index and its cells."""
    rows = [row(n, [repr(value) for value in cells]) for n, cells in enumerate(values.tolist())]
    return "".join(f"{line}\r\n" for line in [header, *rows]).encode()


def pairs(cells, between=":"):
    return [f"{name}{between}{cell}" for name, cell in zip(NAMES, cells, strict=True)]


DIALECTS = {
    "comma": (lambda _, c: ",".join(c), ",".join(NAMES)),
    "comma and space": (lambda _, c: ", ".join(c), ", ".join(NAMES)),
    "trailing comma": (lambda _, c: ",".join(c) + ",", ",".join(NAMES)),
    "tab": (lambda _, c: "\t".join(c), "\t".join(NAMES)),
    "space": (lambda _, c: "  ".join(c), " ".join(NAMES)),
    "semicolon": (lambda _, c: ";".join(c).replace(".", ","), ";".join(NAMES)),
    "commented header": (lambda _, c: ",".join(c), "# " + ",".join(NAMES)),
    "monitor": (lambda _, c: "12:00:01.250 -> " + ",".join(c), ",".join(NAMES)),
    "plotter": (lambda _, c: ",".join(pairs(c)), ""),
    "plotter with spaces": (lambda _, c: " ".join(pairs(c)), ""),
    "pairs with units": (lambda _, c: "V | ".join(pairs(c, " = ")) + " V", ""),
    "json": (lambda _, c: json.dumps(dict(zip(NAMES, map(float, c), strict=True))), ""),
}


@pytest.mark.parametrize("chunk", [1, 100, None])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_same_samples(dialect, chunk):
    decoder, hellos, got = decode(BOOT + lines(*DIALECTS[dialect]), chunk, rate_hz=10)
    assert hellos == [Hello(NAMES, 10)]
    np.testing.assert_array_equal(got.values, VALUES)
    np.testing.assert_allclose(got.time, np.arange(60) / 10)
    assert (got.phase, decoder.lost_frames, decoder.protocol) == (None, 0, "text")


@pytest.mark.parametrize("chunk", [1, 1000, None])
def test_the_simulators_lines_carry_everything_that_frames_do(chunk):
    block = signal(climate=True)
    decoder, hellos, got = decode(encoded(block, text=True), chunk)
    assert (hellos, decoder.bad_bytes) == ([HELLO], 0)
    assert_same(got, block)


def test_json_may_nest_reorder_and_leave_out_the_climate():
    def row(n, cells):
        items = [("t", 100 * n), ("mq", [*map(float, cells)]), ("board", "left"), ("Temp", 21.5)]
        return json.dumps(dict(items[::-1] if n % 2 else items[: 3 if n == 40 else 4]))

    _, hellos, got = decode(lines(row))
    assert hellos == [Hello(("mq1", "mq2", "mq3", "mq4"), 10)]
    np.testing.assert_array_equal(got.values, VALUES)
    assert np.isnan(got.temperature).nonzero()[0].tolist() == [40]


def test_columns_are_known_by_name_in_any_case():
    def row(n, cells):
        phase = ("Baseline", "SAMPLE", "purge")[n // 20]
        return ",".join([str(n), str(50 * n), *cells, "21.5", "40", "1013", phase, "ethanol"])

    header = f"Sample,Time (ms),{','.join(NAMES)},TEMP_C,RH %,Pressure,Phase,Gas"
    _, hellos, got = decode(lines(row, header))
    assert hellos == [Hello(NAMES, 20)]
    assert got.phase.tolist() == [0] * 20 + [1] * 20 + [2] * 20
    assert (got.temperature[0], got.humidity[0]) == (21.5, 40)


def test_a_pinned_config_reads_the_same_when_the_header_was_missed():
    def row(n, cells):
        return ",".join([str(50 * n), "21.5", *cells, "1013"])

    decoder, _, expected = decode(lines(row, f"millis,temp,{','.join(NAMES)},pressure"))
    assert decoder.pinned().sensors == (3, 4, 5, 6)
    _, got = Decoder(decoder.pinned()).feed(BOOT + lines(row), 0.0)
    assert_same(got, expected)


JITTER = np.random.default_rng(0).integers(0, 30, 60).cumsum()


@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize(
    ("clock", "rate_hz"),
    [
        (lambda n: n + 7, 1),
        (lambda n: (n + 220) % 256, 1),
        (lambda n: 2000 + 10 * n, 100),
        (lambda n: 86_400_000 + 85 * n + JITTER[n], 10),
        (lambda n: 2**32 - 5000 + 100 * n & 2**32 - 1, 10),
        (lambda n: 20_000 * n, 50),
        (lambda n: 1.8e9 + n / 4, 4),
        (lambda n: f"2027-01-02 {('23:59', '00:00')[n // 30]}:{(n + 30) % 60:02}", 1),
    ],
    ids=["counter", "byte", "millis", "jitter", "overflow", "micros", "unix", "midnight"],
)
def test_an_unnamed_counter_or_clock_is_never_a_sensor(clock, rate_hz, place):
    data = lines(lambda n, c: ",".join([*c[:place], str(clock(n)), *c[place:]]))
    _, (hello,), got = decode(BOOT + data)
    assert hello.channels == default_names(4)
    assert hello.rate_hz == pytest.approx(rate_hz, rel=0.05)
    np.testing.assert_array_equal(got.values, VALUES)
    assert (np.diff(got.time) > 0).all()


@pytest.mark.parametrize("warming", [1, 4])
def test_sensors_that_are_warming_up_are_not_clocks(warming):
    values = VALUES.copy()
    values[:, :warming] = (900 - 800 * np.exp(-np.arange(60) / 40)).round()[:, None]
    _, _, got = decode(lines(lambda _, c: ",".join(c), values=values))
    np.testing.assert_array_equal(got.values, values)


@pytest.mark.parametrize("rate_hz", [1, 7.5, 100])
def test_the_rate_is_measured_when_nothing_tells_it(rate_hz):
    rows, decoder, events, sent = [b"510,620,730\n"] * 1000, Decoder(WireFormat()), [], 0
    for now in np.arange(0, 15 if rate_hz == 1 else 5, 0.2):
        due = int(now * rate_hz + 1e-6) + 1
        events += decoder.feed(b"".join(rows[sent:due]), now)
        sent = due
    assert events[0].rate_hz == pytest.approx(rate_hz, rel=0.07)
    assert len(join(events[1:])) == sent


def test_a_file_poured_into_the_port_gets_the_default_rate_and_loses_nothing():
    _, hellos, got = decode(b"510,620,730\n" * 2000)
    assert (hellos[0].rate_hz, len(got)) == (1, 2000)


def test_config_picks_columns_by_name_or_number():
    data = lines(lambda n, c: ",".join([*c, str(n), "20"]), "a,b,c,d,tick,warmth")
    wire = {"sensors": ("D", 2), "time": 5, "time_units": "ms", "temperature": "warmth"}
    _, hellos, got = decode(data, units="ohms", **wire)
    assert hellos == [Hello(("d", "b"), 1000, "ohms")]
    np.testing.assert_array_equal(got.values, VALUES[:, [3, 1]])


@pytest.mark.parametrize(
    ("wire", "problem"),
    [({"sensors": ("x",)}, "'x'"), ({"time": 9}, "column 9"), ({"phase": 1}, "baseline")],
)
def test_a_config_that_does_not_fit_is_explained(wire, problem):
    decoder, _, got = decode(lines(*DIALECTS["comma"], values=VALUES + 3), **wire)
    assert got is None
    assert problem in decoder.problem


def test_marker_lines_set_the_phase_even_when_doubled():
    script = "12 GO GO ON 2 OFF OFF 3 ON ON 4 OFF END OFF END 5"
    rows = [
        b"1,2\n" * int(word) if word.isdigit() else f"#_{word}_#\n".encode()
        for word in script.split()
    ]
    markers = Markers(sample="GO", purge=("OFF", "ON"), baseline="END")
    for chunk in (4, None):
        _, _, got = decode(b"".join(rows), chunk, markers=markers, rate_hz=1)
        assert got.phase.tolist() == [0] * 12 + [1] * 5 + [2] * 4 + [0] * 5


@pytest.mark.parametrize("chunk", [1, None])
def test_bad_lines_are_skipped_and_counted(chunk):
    rows = lines(*DIALECTS["comma"]).splitlines(keepends=True)
    rows[21], rows[31] = b"1.5,2.\xff5,1,1\n", b"1.5,2.5,3\n"
    message = b"Heater OK\n"
    decoder, hellos, got = decode(b"".join([*rows[:40], message, *rows[40:]]), chunk, rate_hz=1)
    kept = np.delete(np.arange(60), [20, 30])
    np.testing.assert_array_equal(got.time, kept)
    np.testing.assert_array_equal(got.values, VALUES[kept])
    assert (len(hellos), decoder.lost_frames) == (1, 2)
    assert decoder.bad_bytes == len(rows[21] + rows[31] + message)


def test_a_line_cut_by_opening_the_port_is_dropped():
    assert decode(b"12,620,730\n" + b"512,620,730\n" * 20)[2].values[:, 0].tolist() == [512] * 20


@pytest.mark.parametrize("message", ["Waiting for the heater", "Ready in 20 s"])
def test_a_message_with_a_word_for_each_column_is_not_a_header(message):
    assert decode(lines(DIALECTS["space"][0], message))[1][0].channels == default_names(4)


def test_noise_before_the_header_does_not_hide_it():
    assert decode(b"\x00\xf0,\x93" + lines(*DIALECTS["comma"]))[1][0].channels == NAMES


def test_a_sensor_that_divides_by_zero_does_not_stop_the_others():
    _, _, got = decode(b"1.5,inf,ovf,nan,2\n" * 20)
    np.testing.assert_array_equal(got.values, [[1.5, np.inf, np.nan, np.nan, 2]] * 20)


def test_a_restart_or_new_columns_bring_a_new_hello_and_lose_no_row():
    timed = lines(lambda n, c: ",".join([str(100 * n), *c]), "millis," + ",".join(NAMES))
    _, hellos, got = decode(timed + BOOT + timed)
    assert (hellos, len(got)) == ([Hello(NAMES, 10)] * 2, 120)
    _, hellos, got = decode(b"1,2\n" * 20 + b"a,b\n" + b"1,2\n" * 20, rate_hz=1)
    assert ([hello.channels for hello in hellos], len(got)) == ([("s1", "s2"), ("a", "b")], 40)
    events = Decoder(WireFormat(rate_hz=1)).feed(b"1,2\n" * 20 + b"1,2,3\n" * 20, 0.0)
    assert [event.values.shape for event in events[1::2]] == [(20, 2), (20, 3)]


@pytest.mark.parametrize("countdown", ["Warming up: {}", "{} s left", "{}"])
def test_a_long_countdown_at_boot_is_not_an_array(countdown):
    boot = "".join(countdown.format(n) + "\n" for n in range(60, 0, -1)).encode()
    assert decode(boot + lines(*DIALECTS["comma"]), rate_hz=1)[1] == [Hello(NAMES, 1)]


@pytest.mark.parametrize("other", ["Temp:21 Hum:40", "21,40"])
def test_a_line_of_climate_between_the_rows_costs_no_row(other):
    data = lines(lambda _, c: f"{other}\n{' '.join(pairs(c))}")
    decoder, hellos, got = decode(data, rate_hz=1)
    assert (hellos, len(got), decoder.lost_frames) == ([Hello(NAMES, 1)], 60, 0)


@pytest.mark.parametrize(
    "wire",
    [
        {"rate_hz": float("inf")},
        {"sensors": (0,)},
        {"sensors": (1, 2), "time": 2},
        {"phase": 1, "markers": Markers(sample="a", baseline="b")},
    ],
)
def test_impossible_settings_are_refused(wire):
    with pytest.raises(ValueError, match=r"rate_hz|column"):
        WireFormat(**wire)
