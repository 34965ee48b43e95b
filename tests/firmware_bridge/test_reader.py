"""Files of each kind through the reader's one entry point."""

import json
import os
import tracemalloc
from datetime import datetime, timedelta
from threading import Thread, active_count

import numpy as np
import openpyxl
import pytest

from firmware_bridge.errors import FormatError
from firmware_bridge.files import pieces
from firmware_bridge.reader import FeatureTable, Recording, read, read_table, table_chunks
from firmware_bridge.samples import Hello, join
from firmware_bridge.settings import WireFormat

RANDOM = np.random.default_rng(0)
GASES = ["ethanol"] * 6 + ["acetone"] * 6
FEATURES = RANDOM.random((12, 2)).round(3)


@pytest.fixture
def save(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def whole(recording):
    (run,) = [join(list(blocks)) for blocks in recording.runs()]
    return run


def table_with(name, values):
    rows = zip(values, GASES, FEATURES.tolist(), strict=True)
    return f"{name},gas,a,b\n" + "".join(f"{v},{gas},{a},{b}\n" for v, gas, (a, b) in rows)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, RANDOM.integers(0, 99, 12)) for name in ("No.", "#", "Sample ID", "Rep", "Day")),
        *((name, RANDOM.random(12)) for name in ("Altitude", "Pressure (hPa)", "IAQ", "temp_mean")),
        ("x", range(101, 113)),
        ("x", RANDOM.permutation(12)),
        ("x", [*range(1, 7)] * 2),
        ("x", np.arange(12) * 0.25),
        ("x", 1_800_000_000 + RANDOM.integers(100, 900, 12).cumsum()),
        ("x", RANDOM.permutation(12) % 2),
        ("x", [3] * 6 + [4] * 6),
        ("class_id", [3] * 6 + [7] * 6),
        ("timestamp", range(12)),
        ("when", [f"2027-01-02 10:{n:02}" for n in range(12)]),
        ("jar", ["B1", "B2"] * 6),
    ],
)
def test_a_column_that_could_give_the_gas_away_is_no_feature(save, name, values):
    table = read(save(table_with(name, values)))
    assert (table.names, list(table.ignored), table.gases) == (("a", "b"), [name], tuple(GASES))
    np.testing.assert_array_equal(table.features, FEATURES)


@pytest.mark.parametrize(
    "name", ["s1_rise_time", "MQ3 steady state", "f0", "'No", "peak", "CO (ppm)", "set:a_time"]
)
def test_a_features_name_keeps_it_whatever_its_values(save, name):
    assert read(save(table_with(name, range(12)))).names == (name.lstrip("'"), "a", "b")


def test_the_config_or_a_model_may_name_the_features(save):
    path = save(table_with("Air pressure", range(12)))
    assert read(path, WireFormat(sensors=("b", "air pressure"))).names == ("b", "Air pressure")
    table = read(path, features=("air_pressure", "A"))
    assert (table.features[1].tolist(), list(table.ignored)) == ([1, FEATURES[1, 0]], ["b"])


def test_a_table_keeps_its_climate_and_other_columns_apart_from_its_features(save):
    table = read(save("gas,ppm,Temp (F),RH,board,a\nair,0,70.7,40,B1,1\nco,5 ppm,,41,B2,2\n"))
    np.testing.assert_allclose([table.ppm, table.temperature], [[np.nan, 5], [21.5, np.nan]])
    assert (table.names, table.texts, len(table.notes)) == (("a",), {"board": ("B1", "B2")}, 1)


def test_chunks_make_up_the_table(save):
    chunks = list(table_chunks(save(table_with("x", range(12))), size=5))
    assert [chunk.lines[0] for chunk in chunks] == [2, 7, 12]
    np.testing.assert_array_equal(np.concatenate([chunk.features for chunk in chunks]), FEATURES)


RISE = "".join(f"{np.tanh(n / 20):.3f},{2 + np.tanh(n / 30):.3f},ethanol\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a,b,label\n" + RISE, Recording),
        ("time,a,gas\n0,1,ethanol\n1,2,ethanol\n", Recording),
        ("Gas,ethanol\nRate,2\n\na,b,c\n" + "1,2,3\n" * 5, Recording),
        ("a,b,label\n" + "500,300,tea\n501,300,tea\n" * 300, Recording),
        ("a,b,label\n" + "500,300,tea\n" * 600 + "400,300,rum\n", FeatureTable),
        ("temp,gas\n21,80123\n21,80200\n", Recording),
        (
            "a,b,label\n" + "".join(f"{a},{b},tea\n" for a, b in RANDOM.random((60, 2))),
            FeatureTable,
        ),
        ("time_s,a,gas\n0,1,ethanol\n600,2,ethanol\n", FeatureTable),
        ("a,b,gas\n1.5,2,1\n2.5,1,2\n", FeatureTable),
    ],
)
def test_a_recording_is_told_from_a_table(save, text, kind):
    assert isinstance(read(save(text)), kind)


