"""The installer, under a scratch root. This machine's users and services are not touched."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

INSTALL = Path(__file__).parents[2] / "systemd" / "install.sh"
PYTHON = "/usr/bin/python3"  # the one running the tests may be out of the service user's reach

# A release that only notes how it was called: the real one takes minutes to install and compile.
STAND_IN = """
import os, sys
def main():
    with open(os.environ["NUMBA_CACHE_DIR"] + "/calls", "a") as calls:
        print({version}, os.getuid(), *sys.argv[1:], file=calls)
    if sys.argv[1] == "export":
        open(sys.argv[2], "wb").write(open(sys.argv[4] + "/state.db", "rb").read())
"""


@pytest.fixture
def root():
    """Not under pytest's own folder, which the service's user could not enter."""
    if os.getuid() != 0 or not (shutil.which("systemd-sysusers") and shutil.which("setpriv")):
        pytest.skip("needs root, systemd-sysusers and setpriv")
    if not shutil.which(PYTHON) or subprocess.run([PYTHON, "-c", "import ensurepip"]).returncode:
        pytest.skip("needs python3-venv")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def stand_in(folder, version):
    info = f"enose_edge-{version}.dist-info"
    with zipfile.ZipFile(folder / f"enose_edge-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", STAND_IN.format(version=version))
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: enose-edge\nVersion: {version}\n"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\nenose = stand_in:main\n")
        wheel.writestr(f"{info}/RECORD", "")
    return folder


def install(root, wheels):
    command = [INSTALL, "--root", root, "--wheels", wheels, "--python", PYTHON]
    return subprocess.run(command, capture_output=True, text=True)


def test_install_then_a_failed_upgrade_then_a_good_one(root, tmp_path):
    result = install(root, stand_in(tmp_path, 1))
    assert result.returncode == 0, result.stderr
    calls, current = root / "var/cache/enose/calls", root / "opt/enose/current"
    uid, first = (root / "var/lib/enose").stat().st_uid, current.resolve()
    assert uid != 0
    assert calls.read_text() == f"1 {uid} run --warm-up\n"
    assert (root / "usr/local/bin/enose").resolve() == first / "bin/enose"
    for path in ("systemd/system/enose@.service", "udev/rules.d/70-enose.rules"):
        assert (root / "etc" / path).is_file()

    assert (root / "etc/credstore").stat().st_mode & 0o777 == 0o700

    back_off = root / "etc/systemd/system/enose.service.d/back-off.conf"
    back_off.parent.mkdir()
    back_off.touch()
    (root / "etc/enose/enose.toml").write_text("mine")
    for name in ("enose", "enose-lab"):
        (root / "var/lib" / name).mkdir(exist_ok=True)
        (root / "var/lib" / name / "state.db").write_text(name)
    (root / "var/lib/enose/state.db").chmod(0)
    result = install(root, stand_in(tmp_path, 2))
    assert result.returncode == 1
    assert "nothing was upgraded" in result.stderr
    assert set(current.parent.iterdir()) == {current, first}

    (root / "var/lib/enose/state.db").chmod(0o644)
    assert install(root, tmp_path).returncode == 0
    assert set(current.parent.iterdir()) - {current, first} == {current.resolve()}
    newest = [call.split()[:3] for call in calls.read_text().splitlines()[-3:]]
    assert newest == [["2", str(uid), "run"], ["1", str(uid), "export"], ["1", str(uid), "export"]]
    assert {"enose", "enose-lab"} <= {b.read_text() for b in (root / "var/backups/enose").iterdir()}
    assert (root / "etc/enose/enose.toml").read_text() == "mine"
    assert not back_off.exists()
