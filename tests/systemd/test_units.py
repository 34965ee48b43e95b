import re
import shutil
import subprocess
from pathlib import Path

import pytest

from edge.config import load_config

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNITS = ["enose.service", "enose@.service"]
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def analyze(*args):
    return subprocess.run(["systemd-analyze", *args], capture_output=True, text=True)


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_verifies_without_a_warning(tmp_path, unit):
    text = (SYSTEMD / unit).read_text()  # `verify` wants the program to be there
    (tmp_path / unit).write_text(text.replace("/opt/enose/current/bin/enose", "/bin/true"))
    result = analyze("verify", tmp_path / unit)
    assert result.returncode == 0
    assert "enose" not in result.stdout + result.stderr


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_scores_2_or_less(unit):
    result = analyze("security", "--offline=true", SYSTEMD / unit)
    assert float(re.search(r"Overall exposure level .*: ([\d.]+)", result.stdout)[1]) <= 2.0


def test_the_template_differs_only_in_what_is_named_after_its_array():
    single, template = ((SYSTEMD / unit).read_text().splitlines() for unit in UNITS)
    different = [b.partition("=")[0] for a, b in zip(single, template, strict=True) if a != b]
    assert different == ["Description", "ExecStart", "StateDirectory", "LoadCredential"]


def test_the_example_config_loads_with_and_without_its_commented_keys(tmp_path):
    assert load_config(SYSTEMD / "enose.toml").wire.valves is None
    (tmp_path / "all.toml").write_text(
        re.sub(r"(?m)^#(?! )", "", (SYSTEMD / "enose.toml").read_text())
    )
    assert load_config(tmp_path / "all.toml").wire.valves.sample_seconds == 60


@pytest.mark.parametrize(("unit", "config"), [(UNITS[0], "enose"), (UNITS[1], "left")])
def test_the_password_is_found_inside_the_unit_and_outside(tmp_path, monkeypatch, unit, config):
    text = (SYSTEMD / unit).read_text().replace("%i", config)
    stored = tmp_path / re.search(r"LoadCredential=mqtt-password:/(.*)", text)[1]
    path, given = tmp_path / f"etc/enose/{config}.toml", tmp_path / "run/mqtt-password"
    for file in (stored, path, given):
        file.parent.mkdir(parents=True)
    path.write_text('[mqtt]\nurl = "mqtt://lab@localhost"')
    assert load_config(path).mqtt.login() == ("lab", None)
    stored.write_text("secret\n")
    outside = load_config(path).mqtt
    assert outside.login() == ("lab", "secret")
    assert load_config(path, "mqtt://lab@elsewhere").mqtt.login() == ("lab", None)

    stored.unlink()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(given.parent))
    given.write_text(re.search(r"SetCredential=mqtt-password:(.*)", text)[1].replace("\\n", "\n"))
    assert load_config(path).mqtt.login() == ("lab", None)
    given.write_text("secret")
    assert outside.login() == ("lab", "secret")


def test_the_udev_rule_keeps_modemmanager_from_an_arduino():
    (rule,) = re.findall(r"(?m)^[^#].*", (SYSTEMD / "70-enose.rules").read_text())
    keys = dict(re.fullmatch(r'(\S+=)"(.*)"', part).groups() for part in rule.split(", "))
    assert "2341" in keys["ATTRS{idVendor}=="].split("|")
    assert keys["ENV{ID_MM_DEVICE_IGNORE}="] == "1"
