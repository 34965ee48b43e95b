import pytest

from edge.config import load_config


def test_options_win_over_the_file(tmp_path):
    path = tmp_path / "enose.toml"
    text = 'id = "a"\r\nport = "p"\r\n[mqtt]\r\nurl = "mqtt://one"\r\nusername = "u"\r\n'
    path.write_text(text, "utf-8-sig")
    config = load_config(path, "mqtt://two:99", id="b", port=None)
    assert (config.id, config.port) == ("b", "p")
    assert (config.mqtt.address, config.mqtt.username) == (("two", 99), "u")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("prot = 1", "prot"),
        ("[learner]\nlabel_brust = 1", "label_brust"),
        ('baud = "fast"', "baud"),
        ("[signal]\nthreshold = inf", "threshold"),
        ('id = "a/#"', "device id"),
        ('mqtt = "localhost"', "mqtt://HOST"),
        ('mqtt = "mqtt://localhost:port"', "port"),
        ('mqtt = "mqtt://u:hunter2@localhost"', "password_file"),
        ('[mqtt]\nca_file = "ca.pem"', "mqtts://"),
        ("\nid = ", "line 2"),
        pytest.param("baud = " + "9" * 5000, "digits", id="huge integer"),
    ],
)
def test_a_bad_config_names_its_file_and_the_cause(tmp_path, text, cause):
    path = tmp_path / "enose.toml"
    path.write_text(text + "\n")
    with pytest.raises(ValueError, match=f"enose.toml: .*{cause}") as refusal:
        load_config(path)
    assert "hunter2" not in str(refusal.value)
