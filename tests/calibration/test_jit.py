import os
import subprocess
import sys

import pytest

PROGRAM = """
import os
from numba.core import caching, dispatcher, serialize

exec(os.environ.get("SETUP", ""))
from calibration.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(eval(os.environ.get("X", "21"))), "cached" if double.stats.cache_hits else "compiled")
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(cache=tmp_path / "cache", **environment):
        done = subprocess.run(
            [sys.executable, tmp_path / "program.py"],
            env=os.environ | {"NUMBA_CACHE_DIR": str(cache), **environment},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


def test_a_damaged_cache_is_recompiled_and_repaired(start, tmp_path):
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


def test_a_cached_kernel_is_loaded_without_numbas_compiler(start, tmp_path):
    program = PROGRAM.replace("2 * x", "2 * np.linspace(x, 0, 9).max()")
    check = "print([n for n in ('numba.np.arraymath', 'scipy.linalg') if n in sys.modules])"
    (tmp_path / "program.py").write_text(f"import sys, numpy as np{program}{check}")
    assert "arraymath" in start().stdout
    assert start().stdout == "42.0 cached\n[]\n"


def test_kernels_run_with_no_writable_cache_folder(start, tmp_path):
    # Not even root can make a folder inside a file.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    run = start(blocked / "cache", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert run.stdout == "42 compiled\n"
    assert run.stderr.count("set NUMBA_CACHE_DIR") == 1


DISK_FILLS_AFTER_THE_INDEX = """
def replace(old, new, replace=os.replace):
    if new.endswith(".nbc"):
        raise OSError(28, "No space left on device")
    replace(old, new)
os.replace = replace
"""


def test_a_full_disk_does_not_leave_old_code_in_use(start, tmp_path):
    start()
    (tmp_path / "program.py").write_text(PROGRAM.replace("2 * x", "10 * x"))
    run = start(SETUP=DISK_FILLS_AFTER_THE_INDEX)
    assert (run.stdout, "free space" in run.stderr) == ("210 compiled\n", True)
    assert start().stdout == "210 compiled\n"


def test_a_full_disk_does_not_leave_code_for_other_types_in_use(start, tmp_path):
    start()
    next(tmp_path.rglob("*.nbi")).unlink()
    start(SETUP=DISK_FILLS_AFTER_THE_INDEX, X="0.25")
    assert start(X="0.25").stdout == "0.5 compiled\n"


NUMBA_CHANGES = {
    "module gone": """
import sys, numba
numba.njit(lambda: 0)()  # lets Numba finish its own imports
sys.modules["numba.core.caching"] = None
""",
    "class gone": "del caching.CompileResultCacheImpl",
    "method gone": "del caching.Cache.load_overload, caching._Cache.load_overload",
    "constructor changed": "caching.Cache.__init__ = lambda self, function, options: None",
    "method changed": "caching.CompileResultCacheImpl.rebuild = lambda self, a, b, c: None",
    "hook ignored": """
def init(self, function, init=caching.Cache.__init__):
    self._impl_class = caching.CompileResultCacheImpl
    init(self, function)
caching.Cache.__init__ = init
""",
    "attribute renamed": """
import inspect
source = inspect.getsource(dispatcher.Dispatcher).replace("self._cache.", "self._disk.")
source = source.replace("self._cache =", "self._disk =").replace("class Dispatcher", "class New")
exec(source, vars(dispatcher))
for name in ("__init__", "compile", "stats"):
    setattr(dispatcher.Dispatcher, name, vars(dispatcher.New)[name])
""",
}


@pytest.mark.parametrize("change", NUMBA_CHANGES)
def test_kernels_run_uncached_when_numbas_private_classes_change(start, tmp_path, change):
    run = start(SETUP=NUMBA_CHANGES[change])
    assert run.stdout == "42 compiled\n"
    assert run.stderr.count("is not supported") == 1
    assert not list(tmp_path.rglob("*.nb?"))


def test_the_package_and_its_options_import_no_numba():
    check = "import sys, calibration.learning.options; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