def test_a_table_without_gases_is_known_by_the_models_features(save):
    path = save("f2,f1\n1,2\n3,4\n")
    assert read(path, width=2).features.tolist() == [[2, 1], [4, 3]]
    assert read(path, features=("f2", "f1")).gases == ()
    assert isinstance(read(path), Recording)


@pytest.mark.parametrize(
    ("text", "wire", "expected"),
    [
        ("a,b\n980 Ohm,1\n1.2 kOhm,2\n990 Ohm,3\n", {}, [980, 1200, 990]),
        ("a,b\n1.2kΩ,1\n1.5MΩ,2\n1.3kΩ,3\n", {}, [1.2, 1500, 1.3]),
        ("a,b\n12 ticks,1\n13 ticks,2\n", {}, [12, 13]),
        ('a,b\n"80,123",0.5\n"81,456",0.5\n', {}, [80123, 81456]),
        ('a,b\n"80,123",1\n"1,081,456",2\n', {}, [80123, 1081456]),
        ("a;b\n80.123;0,5\n81.456;0,5\n", {}, [80123, 81456]),
        ("a;b\n1,250;0,5\n1,300;0,5\n", {}, [1.25, 1.3]),
        ("a;b\n987;1\n1,023;2\n", {}, [987, 1023]),
        ("a;b\n80\u202f123;1\n81\u202f456;2\n", {}, [80123, 81456]),
        ("a;b\n1,250;1\n1,300;2\n", {"decimal": "."}, [1250, 1300]),
        ("a;b\n1,250;1\n1,300;2\n", {"decimal": ","}, [1.25, 1.3]),
        ('a,b,note\n1,2,"lid\nloose"\n3,4,x=5; y=6\n5,6,at 10:30: ok\n7,8,\n', {}, [1, 3, 5, 7]),
        ("Temp: 21.5, Gas: 80,123 Ohms\n" * 2, {}, [80123, 80123]),
        ("Air quality: 412\nAir quality: 415\n", {}, [412, 415]),
        ("0,1,2\n1.5,2.5,3.5\n2.5,2.5,3.5\n", {}, [1.5, 2.5]),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |\n", {}, [1, 3]),
    ],
)
def test_numbers_are_read_as_they_were_meant(save, text, wire, expected):
    block = whole(read(save(text), WireFormat(**wire)))
    np.testing.assert_allclose(block.values[:, 0], expected)


@pytest.mark.parametrize(
    ("form", "step"),
    [
        ("%d/%m/%Y %H:%M:%S", 2),
        ("%m/%d/%y %I:%M:%S %p", 2),
        ("%a %b %d %H:%M:%S %Y", 2),
        ("%Y-%m-%dT%H:%M:%S.%fZ", 0.25),
        ("%Y%m%dT%H%M%S", 2),
        ("%M:%S.%f", 0.5),
        ("%d.%m.%Y %H:%M", 5),
    ],
)
def test_dates_give_the_time_across_midnight(save, form, step):
    start = datetime(2027, 1, 31, 23, 59, 50)
    rows = (f"{start + timedelta(seconds=n * step):{form}},1,2\n" for n in range(100))
    recording = read(save("when,a,b\n" + "".join(rows)))
    assert recording.hello == Hello(("a", "b"), 1 / step)
    np.testing.assert_allclose(np.diff(whole(recording).time), step, rtol=1e-5)


def test_a_pause_shows_in_a_clock_of_whole_seconds(save):
    rows = (f"09:{n // 100:02}:{n % 100 // 5:02},1,2\n" for n in range(200))
    steps = np.diff(whole(read(save("".join(rows)))).time)
    assert (np.flatnonzero(steps > 0.3).tolist(), round(steps.max())) == ([99], 41)


