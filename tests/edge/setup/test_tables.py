import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from calibration.sources.uci import read_uci
from edge.setup.tables import read_rows as read_table

BATCH = "1;50.000000 1:2.5 2:-3e2\n6 1:0.125 2:4\n"
TABLE = "gas,ppm,a,b\nethanol,50,2.5,-3e2\ntoluene,,0.125,4\n"
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(tmp_path):
    def read(reader, content):
        path = tmp_path / "rows"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(path)

    return read


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        (read_uci, BATCH),
        (read_uci, "\ufeff# a note\r\n" + BATCH.replace("\n", " \r\n\r\n").replace(" 2:", "\t2:")),
        (read_table, TABLE),
        (read_table, "\ufeffMy data,,,\r\n\r\n" + TABLE.replace("\n", ",\r\n,,,\r\n")),
        (read_table, TABLE.replace(",", ";").replace(".", ",").replace("gas", " Label")),
        (read_table, TABLE.replace(",", "\t").replace("ethanol", '"ethanol"')),
        (read_table, ",a,b,PPM,Gas\n0,2.5,-300,50,ethanol\n1,.125,4,NA,toluene"),
        (read_table, TABLE.replace("gas,ppm", "Gas Name,Concentration (ppm)")),
        (read_table, "Unnamed: 0,a,b,conc,target\n0,2.5,-300,50,ethanol\n1,.125,4,,toluene"),
        (read_table, "f10,f9,gas,ppm,notes\n-300,2.5,ethanol,50,odd\n4,.125,toluene"),
    ],
)
def test_files_as_people_save_them(read, reader, text):
    rows = read(reader, text)
    assert rows.features.tolist() == [[2.5, -300], [0.125, 4]]
    assert rows.gases.tolist() == ["ethanol", "toluene"]
    assert np.array_equal(rows.ppm, [50, np.nan], equal_nan=True)


@pytest.mark.parametrize(
    ("reader", "content", "cause"),
    [
        (read_uci, "", "has no rows"),
        (read_uci, BATCH + "7 1:1 2:2", "line 3: the class is '7'"),
        (read_uci, BATCH + "1 1:1", "line 3: its features are not numbered 1 to 2"),
        (read_uci, BATCH + "1 1:1 2:nan", "line 3: feature 2"),
        (read_uci, BATCH + "1 1:1 2:x", "line 3: .*'x'"),
        (read_uci, "1;-5 1:1", "line 1: the concentration"),
        (read_table, "a,b\n1,2", "no line names a 'gas' column"),
        (read_table, "gas,a\n", "no rows"),
        (read_table, TABLE + "x,1,2", "line 4: '' in column 'b'"),
        (read_table, TABLE + "x,1,2,5,3", "line 4: it has 5 cells"),
        (read_table, TABLE + "x,1,,3", "line 4: '' in column 'a'"),
        (read_table, TABLE + ",1,2,3", "line 4: a gas name"),
        (read_table, TABLE + "Total,50,2.625,-296", "line 4: 'Total' looks like a summary"),
        (read_uci, BATCH + "#DIV/0! 1:1 2:2", "line 3: the class"),
        (read_table, TABLE + "x,-1,2,3", "line 4: ppm"),
        (read_table, "gas;a\nx;1,234\ny;7", "line 2: the ',' in '1,234'"),
        (read_table, TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_by_name_and_line(read, reader, content, cause):
    with pytest.raises(ValueError, match=f"rows.*{cause}"):
        read(reader, content)


@with_files
@given(
    features=arrays(
        np.float64,
        st.tuples(st.integers(1, 4), st.integers(1, 9)),
        elements=st.floats(allow_nan=False, allow_infinity=False),
    )
)
def test_any_numbers_are_read_exactly(read, features):
    batch = [" ".join(f"{k}:{x!r}" for k, x in enumerate(row, 1)) for row in features.tolist()]
    table = [";".join(map(repr, row)) for row in features.tolist()]
    header = "gas" + ";f" * features.shape[1]
    assert np.array_equal(read(read_uci, "\n2 ".join(["", *batch])).features, features)
    assert np.array_equal(read(read_table, "\nx;".join([header, *table])).features, features)


@with_files
@pytest.mark.parametrize(("reader", "text"), [(read_uci, BATCH), (read_table, TABLE)])
@given(at=st.integers(0, 50), cut=st.integers(0, 9), junk=st.binary() | st.text().map(str.encode))
def test_a_damaged_file_gives_sound_rows_or_a_message(read, reader, text, at, cut, junk):
    try:
        rows = read(reader, text.encode()[:at] + junk + text.encode()[at + cut :])
    except ValueError as error:
        message = str(error)
    else:
        message = "rows"
        assert np.isfinite(rows.features).all()
        assert len(rows.features) == len(rows.gases) == len(rows.ppm) > 0
    assert "rows" in message


def test_the_real_batches(uci):
    with_ppm, without = read_uci(uci / "batch4.dat"), read_uci(uci / "batch7.dat")
    assert (with_ppm.features.shape, without.features.shape) == ((161, 128), (3613, 128))
    assert (with_ppm.ppm > 0).all()
    assert np.isnan(without.ppm).all()
