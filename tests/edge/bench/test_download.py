"""`enose data fetch`, against a server on loopback."""

import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner

from edge.bench import download
from edge.cli import main

TINY = {"batch1.dat": "1;10 1:0.5 2:3\n2;20 1:1.5 2:4\n", "batch2.dat": "3;5 1:7 2:8\n"}
PUBLISHED = dict(download.BATCHES)


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A folder whose uci.zip stands in for the real URL, for a data set of two tiny batches."""
    (site := tmp_path / "site").mkdir()
    for name, text in TINY.items():
        (site / name).write_text(text)
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(download, "URL", f"http://127.0.0.1:{server.server_port}/uci.zip")
        monkeypatch.setattr(download, "BATCHES", {n: download.fingerprint(site / n) for n in TINY})
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield site
        server.shutdown()


def pack(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def fetch(*args):
    return CliRunner().invoke(main, ["data", "fetch", *map(str, args)])


def cached():
    return {path.name: path.read_text() for path in download.cache_folder().iterdir()}


def test_it_downloads_once_and_again_only_to_repair_the_cache(site):
    pack(site / "uci.zip", TINY)
    result = fetch()
    assert (result.exit_code, result.stdout) == (0, f"{download.cache_folder()}\n")
    assert cached() == TINY
    assert "Downloading" not in fetch().stderr
    (download.cache_folder() / "batch2.dat").write_text("3;5 1:7")
    assert "Downloading" in fetch().stderr
    assert cached() == TINY


def test_an_archive_on_disk_may_lack_ppm_and_keep_its_files_anywhere(tmp_path):
    files = {"Dataset/batch1.dat": "2 1:1.50 2:4\r\n1 1:.5 2:3\r\n", "../batch2.dat": "3 1:7 2:8"}
    archive = pack(tmp_path / "224.zip", files | {"../notes": "x"})
    assert fetch(archive, "--to", tmp_path / "to" / "uci").exit_code == 0
    assert sorted(p.name for p in (tmp_path / "to").rglob("*")) == [*TINY, "uci"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"batch1.dat": TINY["batch1.dat"]}, "no batch2.dat"),
        (TINY | {"batch2.dat": "3 1:7 2:8.1"}, "batch2.dat does not hold the published values"),
        (TINY | {"batch2.dat": TINY["batch1.dat"]}, "2 rows, not 1"),
        (TINY | {"batch2.dat": "<html>"}, ": batch2.dat, line 1"),
    ],
)
def test_a_wrong_archive_changes_nothing(site, files, message):
    fetch(pack(site / "good.zip", TINY))
    result = fetch(pack(site / "bad.zip", files))
    assert result.exit_code == 1
    assert message in result.stderr
    assert cached() == TINY


def test_a_missing_cut_or_oversized_download_says_what_to_do(site, monkeypatch):
    assert "enose data fetch FILE.zip" in fetch().stderr
    whole = pack(site / "uci.zip", TINY).read_bytes()
    (site / "uci.zip").write_bytes(whole[:-30])
    assert "not a whole zip" in fetch().stderr
    monkeypatch.setattr(download, "MAX_BYTES", 10)
    assert "it is over" in fetch().stderr
    assert cached() == {}


def test_a_bug_is_not_reported_as_a_wrong_archive(site, monkeypatch):
    archive = pack(site / "uci.zip", TINY)
    monkeypatch.setattr(download, "read_uci", lambda path: int("bug"))
    for args in ([], [archive]):
        assert type(fetch(*args).exception) is ValueError


def test_a_damaged_file_name_in_the_archive_is_refused(site):
    archive = pack(site / "uci.zip", TINY | {"é": ""})
    archive.write_bytes(archive.read_bytes().replace("é".encode(), b"\xff\xff"))
    assert "not a whole zip" in fetch(archive).stderr


def test_a_malformed_url_is_refused():
    assert "cannot download" in fetch("http://[127.0.0.1/uci.zip").stderr


def test_the_real_batches_have_the_published_fingerprints(uci):
    assert {name: download.fingerprint(uci / name) for name in PUBLISHED} == PUBLISHED