def test_what_is_passed_over_is_noted(save):
    recording = read(
        save(b"\xff\0boot\ntime,a,b\n0,1,2\n1,1,2\nHeater OK\n2,1,2\n0,1,2\n1,1,2\n2,1")
    )
    assert [sum(map(len, run)) for run in recording.runs()] == [3, 2]
    assert recording.notes == [
        "lines that are not rows were passed over: 1, from line 5 ('Heater OK')",
        "its last line, 9, is cut short and was passed over",
        "its clock starts again, so it is read as 2 runs",
    ]
    assert [sum(map(len, run)) for run in recording.runs()] == [3, 2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n1 V,1\n1 kg,2\n1 V,3\n", "line 3: .*'1 kg'"),
        ("a.csv", "Temp (°C),MQ2\n21,1\n".encode("cp1252"), "line 1: .*UTF-8"),
        ("a.csv", "gas,a\ncafé,1\ntea,2\n".encode("cp1252"), "line 2: .*UTF-8"),
        ("a.csv", "Temp,IAQ\n21,25\n", "IAQ: an index.*`sensors`"),
        ("a.csv", "1,2,3\n" * 200 + "a:1 b:2\n" * 20, "line 212: the columns have changed"),
        ("a.csv", "sensor id,gas\n" + "1,500\n" * 20 + "2,900\n" * 20, "grouped by sensor"),
        ("a.csv", "sensor id,gas\n" + "1,500\n" * 5000 + "2,900\n", "line 5002: sensor id changes"),
        ("a.csv", "1," * 700_000, "line 1: it is too long"),
        ("a.csv", "No,a,b\n" + "1,2,3\n" * 900 + "Total,1800,2700\n", "line 902: .*summary"),
        ("a.xlsx", "a,b\n1,2\n", "not a workbook"),
        ("a.json", '{\n"MQ2": 10\n}', "not Edge Impulse's JSON"),
        ("a.bmerawdata", "", "the file is empty"),
        ("a.nos", "1\t2\n", "not a PEN3"),
    ],
    ids=range(13),
)
def test_a_file_that_cannot_be_read_rightly_is_refused(save, name, content, message):
    with pytest.raises(FormatError, match=f"{name}.*{message}"):
        whole(read(save(content, name)))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.json", "a.nos", "a.bmerawdata"])
def test_a_file_past_its_limit_is_refused_unread(save, name):
    os.truncate(path := save("[", name), pieces.MAX_BYTES + 1)
    with pytest.raises(FormatError, match="MB at most"):
        read(path)


def test_a_long_recording_is_never_in_memory(save):
    rows = "".join(f"{n},1.2345,2.3456,3.4567,4.5678\n" for n in range(1_200_000))
    recording = read(save("time,a,b,c,d\n" + rows))
    whole(recording)  # loads the compiled parser
    tracemalloc.start()
    try:
        assert sum(len(block) for run in recording.runs() for block in run) == 1_200_000
        assert tracemalloc.get_traced_memory()[1] < len(rows) / 3
    finally:
        tracemalloc.stop()


def test_a_bad_row_deep_in_a_long_recording_is_reported_after_the_rows_before_it(save):
    rows = "".join(f"{n},1.2345,2.3456,3.4567,4.5678\n" for n in range(200_000))
    threads, times = active_count(), []
    blocks = next(read(save(f"time,a,b,c,d\n{rows}200000,1.2,x,3.4,4.5\n{rows}")).runs())
    with pytest.raises(FormatError, match="line 200002"):
        times.extend(time for block in blocks for time in block.time.tolist())
    assert len(times) > 150_000
    assert (times, active_count()) == (sorted(set(times)), threads)


def test_a_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    (writer := Thread(target=path.write_text, args=["a,b\n" + "1,2\n" * 500])).start()
    assert len(whole(read(path))) == 500
    writer.join()


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


def test_a_workbook_may_hold_a_recording_or_a_table(tmp_path):
    times = [datetime(2027, 1, 2) + timedelta(seconds=n / 2) for n in range(12)]
    rows = [[time, *row] for time, row in zip(times, FEATURES.tolist(), strict=True)]
    recording = read(workbook(tmp_path / "a.XLSX", [["Run 3"], [], ["Time", 2600, 2602], *rows]))
    assert recording.hello == Hello(("2600", "2602"), 2)
    np.testing.assert_array_equal(whole(recording).values, FEATURES)
    rows = [[gas, *row, "a\nnote"] for gas, row in zip(GASES, FEATURES.tolist(), strict=True)]
    table = read_table(workbook(tmp_path / "b.xlsx", [["gas", "a", "b", "notes"], *rows]))
    np.testing.assert_array_equal(table.features, FEATURES)


