"""Many devices on one Mosquitto: python -m benchmarks.fleet [DEVICES]

Each simulated device has 16 sensors and three open requests, and sends a reading every second and
a status every ten. It answers at once, so the times are those of the broker and our clients.
"""

import json
import socket
import statistics
import sys
import threading
import time
from functools import partial
from itertools import count

from benchmarks.fixtures import folder_and_broker, resident_mb
from benchmarks.process import cpu_seconds
from benchmarks.timing import seconds
from edge.bench.embedded_broker import free_port
from tests import fleet
from tests.support import Process, enose, wait_for

OPEN_REQUESTS = (97, 98, 99)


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


def browse(url: str, names: list[str]) -> dict[str, float]:
    """The median time of each user action in the dashboard, at a phone's screen width."""
    times: dict[str, list[float]] = {}

    def timed(what: str, action: str, done: str) -> None:
        script = f"""async () => {{
            const start = performance.now(); {action};
            do await new Promise(requestAnimationFrame); while (!({done}));
            return performance.now() - start }}"""
        times.setdefault(what, []).append(page.evaluate(script) / 1000)

    rows, card = "document.querySelectorAll('#devices li').length", "$('#requests article')"
    with fleet.browser() as browser:
        for name in names[:5]:
            page = browser.new_page(viewport={"width": 390, "height": 844})
            page.add_init_script("$ = (selector) => document.querySelector(selector)")
            page.goto(url)
            timed("load", "", f"{rows} == {len(names)} && {card}")
            times["load"][-1] = page.evaluate("performance.now()") / 1000
            typed = f"$('#filter').value = '{name}'; $('#filter').oninput()"
            timed("filter", typed, f"{rows} == 1")
            timed("open a device", "$('#devices a').click()", f"$('#live-chart canvas') && {card}")
            page.wait_for_timeout(1000)  # the page ignores a tap on what has just appeared
            tap = f"const first = {card}; first.querySelector('.choice').click()"
            timed("tap to next request", tap, f"{card} != first")
            page.close()
    return {what: statistics.median(values) for what, values in times.items()}


def main(size: int = 200) -> None:
    names, stop, port = [f"nose-{n:04}" for n in range(size)], threading.Event(), free_port()
    with folder_and_broker() as (folder, url), fleet.Devices(url) as devices:
        devices.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        devices.client.on_message = answer
        for name in names:
            devices.add(name, OPEN_REQUESTS)
        publisher = threading.Thread(target=publish_telemetry, args=(devices, names, stop))
        publisher.start()
        server = Process(["dashboard", "--mqtt", url, "--port", port], folder / "dashboard.log")
        try:
            status = partial(enose, "status", "--mqtt", url, check=True)
            listed, took = len(status().stdout.splitlines()) - 1, seconds(status, rounds=10)
            print(f"enose status lists {listed} of {size} in {took * 1e3:.0f} ms")
            wait_for(lambda: "http" in server.output)
            for what, took in browse(f"http://127.0.0.1:{port}/", names).items():
                print(f"dashboard, {what}: {took * 1e3:.0f} ms")
            before = cpu_seconds(server.pid)
            time.sleep(10)
            cpu, memory = (cpu_seconds(server.pid) - before) / 10, resident_mb(server.pid)
            print(f"dashboard server: {cpu:.1%} of a core, {memory:.0f} MB")
        finally:
            stop.set()
            publisher.join()
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
