"""A RabbitMQ node of the test's own. MQTT, Erlang distribution and epmd listen on loopback only."""

import os
import shutil
import subprocess
from pathlib import Path

from edge.bench.embedded_broker import free_port
from tests.support import listening, wait_for

# Debian's own script. The one on the PATH changes to the system's user and folders.
SERVER = shutil.which(os.environ.get("RABBITMQ_SERVER", "/usr/lib/rabbitmq/bin/rabbitmq-server"))


class RabbitMQ:
    """Keeps its port, sessions and retained messages when it is started again."""

    def __init__(self, folder):
        self.folder, self.port, self.processes = folder, free_port(), []
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self):
        folder, epmd, distribution = self.folder, free_port(), free_port()
        (folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
        )
        environment = os.environ | {
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(epmd),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "rabbit@localhost",
            # Named from the start, or RabbitMQ tries its distribution port on every interface.
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": (
                "-sname rabbit@localhost -start_epmd false +S 1 +sbwt none "
                "-kernel inet_dist_use_interface {127,0,0,1} "
                f"inet_dist_listen_min {distribution} inet_dist_listen_max {distribution}"
            ),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "none"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder),
        }
        with (folder / "output").open("ab") as output:
            for command, port in (("epmd", epmd), (SERVER, self.port)):
                self.processes.append(
                    subprocess.Popen(
                        [command], env=environment, cwd=folder, stdout=output, stderr=output
                    )
                )
                wait_for(lambda port=port: self._listening(port), timeout=200)

    def stop(self):
        while self.processes:
            process = self.processes.pop()
            process.terminate()
            process.wait()

    def addresses(self):
        """The local addresses of its listening sockets, as /proc/net spells them."""
        pids, sockets = [process.pid for process in self.processes], set()
        for pid in pids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                pids += children.read_text().split()
            sockets |= {fd.resolve().name for fd in Path(f"/proc/{pid}/fd").iterdir()}
        tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
        rows = (line.split() for table in tables for line in table.splitlines())
        return [r[1].split(":")[0] for r in rows if r[3] == "0A" and f"socket:[{r[9]}]" in sockets]

    def _listening(self, port):
        assert self.processes[-1].poll() is None, (self.folder / "output").read_text()
        return listening(port)