def test_a_workbooks_other_sheets_are_noted(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    for name in ("Monday", "Tuesday"):
        sheet = book.create_sheet(name)
        sheet.append(["gas", "a"])
        sheet.append([name, 1.5])
    book.save(tmp_path / "a.xlsx")
    table = read(tmp_path / "a.xlsx")
    assert table.gases == ("Monday",)
    assert table.notes == ["only its sheet 'Monday' is read, not 'Tuesday'"]


@pytest.mark.parametrize("indent", [None, 2])
def test_edge_impulse(save, indent):
    sensors = [{"name": "no2", "units": "V"}, {"name": "air", "units": "degC"}]
    payload = {"interval_ms": 250, "sensors": sensors, "values": FEATURES.tolist()}
    document = {"protected": {"ver": "v1"}, "signature": "0", "payload": payload}
    recording = read(save(json.dumps(document, indent=indent), "a.json"), WireFormat(sensors=(9,)))
    assert recording.hello == Hello(("no2",), 4)
    np.testing.assert_array_equal(whole(recording).temperature, FEATURES[:, 1])


@pytest.mark.parametrize("is_list", [False, True])
def test_json_may_be_a_list_of_samples_or_a_line_for_each(save, is_list):
    rows = [{"ms": 100 * n, "a": a, "b": b} for n, (a, b) in enumerate(FEATURES.tolist())]
    text = json.dumps(rows, indent=1) if is_list else "\n".join(map(json.dumps, rows))
    recording = read(save(text, "a.json"))
    assert recording.hello == Hello(("a", "b"), 10)
    np.testing.assert_array_equal(whole(recording).values, FEATURES)


def test_bosch_sensors_with_heater_profiles_of_different_lengths(save):
    names = ["Sensor Index", "Sensor ID", "Time Since PowerOn", "Resistance Gassensor"]
    names += ["Heater Profile Step Index", "Label Tag"]
    rows = [
        [sensor, 77 - sensor, ms, 1000.5 * (sensor + 1) + ms // step % 3, ms // step % 3, 1001]
        for ms in range(0, 120_000, 1000)
        for sensor, step in enumerate((1000, 4000))
        if ms % step == 0
    ]
    body = {"dataColumns": [{"name": name} for name in names], "dataBlock": rows}
    save('{"labelInformation":[{"labelTag":1001,"labelName":"Avocado"}]}', "a.bmelabelinfo")
    recording = read(save(json.dumps({"rawDataBody": body}), "a.bmerawdata"))
    channels = tuple(f"sensor {sensor} step {step}" for sensor in range(2) for step in range(3))
    assert (recording.hello, recording.label) == (Hello(channels, 0.083, "ohms"), "Avocado")
    assert whole(recording).values.tolist() == [[1000.5, 1001.5, 1002.5, 2001, 2002, 2003]] * 10


def test_pen3(save):
    text = (
        "[Channels]\nW1C\taromatic\t1\nW5S\tbroad\t1\nFactor\t(x)\t0\nChamberFlow\t[ml/min]\t5\n"
        "[Measurement-Method]\nSampleInterval = 0,5\n[Data]\n; 2025/01/01 10:00:00\n"
        "1,01\t0,99\t1\t400\t1\t0\n1,25\t0,75\t1\t400\t0\t1\n"
    )
    recording = read(save(text, "a.nos"))
    assert recording.hello == Hello(("W1C", "W5S"), 2)
    assert whole(recording).values.tolist() == [[1.01, 0.99], [1.25, 0.75]]
    with pytest.raises(FormatError, match="line 11: column 1"):
        whole(read(save(text.replace("1,25", "x"), "a.nos")))


def test_a_tables_other_columns_stay_out_in_any_language_or_by_their_values(tmp_path):
    random = np.random.default_rng(0)
    lines = ["Stoff,Konzentration,Conc. (ppb),dose_ul,vial,mjd,pair,NO,CO,NO2,MQ3,paino"]
    for n in range(20):
        given = [10, *random.integers(1, 900, 3), 6e4 + n + random.random(), n // 2]
        lines.append(",".join(map(str, ["ab"[n // 10], *given, *random.normal(2, 1, 5)])))
    (tmp_path / "a.csv").write_text("\n".join(lines))
    table = read(tmp_path / "a.csv")
    assert (table.names, set(table.ppm)) == (("NO", "CO", "NO2", "MQ3", "paino"), {10})
    assert list(table.ignored) == ["Conc. (ppb)", "dose_ul", "vial", "mjd", "pair"]
    assert "paino" in table.notes[0]
