"""The dashboard in a real browser."""

import json
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from calibration.sources.synthetic import SyntheticArray
from edge.cli import main
from edge.config import Config
from edge.daemon.loop import Daemon
from edge.dashboard.server import dashboard
from edge.mqtt.settings import MqttSettings
from edge.protocol.messages import Air, LabelEvent
from edge.store.folder import owning
from edge.terminal import chance, estimated_ppm
from tests import fleet
from tests.device import exposure_of, open_desk
from tests.support import Subscriber, wait_for

pytestmark = pytest.mark.skipif(fleet.CHROMIUM is None, reason="chromium is not installed")
expect.set_options(timeout=30_000)

ACL = Path(__file__).parents[2] / "examples" / "mosquitto.acl"
MARKUP = "<img src=x onerror=alert(1)>"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}
# Nothing on the page ages or times out, however slow the machine is. Short timers still run.
STOP_TIME = """
    const [start, schedule] = [Date.now(), setTimeout];
    Date.now = () => start;
    window.setTimeout = (work, ms) => schedule(work, ms >= 4000 ? 1e9 : Math.min(ms, 100));
"""


@pytest.fixture(scope="module")
def browser():
    with fleet.browser() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Opens phones' pages, which fail their test at any script error, alert or breach of policy."""
    pages, faults = [], []

    def new_page(stop_time=True):
        pages.append(page := browser.new_page(viewport=PHONE, has_touch=True))
        if stop_time:
            page.add_init_script(f"{{ {STOP_TIME} }}")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        return page

    yield new_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def visit(page, mosquitto):
    with ExitStack() as stack:

        def visit(settings=None, **options):
            settings = settings or MqttSettings(url=mosquitto.url)
            page.goto(url := stack.enter_context(dashboard(settings, port=0, **options)))
            return url

        yield visit


@contextmanager
def daemon_on(state, url):
    with owning(state) as store:
        daemon = Daemon(Config(id="nose", mqtt=MqttSettings(url=url)), store)
        thread = threading.Thread(target=daemon.run)
        thread.start()
        try:
            yield
        finally:
            daemon.stop()
            thread.join()


@pytest.fixture
def asking(state):
    """A state folder that knows ethanol and toluene, from #1 and #2, and asks about #3 to #5."""
    with open_desk(state, SyntheticArray(4)) as desk:
        for gas in ["ethanol", "toluene", "ethanol", "toluene", "ethanol"]:
            result = desk.sniff(gas)
            desk.commands.trends.add_result(result, exposure_of(desk.array, gas))
        desk.ok("label", exposure_id=1, gas="ethanol", by="ann")
        desk.ok("label", exposure_id=2, gas="toluene", by="ann")
        desk.commands.trends.save()
        desk.model.commit()
    return state


def button(scope, name, **options):
    return scope.get_by_role("button", name=name, **options)


def press(scope, name, **options):
    """By the keyboard, which need not wait for a control to have stood still."""
    expect(button(scope, name, **options)).to_be_enabled()
    button(scope, name, **options).press("Enter")


def tap(control):
    """With the mouse, and again for as long as the page ignores it for having just moved."""
    element = control.element_handle()
    element.evaluate("(element) => element.addEventListener('click', () => element.tapped = true)")
    wait_for(lambda: element.click() or element.evaluate("(element) => element.tapped"))


def card(page, exposure_id, device="nose"):
    return page.get_by_role("article", name=f"{device}, exposure {exposure_id}", exact=True)


def teach_new(scope, gas, ppm=""):
    scope.get_by_label("Concentration").fill(ppm)
    scope.get_by_label("New gas").fill(gas)
    scope.get_by_label("New gas").press("Enter")


def sign(page, name):
    page.get_by_label("Sign my labels as").fill(name)


