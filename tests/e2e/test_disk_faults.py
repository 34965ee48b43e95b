import re
import resource
import shutil
import subprocess

import pytest

from benchmarks.kills import survive_kills
from edge.store.folder import viewing
from tests.support import ENOSE, wait_for


def test_kills_lose_no_label_and_reuse_no_id(mosquitto, tmp_path):
    tally = survive_kills(mosquitto.url, tmp_path, kills=6, seed=0)
    assert tally["acknowledged labels"] > 6
    assert not any(tally[fault] for fault in ("lost", "counted twice", "ids reused", "recoveries"))


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_label_is_written_then_synced_then_acknowledged(make_nose, broker, tmp_path):
    nose = make_nose(broker)
    nose.start()
    nose.sniff()
    trace = tmp_path / "trace"
    calls = "trace=pwrite64,fsync,fdatasync,sendto"
    command = ["strace", "-fy", "-s5000", "-e", calls, "-o", trace, "-p", str(nose.daemon.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as strace:
        if b"attached" not in strace.stderr.readline():
            pytest.skip("strace may not attach to a process here")
        assert nose.ask("label", exposure_id=1, gas="telltale")["status"] == "ok"
        strace.terminate()
    steps = {
        "written": r"pwrite64\(.*-wal>.*telltale",
        "synced": r"sync(\(.*-wal>\)| resumed>\)) += 0",
        "answered": r"sendto\(.*response/label",
    }
    lines = trace.read_text().splitlines()
    seen = [step for line in lines for step, sign in steps.items() if re.search(sign, line)]
    assert seen[-3:] == ["written", "synced", "answered"]


def test_on_a_full_disk_it_works_on_and_saves_everything_later(make_nose, broker):
    nose = make_nose(broker)
    nose.start()
    nose.sniff()
    limits = resource.prlimit(nose.daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(nose.daemon.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    assert nose.sniff("ammonia")["gas"] == "ammonia"
    assert "only in memory" in nose.ask("label", exposure_id=2, gas="a new gas")["error"]
    wait_for(lambda: "disk cannot be written" in str(nose.status()["problems"]))
    resource.prlimit(nose.daemon.pid, resource.RLIMIT_FSIZE, limits)
    nose.status(problems=[])
    nose.daemon.kill()
    nose.daemon.wait()
    with viewing(nose.state) as store:
        assert (store.ledger.progress.exposures, store.labels.get(2).event.gas) == (2, "a new gas")


def test_from_a_read_only_disk_it_classifies_with_ids_that_will_not_come_again(make_nose, broker):
    nose = make_nose(broker)
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    read_only = ["unshare", "--mount", "sh", "-c", script, nose.state]
    if subprocess.run([*read_only, "true"], capture_output=True).returncode:
        pytest.skip("a private read-only mount needs root")
    nose.start(program=[*read_only, *ENOSE])
    first = nose.sniff("ammonia")
    assert (first["gas"], first["exposure_id"] > 10**9) == ("ammonia", True)
    assert nose.ask("label", exposure_id=first["exposure_id"], gas="a")["status"] == "error"
    nose.stop()
