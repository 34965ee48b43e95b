"""Many devices on one Mosquitto: python -m benchmarks.fleet [DEVICES] [--against CHECKOUT]

Each simulated device has 16 sensors and three open requests, and sends a reading every second and
a status every ten. It answers at once, so the times are those of the broker and our clients.
Another checkout is measured in turn with this one, on the same devices and in the same browser.
"""

import json
import os
import re
import resource
import socket
import statistics
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import click

from benchmarks.fixtures import folder_and_broker, resident_mb
from benchmarks.process import cpu_seconds
from edge.terminal import table
from tests import fleet
from tests.support import Process, enose, wait_for

OPEN_REQUESTS = (97, 98, 99)
IDLE_SECONDS = 10

# A step ends when the frame that shows its result has been painted.
PAGE_HELPERS = """
    $ = (selector) => document.querySelector(selector);
    rows = () => document.querySelectorAll('#devices li').length;
    card = () => $('#requests article:has(svg, canvas)');
    painted = async (done) => {
        const deadline = performance.now() + 60000;
        do {
            await new Promise(requestAnimationFrame);
            await scheduler.postTask(() => {}, { priority: 'user-blocking' });
            if (performance.now() > deadline) throw new Error(`timed out: ${done}`);
        } while (!done());
        console.timeStamp();  // which makes the browser report its CPU time
        return performance.now();
    };
"""


def answer(client, _user, message) -> None:
    """Respond `ok` to every command."""
    prefix, _, name = message.topic.partition("/request/")
    command = json.loads(message.payload)
    if name == "label":
        client.publish(f"{prefix}/label_request/{command['exposure_id']}", b"", 1, retain=True)
    response = {"status": "ok", "transaction": command.get("transaction")}
    client.publish(f"{prefix}/response/{name}", json.dumps(response), 1)


def publish_telemetry(devices: fleet.Devices, names: list[str], stop: threading.Event) -> None:
    start = time.monotonic()
    for second in count():
        for number, name in enumerate(names):
            devices.say(name, "live", fleet.live(second), retain=False, qos=0)
            if (second + number) % 10 == 0:
                devices.say(name, "status", fleet.status(latest=fleet.result(100 + second)), qos=0)
        if stop.wait(start + second + 1 - time.monotonic()):
            return


@contextmanager
def simulated_fleet(url: str, names: list[str]):
    with fleet.Devices(url) as devices:
        devices.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        devices.client.on_message = answer
        for name in names:
            devices.add(name, OPEN_REQUESTS)
        stop = threading.Event()
        publisher = threading.Thread(target=publish_telemetry, args=(devices, names, stop))
        publisher.start()
        try:
            yield
        finally:
            stop.set()
            publisher.join()


class Checkout:
    """One version of the product, its running dashboard, and what has been measured of it."""

    def __init__(self, path: Path, folder: Path, broker: str, size: int) -> None:
        self.path, self.broker, self.size = path.resolve(), broker, size
        self.times: dict[str, list[tuple[float, float]]] = defaultdict(list)  # elapsed and CPU ms
        env = os.environ | {
            "PYTHONPATH": str(self.path),
            "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "XDG_STATE_HOME": str(folder),
        }
        self.options = {"cwd": self.path, "env": env}
        folder.mkdir()
        args = ["dashboard", "--mqtt", broker, "--port", 0]
        for _ in range(2):  # compiling, at the first start, takes memory
            self.server = Process(args, folder / "dashboard.log", **self.options)
            self.url = wait_for(lambda: re.search(r"(http\S+/)\n", self.server.output))[1]
            if not self.times:
                self.close()
                self.time_status()
        self.times.clear()

    def close(self) -> None:
        self.server.terminate()
        self.server.wait()

    def time_status(self) -> None:
        def cpu() -> float:
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        start, before = time.perf_counter(), cpu()
        listing = enose("status", "--mqtt", self.broker, check=True, **self.options).stdout
        took = 1e3 * (time.perf_counter() - start), 1e3 * (cpu() - before)
        assert len(listing.splitlines()) == 1 + self.size
        self.times["enose status"].append(took)

    def time_page(self, browser, device: str) -> None:
        """A first visit at a phone's width. The CPU time is that of the page's main thread."""
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.add_init_script(
            f"{PAGE_HELPERS} loaded = painted(() => rows() == {self.size} && card())"
        )
        devtools = page.context.new_cdp_session(page)
        devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

        reports = []
        devtools.on("Performance.metrics", reports.append)

        def cpu(report: int) -> float:
            devtools.send("Performance.getMetrics")  # so that every earlier report has arrived
            metrics = {each["name"]: each["value"] for each in reports[report]["metrics"]}
            return 1e3 * metrics["TaskDuration"]

        def step(what: str, action: str, done: str) -> None:
            page.wait_for_timeout(1000)  # as a person would, and the page ignores a hasty tap
            took = page.evaluate(f"""async () => {{
                console.timeStamp();
                const start = performance.now(); {action};
                return await painted(() => {done}) - start }}""")
            self.times[what].append((took, cpu(-1) - cpu(-2)))

        page.goto(self.url, wait_until="commit")
        self.times["load the page"].append((page.evaluate("loaded"), cpu(-1)))
        step("filter", f"$('#filter').value = '{device}'; $('#filter').oninput()", "rows() == 1")
        readings = "$('#live:not(.blank) #live-chart figure')"
        step("open a device", "$('#devices a').click()", f"{readings} && card()")
        tap = "const first = card(); first.querySelector('.choice').click()"
        step("tap to next request", tap, "card() && card() != first")
        traces = "$('#live-chart :is(svg, canvas)')"
        step("scroll to the live traces", "$('#live').scrollIntoView()", traces)
        page.close()

    def median(self, what: str) -> str:
        elapsed, cpu = map(statistics.median, zip(*self.times[what], strict=True))
        return f"{elapsed:.0f} ms ({cpu:.0f} of CPU)"


def idle_servers(checkouts: list[Checkout]) -> list[str]:
    pids = [checkout.server.pid for checkout in checkouts]
    before = {pid: cpu_seconds(pid) for pid in pids}
    time.sleep(IDLE_SECONDS)
    shares = {pid: (cpu_seconds(pid) - before[pid]) / IDLE_SECONDS for pid in pids}
    return [f"{shares[pid]:.1%} of a core, {resident_mb(pid):.0f} MB" for pid in pids]


@click.command(help=__doc__)
@click.argument("size", metavar="[DEVICES]", default=200)
@click.option("--against", type=click.Path(exists=True, path_type=Path), multiple=True)
@click.option("--rounds", default=11, show_default=True)
def main(size: int, against: tuple[Path, ...], rounds: int) -> None:
    names = [f"nose-{n:04}" for n in range(size)]
    with folder_and_broker() as (folder, url), simulated_fleet(url, names), ExitStack() as stack:
        checkouts = []
        for number, path in enumerate([Path(__file__).parents[1], *against]):
            checkouts.append(Checkout(path, folder / str(number), url, size))
            stack.callback(checkouts[-1].close)
        for checkout in checkouts * rounds:
            checkout.time_status()
        with fleet.browser() as browser:
            for checkout, device in zip(checkouts * rounds, names, strict=False):
                checkout.time_page(browser, device)
        rows = [
            [f"median of {rounds}", *(checkout.path for checkout in checkouts)],
            *([what, *(each.median(what) for each in checkouts)] for what in checkouts[0].times),
            ["server, no tab open", *idle_servers(checkouts)],
        ]
    click.echo("\n".join(table(rows)))


if __name__ == "__main__":
    main()