def record_updates(page):
    """A list that gets each message that the server sends to the page."""
    sent = []
    page.on("websocket", lambda ws: ws.on("framereceived", lambda m: sent.append(json.loads(m))))
    return sent


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_nose_is_taught_from_a_phone(page, mosquitto, spawn, tmp_path):
    url, link = mosquitto.url, tmp_path / "board"
    server = spawn("dashboard", "--mqtt", url, "--port", 0)
    page.goto(wait_for(lambda: re.search(r"http\S+/\n", server.output))[0])
    expect(page.get_by_text("No devices yet")).to_be_visible()
    labels, results = page.locator("#labels"), page.locator("#results")
    with Subscriber(url) as nose:
        spawn("simulate", "--link", link, "--speed", 150, "--exposures", 9)
        spawn("run", "--port", link, "--mqtt", url, "--state-dir", tmp_path / "state")
        nose.status(exposures=9)  # which a first run has to compile for
        chart = card(page, 9).get_by_role("img", name="Response: 16 sensors")
        expect(chart.locator("canvas")).to_be_visible()
        page.locator("#live").scroll_into_view_if_needed()
        expect(page.locator("#live-chart canvas")).to_be_visible()
        chart.press("ArrowDown")
        expect(card(page, 9).locator(".readout")).to_contain_text(re.compile(r"purge · s1 \S+%"))

        teach_new(card(page, 9), "ethanol", "1.250,5")
        expect(card(page, 9)).to_be_hidden()
        expect(labels).to_have_text("1")
        tap(button(card(page, 8), "ethanol"))
        expect(card(page, 8)).to_be_hidden()
        nose.status(labels=2, open_requests=[1, 2, 3, 4, 5, 6, 7])

        teach_new(card(page, 7), MARKUP)
        expect(button(card(page, 6), MARKUP)).to_have_text(MARKUP)
        expect(results).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert fits_the_screen(page)

        page.keyboard.press("Control+z")
        expect(labels).to_have_text("2")
        expect(card(page, 7)).to_be_focused()
        expect(page.locator("#toast")).to_contain_text("withdrawn")
        press(card(page, 7), "Skip")
        expect(card(page, 7)).to_be_hidden()
        press(card(page, 6), "Skip")
        nose.status(gases=["ethanol"], open_requests=[1, 2, 3, 4, 5])

        for number, gas, ppm, undone in [(9, "acetone", "", 1250.5), (8, "ethanol", "7,5", None)]:
            press(results, f"#{number}")
            teach_new(page.get_by_role("dialog"), gas, ppm)
            expect(page.locator("#toast")).to_contain_text(f"#{number} learned as {gas}")
            press(page, "Undo")
            expect(page.locator("#toast")).to_contain_text("again")
            label = nose.ask("history", before=number + 1)["entries"][0]["label"]
            assert (label["gas"], label["ppm"]) == ("ethanol", undone)
        expect(button(results, "#9")).to_contain_text("ethanol, 1\u202f250.5 ppm")
        sent = nose.heard("request/label") + nose.heard("request/withdraw")
        expected = [None, None, None, "ethanol", "acetone", "ethanol", "ethanol", MARKUP]
        assert [command["expect"] for command in sent] == expected
        press(page, "Show older")
        expect(results.locator("li")).to_have_count(9)

        page.get_by_label("Sample id").fill("jar 7")
        press(page, "Announce")
        expect(page.locator("#announced")).to_contain_text("jar 7")
        press(page, "Cancel it")
        expect(page.locator("#announced")).not_to_contain_text("jar 7")
        nose.ask("freeze")
        press(card(page, 5), "ethanol")
        expect(card(page, 5).get_by_role("alert")).to_contain_text("frozen")
    server.terminate()
    assert server.wait(30) == 0


