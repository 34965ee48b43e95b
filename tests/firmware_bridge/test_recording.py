import numpy as np
import pytest

from firmware_bridge import recording
from firmware_bridge.recording import read_recording, write_recording
from firmware_bridge.samples import Hello
from firmware_bridge.settings import Markers, WireFormat
from tests.firmware_bridge.support import HELLO, assert_same, signal

CLEAN = "time,MQ2,MQ3,Temp\n0,1.5,0.25,21\n0.5,1.75,0.5,21\n1,2,0.125,22\n"
HOPS = WireFormat(
    time=3,
    sensors=tuple(range(4, 11)),
    markers=Markers(
        sample="CICLO_INICIADO",
        purge=("BOMBA_DESLIGADA", "BOMBA_LIGADA"),
        baseline="CICLO_FINALIZADO",
    ),
)


@pytest.fixture
def read(tmp_path):
    def read(text, **wire):
        path = tmp_path / "run.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_recording(path, WireFormat(**wire))

    return read


@pytest.mark.parametrize("wire", [WireFormat(), HOPS])
def test_what_is_written_reads_back_under_any_config(tmp_path, wire):
    block = signal(3000, climate=True)
    write_recording(tmp_path / "a.csv", HELLO, block)
    hello, got = read_recording(tmp_path / "a.csv", wire)
    assert hello == HELLO
    assert_same(got, block)


def test_awkward_sensor_names_survive_and_stay_text(tmp_path):
    hello = Hello(("=1+1", "pressure", "2600", 'a;"b",c', "'x", "time"), 100.0)
    write_recording(tmp_path / "a.csv", hello, signal(20, 6))
    assert read_recording(tmp_path / "a.csv", WireFormat())[0] == hello
    assert ",'=1+1," in (tmp_path / "a.csv").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\r", 2),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " ").replace(".", ","),
        "".join(
            ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(",")) + "\n"
            for line in CLEAN.split()
        ),
        "sep=,\nEthanol run 3,,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Temp\n", "Temp\ns,V,V,C\n"),
        CLEAN.replace("0.5,21\n", "0.5,21\ntime,MQ2,MQ3,Temp\n# a note\n").rstrip(),
        "".join(f",{line}\n" for line in CLEAN.split()),
    ],
)
def test_files_as_people_save_them_read_as_the_clean_one(read, text):
    hello, block = read(text)
    assert hello == Hello(("MQ2", "MQ3"), 2)
    assert_same(block, read(CLEAN)[1])


def test_grouped_digits_and_units_are_read(read):
    _, block = read("a;b;c;d\n12 345,5;1.234,5;1'200;1,5 V\n")
    assert block.values.tolist() == [[12345.5, 1234.5, 1200, 1.5]]


def test_a_spreadsheets_serial_dates_are_days(read):
    assert read("".join(f"{46095 + n / 86400},1,2\n" for n in range(9)))[0] == Hello(
        ("s1", "s2"), 1
    )


def test_a_header_may_number_its_sensors(read):
    assert read("time,2600,2602\n0,1,2\n1,1,2\n")[0].channels == ("2600", "2602")


def test_a_clock_in_whole_seconds_still_gives_the_rate(read):
    hello, block = read("".join(f"09:00:{n // 5:02},1.5,2.5\n" for n in range(3, 100)))
    assert hello.rate_hz == 5
    np.testing.assert_allclose(np.diff(block.time), 0.2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "run.csv: it has no rows"),
        ("a,b\n", "run.csv: it has no rows"),
        (CLEAN.replace("1.75", "oops"), r"run.csv, line 3: column 2 \('MQ2'\) .* not 'oops'"),
        (CLEAN.replace("1.75", ""), "line 3: column 2"),
        (CLEAN.replace("0,1.5,0.25", "0,#N/A,#N/A"), "line 2: "),
        (CLEAN + "1.5,2\n", "line 5: expected 4 columns"),
        ("time,a,b\n3,1,1\n2,1,1\n1,1,1\n", "runs backwards; sort the rows"),
        ("1,2\n" * 2000 + "1,x\n", "line 2001: column 2"),
        ("a,b,c\n1,5,2,5,3,5\n", "line 2: .* decimal commas"),
        ("a;b\n1,250;987\n", "line 2: .* decimals or thousands"),
        (CLEAN + "time,MQ3,MQ2,Temp\n2,1,1,21\n", "line 5: "),
        ("MQ2,MQ3,MQ4\n1,2,\n", "line 2: column 3"),
        ("a,a\n1,2\n", "two sensors are named 'a'"),
        (CLEAN.encode("utf-16"), "line 1: .* UTF-8"),
        ("1," * 5000, "line 1: .* 8192 characters"),
        ("1," * 300, "1 to 256 sensors"),
    ],
    ids=range(16),
)
def test_a_bad_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(recording, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="split it"):
        read(CLEAN)


def test_mq_solvents_need_no_config(solvents):
    paths = sorted(solvents.glob("*/*.csv"))
    assert len(paths) == 72
    for path in paths:
        hello, block = read_recording(path, WireFormat())
        assert hello == Hello(tuple(f"Channel {n}" for n in range(1, 9)), 1)
        np.testing.assert_array_equal(
            block.values, np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]
        )


def test_tgs_hops_need_a_short_config(hops):
    recordings = [read_recording(path, HOPS) for path in hops.glob("*.csv")]
    assert {(len(hello.channels), hello.rate_hz) for hello, _ in recordings} == {(7, 1)}
    assert sum(len(block) for _, block in recordings) == 14501
    onsets = [np.diff((block.phase == 1).astype(int)) == 1 for _, block in recordings]
    assert sum(map(np.count_nonzero, onsets)) == 230  # the other 40 start markers are doubles
