import os
import subprocess
import sys

import pytest

PROGRAM = """
from calibration.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), "cached" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(cache=tmp_path / "cache", **environment):
        return subprocess.run(
            [sys.executable, tmp_path / "program.py"],
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache), **environment},
            capture_output=True,
            text=True,
            check=True,
        )

    return run


def test_a_damaged_cache_is_compiled_afresh_and_mended(start, tmp_path):
    assert start().stdout == "42 compiled\n"
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")

    index.write_bytes(b"")  # as a power cut leaves it
    run = start()
    assert run.stdout == "42 compiled\n"
    assert "damaged kernel" in run.stderr

    changed = bytearray(code.read_bytes())
    changed[changed.index(b"double") + 1] ^= 1
    code.write_bytes(changed)
    assert "wrong checksum" in start().stderr
    assert start().stdout == "42 cached\n"


def test_kernels_run_with_no_writable_cache_folder(start, tmp_path):
    # Not even root can make a folder inside a file.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    run = start(blocked / "cache", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert run.stdout == "42 compiled\n"
    assert run.stderr.count("set NUMBA_CACHE_DIR") == 1


def test_the_package_and_its_options_import_no_numba():
    check = "import sys, calibration.learning.options; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