def test_two_people_do_not_overrule_each_other_unasked(page, new_page, mosquitto, visit, asking):
    with daemon_on(asking, mosquitto.url), Subscriber(mosquitto.url) as nose:
        kim, lee = page, new_page()
        lee.goto(visit())
        sign(kim, "kim")
        sign(lee, "lee")
        expect(card(kim, 5).get_by_role("img", name="Typical of toluene")).to_be_visible()
        card(kim, 5).get_by_text("Where it falls on the map").press("Enter")
        expect(card(kim, 5).get_by_role("img", name="Map of 2 gases")).to_contain_text("#5")
        card(lee, 5).get_by_label("New gas").fill("xyl")
        press(card(kim, 5), "ethanol")
        expect(card(lee, 5)).to_contain_text("kim answered ethanol")
        press(card(lee, 5), "toluene")
        expect(lee.get_by_role("alertdialog")).to_contain_text("kim labelled #5 as ethanol")
        press(lee.get_by_role("alertdialog"), "Cancel")
        expect(card(lee, 5).locator("form")).to_have_attribute("aria-busy", "false")
        assert len(nose.heard("request/label")) == 1
        press(card(lee, 5), "toluene")
        press(lee, "Overrule")
        expect(button(kim.locator("#results"), "#5")).to_contain_text("tolueneby lee")
        press(kim, "Undo")
        expect(kim.locator("#toast")).to_contain_text("lee has changed")

        # An answer that crosses another on its way is stopped by the device.
        def answer_first(route):
            nose.ask("label", exposure_id=4, gas="toluene", by="ann")
            route.continue_()

        kim.route("**/label", answer_first, times=1)
        press(card(kim, 4), "ethanol")
        expect(kim.get_by_role("alertdialog")).to_contain_text("ann labelled #4 as toluene")
        labels = [entry["label"]["gas"] for entry in nose.ask("history", limit=2)["entries"]]
        assert labels == ["toluene", "toluene"]


def test_an_answer_is_pending_until_its_device_is_back(page, mosquitto, visit, asking):
    with daemon_on(asking, mosquitto.url):
        visit()
        expect(card(page, 5)).to_be_visible()
    expect(page.locator("#stale")).to_contain_text(re.compile("offline. It was last heard .* ago"))
    pending = page.locator("#outstanding li")
    for number in (5, 4):
        press(card(page, number), "ethanol")
        expect(pending).to_have_count(6 - number)
    visit()  # as after a restart of the dashboard
    expect(pending).to_contain_text(["#4 ethanol", "#5 ethanol"])
    expect(card(page, 3)).to_be_visible()
    with daemon_on(asking, mosquitto.url):
        expect(button(page.locator("#results"), "#5")).to_contain_text("ethanolby browser")
        expect(pending).to_have_count(0)


def test_an_answer_that_is_refused_later_says_so(page, mosquitto, visit, asking):
    with daemon_on(asking, mosquitto.url):
        visit()
        expect(card(page, 5)).to_be_visible()
    expect(page.locator("#condition")).to_have_text("offline")
    press(card(page, 5), "ethanol")
    expect(page.locator("#outstanding")).to_contain_text("Pending")
    with open_desk(asking, SyntheticArray(4)) as desk:
        desk.ok("label", exposure_id=5, gas="toluene", by="ann")
    with daemon_on(asking, mosquitto.url):
        expect(page.locator("#outstanding")).to_contain_text("Not learned by nose. Ann labelled")
    press(page, "Dismiss")
    expect(page.locator("#outstanding")).to_be_hidden()


