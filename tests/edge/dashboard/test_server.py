"""The dashboard server's access control, error responses and message buffer."""

import http.client
import re
import socket
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner

from edge.cli import main
from edge.dashboard import feed, guard
from edge.dashboard.assets import STATIC
from edge.dashboard.server import dashboard
from edge.mqtt.fleet import Update
from edge.mqtt.settings import MqttSettings
from tests import fleet

PASSWORD = "correct hörse"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}
LABEL = "/api/devices/a/label"


def fetch(url, path, body=None, **headers):
    """As the page itself would, but for the given headers. None leaves one out."""
    headers = {"Origin": url.rstrip("/")} | headers
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    sent = {name: value for name, value in headers.items() if value is not None}
    connection.request("GET" if body is None else "POST", path, body and body.encode(), sent)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


@pytest.fixture
def url(broker):
    with dashboard(MqttSettings(url=broker), port=0) as url:
        yield url


def test_other_sites_are_refused(url):
    assert url.startswith("http://127.0.0.1:")
    assert fetch(url, "/api/updates", **UPGRADE).status == 101
    for origin in ("http://other.example", "http://127.0.0.1:1", "null", None):
        assert fetch(url, LABEL, "{}", Origin=origin).status == 403
        assert fetch(url, "/api/updates", Origin=origin, **UPGRADE).status == 403
    for host in ("rebound.example", "localhost.example", "127.0.0.1.example", "[", "a:b"):
        assert (
            fetch(url, "/api/updates", Host=host, Origin=f"http://{host}", **UPGRADE).status == 403
        )
    page = fetch(url, "/", Host="localhost:9000", Origin=None)  # as through an SSH tunnel
    assert page.status == 200
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")


def test_bad_requests_are_refused_with_a_reason(url):
    for body, status, words in [
        ("[", 400, "object"),
        ('{"gas": ' + "[" * 4000, 400, ""),
        ('{"exposure_id": 1, "gas": ""}', 400, "not blank"),
        (" " * 5000, 413, "4096"),
        ('{"exposure_id": 1, "gas": "ethanol"}', 409, "no "),
    ]:
        response = fetch(url, LABEL, body)
        assert (response.status, words in response.text) == (status, True)
    assert fetch(url, "/api/devices/a/reset", "{}").status == 404
    assert fetch(url, "/static/../server.py").status in (403, 404)


def test_the_page_preloads_its_modules_and_a_cached_one_is_not_sent_again(url):
    needed = ["app.js"]
    for name in needed:
        imports = re.findall(r'^import .*"\./(.+)";', (STATIC / name).read_text(), re.MULTILINE)
        needed += set(imports) - set(needed)
    preloaded = re.findall(r'modulepreload" href="static/(.+)"', fetch(url, "/").text)
    assert set(preloaded) == set(needed[1:])
    cached = {"If-None-Match": fetch(url, "/static/app.js").getheader("ETag")}
    assert fetch(url, "/static/app.js", **cached).status == 304
    assert fetch(url, "/static/dom.js", **cached).status == 200


def test_a_bug_is_not_reported_as_a_bad_request(url, monkeypatch):
    monkeypatch.setattr("edge.dashboard.api.make_command", lambda *_: int("bug"))
    assert fetch(url, LABEL, "{}").status == 500


def test_the_password_guards_all_data(broker, monkeypatch):
    with dashboard(MqttSettings(url=broker), port=0, password=PASSWORD) as url:
        assert fetch(url, "/api/updates", **UPGRADE).status == 401
        assert fetch(url, LABEL, "{}").status == 401
        accepted = fetch(url, "/sign-in", PASSWORD).getheader("Set-Cookie")
        assert "HttpOnly" in accepted
        assert "SameSite=Strict" in accepted
        cookie = accepted.partition(";")[0]
        assert fetch(url, "/api/updates", Cookie=cookie, **UPGRADE).status == 101
        assert fetch(url, "/api/session", Cookie=cookie + "é").status == 401
        assert fetch(url, LABEL, "{}", Cookie=cookie, Origin="http://other.example").status == 403
        other = fetch(url, "/sign-in", PASSWORD).getheader("Set-Cookie").partition(";")[0]
        assert fetch(url, "/sign-out", "", Cookie=cookie).status == 204
        assert [fetch(url, "/api/session", Cookie=c).status for c in (cookie, other)] == [401, 204]
        monkeypatch.setattr(guard, "RETRY_SECONDS", 1000)
        assert fetch(url, "/sign-in", "a guess").status == 401
        assert fetch(url, "/sign-in", PASSWORD).status == 429


def test_the_command_refuses_what_is_unsafe_or_impossible(broker, tmp_path):
    def refusal(*args):
        outcome = CliRunner().invoke(main, ["dashboard", "--mqtt", broker, *map(str, args)])
        assert outcome.exit_code == 1
        return outcome.stderr

    short = tmp_path / "password"
    short.write_text("secret\n")
    assert "--password-file" in refusal("--host", "0.0.0.0")
    assert "--password-file" in refusal("--host", "")
    assert "at least 8" in refusal("--password-file", short)
    assert "secret" not in refusal("--password-file", short)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in refusal("--port", taken.getsockname()[1])


def test_a_password_file_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n", "utf-8-sig")
    assert guard.read_password(tmp_path / "password") == PASSWORD


def test_the_feed_is_bounded(monkeypatch):
    kept = feed.Feed()
    for second in range(1000):
        kept.add(Update("a", "live", fleet.live(second)))
    mark, news = kept.since("a", 0)
    assert len(news["live"]) == feed.KEPT["live"]
    assert kept.since("a", mark) == (mark, {})
    monkeypatch.setattr(feed, "MAX_BYTES", 50_000)
    names = [f"d{number}" for number in range(1000)]
    for name in names:
        kept.add(Update(name, "live", fleet.live(0)))
    held = [raw for name in ["a", *names] for raw in kept.since(name, 0)[1].get("live", [])]
    assert 0 < sum(map(len, held)) <= 50_000