def test_a_nose_is_looked_after_as_far_as_the_acl_allows(page, mosquitto, visit, asking, tmp_path):
    def open_tab(name):
        page.get_by_role("link", name=name).press("Enter")

    with daemon_on(asking, mosquitto.url), Subscriber(mosquitto.url) as nose:
        visit()
        open_tab("Trends")
        page.get_by_role("img", name="Running totals").press("ArrowLeft")
        expect(page.locator("#trend-charts")).to_contain_text("requests 5 · answers 2")
        press(page, "Drift")
        expect(page.get_by_role("dialog")).to_contain_text("moved since calibration")
        page.keyboard.press("Escape")
        open_tab("Care")
        page.get_by_label("Checkpoint name").fill("monday")
        press(page, "Save a checkpoint")
        press(page, "Pause")
        press(page, "Resume")
        press(page, "Record a service")
        press(page, "Record it")
        nose.status(verified=False, checkpoints=["monday"])
        open_tab("Gases")
        expect(page.get_by_role("img", name="Map of 2 gases")).to_be_visible()
        press(page, "Edit toluene")
        page.get_by_label("New name").fill(MARKUP)
        press(page, "Rename")
        expect(page.locator("#map")).to_contain_text("<img src=x")
        press(page, f"Edit {MARKUP}")
        page.get_by_label("Merge into").select_option("ethanol")
        press(page, "Merge")
        press(page.get_by_role("alertdialog"), "Merge")
        expect(page.locator("#gas-list li")).to_have_count(1)
        press(page, "Edit ethanol")
        press(page, "Forget this gas")
        assert nose.heard("request/forget") == []
        press(page.get_by_role("alertdialog"), "Forget")
        expect(page.get_by_text("not been taught any gas")).to_be_visible()
        open_tab("Care")
        press(page, "Roll back to monday")
        press(page.get_by_role("alertdialog"), "Roll back")
        nose.status(gases=["ethanol", "toluene"])
        press(page, "Delete monday")
        press(page.get_by_role("alertdialog"), "Delete")
        expect(button(page, "Delete monday")).to_be_hidden()

    # Anonymous clients get the labeller's rules.
    rules = ACL.read_text().partition("user labeller")[2].partition("\n\n")[0]
    (tmp_path / "acl").write_text(f"{rules}\ntopic write enose/+/availability\n")
    mosquitto.stop()
    expect(page.locator("#link")).to_have_text("No link")
    mosquitto.start(f"allow_anonymous true\nacl_file {tmp_path / 'acl'}")
    with fleet.Devices(mosquitto.url) as devices:
        devices.say("nose", "availability", b"online")
        press(page, "Pause")
        expect(page.locator("#toast")).to_contain_text("may not send pause")
        press(page, "OK")
        expect(page.locator("#toast")).to_be_hidden()
        page.reload()
        expect(page.locator("#denied")).to_contain_text("send: pause.")
        expect(button(page, "Pause")).to_be_disabled()
        expect(button(page, "Record a service")).to_be_enabled()
        devices.say("nose", "availability", b"offline")
        expect(page.locator("#condition")).to_have_text("offline")
    mosquitto.stop()
    mosquitto.start()
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose")
        expect(button(page, "Pause")).to_be_enabled()


def test_a_login_that_may_not_label_offers_it_only_once(page, mosquitto, visit, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite enose/#\ntopic deny enose/+/request/label\n")
    mosquitto.stop()
    mosquitto.start(f"allow_anonymous true\nacl_file {tmp_path / 'acl'}")
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", asks=[1])
        sent = record_updates(page)
        visit()
        expect(card(page, 1)).to_be_visible()
        sent.clear()
        press(card(page, 1), "ethanol")
        expect(card(page, 1)).to_contain_text("may not give labels")
        devices.add("nose", asks=[2])  # by when the broker may have hung up, and be back
        expect(card(page, 2)).to_contain_text("may not give labels")
        expect(page.locator("#link")).to_have_text("Connected")
        expect(button(card(page, 2), "toluene")).to_be_disabled()
        expect(page.locator("#outstanding")).to_be_hidden()
    assert all(update["broker"]["connected"] for update in sent if "broker" in update)
    assert all(update["devices"]["nose"] for update in sent if "devices" in update)


def test_a_typed_name_is_a_known_gas_or_one_that_is_meant(page, mosquitto, visit, asking):
    with daemon_on(asking, mosquitto.url), Subscriber(mosquitto.url) as nose:
        visit()
        expect(card(page, 5)).to_contain_text("It knew fewer than two gases at the time.")
        teach_new(card(page, 5), "Unknown")
        expect(page.get_by_role("alertdialog")).to_contain_text("Teach a gas named “Unknown”?")
        press(page.get_by_role("alertdialog"), "Cancel")
        teach_new(card(page, 5), " ETHANOL")
        expect(page.locator("#toast")).to_contain_text("#5 learned as ethanol")
        nose.ask("label", exposure_id=5, gas="ethanol", ppm=40, by="ann")
        expect(button(page.locator("#results"), "#5")).to_contain_text("by ann")
        press(page, "Undo")
        expect(page.locator("#toast")).to_contain_text("ann has changed")
        teach_new(card(page, 4), "unknown")
        press(page.get_by_role("alertdialog"), "Teach it")
        nose.status(gases=["ethanol", "toluene", "unknown"])


def test_a_fleet_is_sorted_by_trust_and_filtered(page, mosquitto, visit):
    page.set_viewport_size(DESKTOP)
    with fleet.Devices(mosquitto.url) as devices:
        for number in range(200):
            devices.add(f"nose-{number}", asks=[1], online=number != 3, verified=number != 1)
        devices.add("nose-42", asks=[2], sensor_health={"s2": "stuck"})
    visit()
    rows = page.locator("#devices li")
    expect(rows).to_have_count(200)
    expect(page.locator("#subtitle")).to_have_text("200 devices · 1 offline · 3 with a problem")
    expect(page).to_have_title("(201) enose")
    assert rows.locator("strong").all_text_contents()[:4] == [f"nose-{n}" for n in (3, 42, 1, 0)]
    page.get_by_label("Filter the devices").fill("problem")
    expect(rows).to_contain_text(["Offline", "needs service", "needs standards"])
    page.get_by_label("Filter the devices").fill("stuck")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").press("Enter")
    expect(page.get_by_role("heading", name="nose-42")).to_be_focused()
    expect(page.locator("#trust")).to_contain_text("Sensor s2 is stuck")
    expect(page.locator("#live .faulty")).to_have_text("s2stuck")


def test_nothing_looks_live_without_the_broker_or_the_server(page, mosquitto):
    def looks_live(is_live):
        expect(page.locator("#live-name")).to_have_text("Live sensors" if is_live else "Sensors")
        expect(page.locator("#condition")).to_have_text("baseline" if is_live else "state unknown")
        expect(button(card(page, 1), "ethanol")).to_be_enabled(enabled=is_live)
        if not is_live:
            expect(page.locator("#trust")).to_contain_text("Last known: good")
            expect(page.locator("#stale")).to_contain_text(
                re.compile(r"last heard \d+ (s|min) ago")
            )
            expect(page.locator("#live-note")).to_contain_text(
                re.compile(r"reading \d+ (s|min) ago")
            )

    def send_a_reading():
        expect(page.locator("#link")).to_have_text("Connected")
        with fleet.Devices(mosquitto.url) as devices:
            devices.add("nose", asks=[1])
            devices.say("nose", "live", fleet.live(0), retain=False)
        looks_live(True)

    with dashboard(MqttSettings(url=mosquitto.url), port=0) as url:
        page.goto(url)
        send_a_reading()
        card(page, 1).get_by_label("New gas").fill("half typ")
        mosquitto.stop()
        looks_live(False)
        mosquitto.start()
        send_a_reading()
        expect(card(page, 1).get_by_label("New gas")).to_have_value("half typ")
        mosquitto.stop()
        page.reload()
        looks_live(False)
        mosquitto.start()
        send_a_reading()
    expect(page.get_by_role("alert").filter(has_text="dashboard cannot be reached")).to_be_visible()
    looks_live(False)


def test_a_device_that_the_broker_has_lost_does_not_stay_on_the_page(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        for name in ("gone", "back", "other"):
            devices.add(name, asks=[1] if name == "gone" else [])
    visit()
    card(page, 1, "gone").get_by_label("New gas").fill("half typ")
    mosquitto.stop()
    expect(page.locator("#link")).to_have_text("No link")
    (mosquitto.folder / "mosquitto.db").unlink()
    mosquitto.start()
    expect(page.locator("#link")).to_have_text("Connected")
    rows = page.get_by_role("region", name="Devices").get_by_role("listitem")
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("back", latest=fleet.result(gas="methane"))
        devices.add("other")
        expect(rows.first).to_contain_text("methane")
        expect(rows.locator("strong")).to_have_text(["back", "other"])
        devices.add("gone", asks=[1])
        expect(card(page, 1, "gone").get_by_label("New gas")).to_have_value("half typ")


def test_readings_that_stop_are_not_live(new_page, mosquitto, visit):
    page = new_page(stop_time=False)
    page.clock.install()
    page.goto(visit())
    expect(page.locator("#link")).to_have_text("Connected")
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose")

        def is_live():
            devices.say("nose", "live", fleet.live(0), retain=False)
            return page.locator("#live-name").text_content() == "Live sensors"

        wait_for(is_live)
    page.clock.pause_at(time.time() + 3600)  # in which the server says nothing either
    expect(page.locator("#link")).to_have_text("No link")
    expect(page.locator("#live-note")).to_contain_text(re.compile("last reading (5\\d|60) min"))
    page.clock.resume()
    expect(page.locator("#link")).to_have_text("Connected")


def test_no_tap_acts_on_what_has_just_appeared_or_moved(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", asks=[1])
        visit()
        # The dialog's buttons open under the finger, wherever on the row it is.
        tap(button(page.locator("#results"), "#100"))
        gas = button(page.get_by_role("dialog"), "toluene").element_handle()
        click = "(gas) => gas.dispatchEvent(new MouseEvent('click', { detail: 1, bubbles: true }))"
        gas.evaluate(click)  # the second click of the same press, so no clock is raced
        tap(button(page.get_by_role("dialog"), "methane"))
        wait_for(lambda: devices.heard("request/label"))
        page.keyboard.press("Escape")

        answer = button(card(page, 1), "ethanol")
        steady = "async (control) => (await import('/static/taps.js')).isSteady(control)"
        wait_for(lambda: answer.evaluate(steady))
        answer.evaluate("""(answer) => {
            answer.style.translate = '0 30px';
            answer.dispatchEvent(new PointerEvent('pointerdown'));
            answer.dispatchEvent(new MouseEvent('click', { detail: 1, bubbles: true }));
        }""")
        assert card(page, 1).locator("form").get_attribute("aria-busy") is None
        assert [label["gas"] for label in devices.heard("request/label")] == ["methane"]


def test_a_half_typed_name_outlasts_changes_to_the_list(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", asks=[1])
        visit()
        field = card(page, 1).get_by_label("New gas")
        field.fill("half typ")
        devices.add("nose", asks=[2, 3, 4, 5])
        expect(card(page, 5)).to_be_visible()
        expect(field).to_be_focused()
        field.blur()  # as when a phone's keyboard is put away
        devices.add("another")
        devices.say("nose", "label_request/1", b"")
        devices.add("nose", asks=[6])
        expect(card(page, 6)).to_be_visible()
    expect(field).to_have_value("half typ")
    page.get_by_role("link", name="All devices").press("Enter")
    expect(page.locator("#devices li")).to_have_count(2)
    expect(field).to_have_value("half typ")


def test_open_air_is_shown_and_its_episodes_can_be_labelled(page, mosquitto, visit):
    now = datetime.now(UTC)
    past = fleet.result(flags=["episode"], started=now - timedelta(hours=3), duration_s=7200.0)
    air = Air(state="gas", exposure_id=101, since=now - timedelta(minutes=90), gas="toluene")
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", latest=past, air=air, state="sample")
        visit()
        expect(page.get_by_role("region", name="In the air now")).to_contain_text("Began 90 min")
        expect(page.locator("#air-gas")).to_have_text("toluene")
        page.locator("#timeline").get_by_title("for 2.0 h").first.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("What was #100?")
        page.keyboard.press("Escape")
        tops = [page.locator(part).bounding_box()["y"] for part in ("#open-air", "#inbox")]
        assert tops[0] < tops[1]
        press(page, "Label it")
        expect(page.locator("#correct .choice").first).to_contain_text("toluene")
        press(page.get_by_role("dialog"), "acetone")
        (label,) = wait_for(lambda: devices.heard("request/label"))
        assert (label["exposure_id"], label["gas"]) == (101, "acetone")
        fields = {"action": "learned", "gas": "acetone", "by": "ann", "model_revision": 9}
        devices.say("nose", "label", LabelEvent(exposure_id=101, time=now, **fields), retain=False)
        expect(page.locator("#air-detail")).to_contain_text("labelled by ann")
        ended = fleet.result(101, flags=["episode"], started=air.since, duration_s=540.0)
        devices.say("nose", "classification", ended, retain=False)
        expect(button(page.locator("#results"), "#101")).to_contain_text("acetoneby ann")
        devices.say("nose", "availability", b"offline")
        expect(page.locator("#air-title")).to_have_text("In the air when last measured")


def test_a_result_looks_no_surer_or_more_exact_than_it_is(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        latest = fleet.result(confidence=0.998, ppm=25.97)
        devices.add("nose", latest=latest, estimated_accuracy=0.996)
        visit()
        expect(page.locator("#amounts > *")).to_have_text([">99% sure", "≈26 ppm"])
        expect(page.locator("#results")).to_contain_text(">99% · ≈26 ppm")
        expect(page.locator("#estimate")).to_have_text(">99%")
        printed = CliRunner().invoke(main, ["status", "--mqtt", mosquitto.url, "--id", "nose"])
        assert re.search(r"ethanol >99% ~26 ppm.*accuracy +>99%", printed.output, re.DOTALL)

    shares, amounts = [0, 0.125, 0.985, 0.99, 0.991, 1], [0, 0.0347, 9.96, 125, 147.3, 994]
    script = """async ([shares, amounts]) => [
        ...shares.map((await import('/static/words.js')).chance),
        ...amounts.map((await import('/static/ppm.js')).estimatedPpm)]"""
    shown = [text.replace("≈", "~").split() for text in page.evaluate(script, [shares, amounts])]
    assert shown == [text.split() for text in (*map(chance, shares), *map(estimated_ppm, amounts))]


def test_no_known_gas_is_suggested_for_an_unknown_one(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", [99], latest=fleet.result(outcome="unknown", gas=None))
        visit()
        expect(card(page, 99).locator(".primary")).to_contain_text("ethanol")
        press(page.locator("#results"), "#100")
        expect(page.locator("#correct .choice").first).to_contain_text("ethanol")
        expect(page.locator("#correct .primary")).to_have_count(0)


def test_a_chart_gives_its_values_on_touch(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", asks=[1])
        visit()
    readout = card(page, 1).locator(".readout")
    expect(readout).to_have_text("Change from baselinesamplepurge")
    card(page, 1).locator("canvas").locator("..").tap(position={"x": 100, "y": 20})
    expect(readout).to_have_text(re.compile(r"\d+ s · sample · s\d+ \+[\d.]+%"))


def test_a_ppm_is_read_as_it_was_meant(page, visit):
    visit()
    read = """async (texts) => {
        const { readPpm } = await import('/static/ppm.js');
        return texts.map((text) => { try { return readPpm(text) } catch (e) { return e.message } });
    }"""
    clear = {"50": 50, "1,5": 1.5, "0,125": 0.125, ".5": 0.5, "1 500": 1500, "12 ppm": 12}
    clear |= {"1,500.25": 1500.25, "1.500,25": 1500.25, "1,000,000": 1e6, "1'500": 1500}
    clear |= {"1500,125": 1500.125, "1\u202f250,5": 1250.5}
    assert page.evaluate(read, list(clear)) == list(clear.values())
    assert all("two ways" in said for said in page.evaluate(read, ["1,500", "10.000"]))
    advice = [said.partition("Write ")[2] for said in page.evaluate(read, ["1,500", "2.125"])]
    assert advice == ["1500 or 1,5.", "2125 or 2.1250."]
    assert all("above 0" in said for said in page.evaluate(read, ["0", "-1", "1,2,3", "a", ","]))


def test_odd_messages_stay_text_and_fit_the_screen(page, mosquitto, visit):
    long = "W" * 64
    ragged = fleet.Trace(["a"], [0, 0, 1], [9], [[], [1, 2]])
    latest = fleet.result(gas=long, sample_id=MARKUP, flags=[MARKUP], sensor_faults={MARKUP: long})
    gases = [long, "constructor", *fleet.GASES]
    with fleet.Devices(mosquitto.url) as devices:
        devices.add(long, gases=gases, latest=latest, problems=[MARKUP], channels=[MARKUP, long])
        asked = fleet.request(1, sample_id=long, reason=MARKUP, best_guess=None, trace=ragged)
        devices.say(long, "label_request/1", asked)
        devices.say(long, "label_request/2", b"not ours")
        visit()
    press(card(page, 1, long), "3 more")
    expect(button(card(page, 1, long), long)).to_be_visible()
    expect(page.locator("#concerns")).to_have_text(MARKUP)
    expect(page.locator("#live .legend")).to_contain_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert fits_the_screen(page)


def test_signing_in_and_out(page, visit):
    visit(password="correct horse")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No devices yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("No devices yet")).to_be_visible()
    press(page, "Sign out")
    expect(page.get_by_label("Password")).to_be_visible()
