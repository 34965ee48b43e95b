"""The dashboard in a real browser."""

import re
import time
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from edge.dashboard.server import dashboard
from edge.mqtt.settings import MqttSettings
from tests import fleet
from tests.support import Subscriber, wait_for

pytestmark = pytest.mark.skipif(fleet.CHROMIUM is None, reason="chromium is not installed")
expect.set_options(timeout=30_000)

MARKUP = "<img src=x onerror=alert(1)>"
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}


@pytest.fixture(scope="module")
def browser():
    with fleet.browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A phone's page, which fails its test at any script error, alert or breach of its policy."""
    page, faults = browser.new_page(viewport=PHONE), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def visit(page, mosquitto):
    with ExitStack() as stack:

        def visit(**options):
            settings = MqttSettings(url=mosquitto.url)
            page.goto(stack.enter_context(dashboard(settings, port=0, **options)))

        yield visit


def button(scope, name):
    return scope.get_by_role("button", name=name)


def card(page, exposure_id, device="nose"):
    return page.get_by_role("article", name=f"{device}, exposure {exposure_id}", exact=True)


def teach_new(scope, gas, ppm=""):
    scope.get_by_label("New gas").fill(gas)
    scope.get_by_label("Concentration").fill(ppm)
    button(scope, "Teach").click()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_nose_is_taught_from_a_phone(page, mosquitto, spawn, tmp_path):
    url, link = mosquitto.url, tmp_path / "board"
    server = spawn("dashboard", "--mqtt", url, "--port", 0)
    page.goto(wait_for(lambda: re.search(r"http\S+/\n", server.output))[0])
    expect(page.get_by_text("No devices yet")).to_be_visible()
    labels = page.locator("#labels")
    with Subscriber(url) as nose:
        spawn("simulate", "--link", link, "--speed", 150, "--exposures", 9)
        daemon = spawn("run", "--port", link, "--mqtt", url, "--state-dir", tmp_path / "state")
        expect(card(page, 9).get_by_role("img", name="Response: 16 sensors")).to_be_visible()
        expect(page.get_by_role("img", name="Live readings")).to_be_visible()

        teach_new(card(page, 9), "ethanol", "50")
        expect(card(page, 9)).to_be_hidden()
        expect(labels).to_have_text("1")
        button(card(page, 8), "ethanol").click()
        expect(card(page, 8)).to_be_hidden()
        expect(labels).to_have_text("2")
        nose.status(labels=2, open_requests=[1, 2, 3, 4, 5, 6, 7])

        teach_new(card(page, 7), MARKUP)
        expect(button(card(page, 6), MARKUP)).to_have_text(MARKUP)
        expect(page.locator("#results")).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert fits_the_screen(page)

        button(page, "Undo").click()
        expect(labels).to_have_text("2")
        button(card(page, 7), "Skip").click()
        expect(card(page, 7)).to_be_hidden()
        button(card(page, 6), "Skip").click()
        nose.status(gases=["ethanol"], open_requests=[1, 2, 3, 4, 5])

        page.get_by_label("Sign my labels as").fill("kim")
        button(page.locator("#results"), "#9").click()
        teach_new(page.get_by_role("dialog"), "acetone")
        expect(button(page.locator("#results"), "#9")).to_contain_text("acetone")
        button(page, "Undo").click()
        expect(button(page.locator("#results"), "#9")).to_contain_text("ethanol")
        wait_for(lambda: len(nose.heard("label")) == 6)
        assert {"gas": "ethanol", "ppm": 50, "by": "kim"}.items() <= nose.heard("label")[-1].items()
        sent = nose.heard("request/label") + nose.heard("request/withdraw")
        expected = [None, None, None, "ethanol", "acetone", MARKUP]
        assert [command["expect"] for command in sent] == expected
        button(page, "Show older").click()
        expect(page.locator("#results li")).to_have_count(9)

        page.get_by_label("Sample id").fill("jar 7")
        button(page, "Announce").click()
        expect(page.locator("#announced")).to_contain_text("jar 7")
        nose.ask("freeze")
        button(card(page, 5), "ethanol").click()
        expect(card(page, 5).get_by_role("alert")).to_contain_text("frozen")

    daemon.terminate()
    expect(page.get_by_text("This device is offline")).to_be_visible()
    button(card(page, 5), "ethanol").click()
    expect(card(page, 5)).to_contain_text("to be learned when nose is back")
    server.terminate()
    assert server.wait(30) == 0
    expect(page.get_by_role("alert").filter(has_text="dashboard cannot be reached")).to_be_visible()


def test_a_fleet_is_listed_filtered_and_survives_its_broker(page, mosquitto, visit):
    page.set_viewport_size(DESKTOP)
    with fleet.Devices(mosquitto.url) as devices:
        for number in range(200):
            devices.add(f"nose-{number}", asks=[1], online=number != 3)
        devices.add("nose-42", asks=[2], sensor_health={"s2": "stuck"})
    visit()
    rows = page.locator("#devices li")
    expect(rows).to_have_count(200)
    expect(page.locator("#subtitle")).to_have_text("200 devices · 1 offline · 1 with a problem")
    expect(page).to_have_title("(201) enose")
    page.get_by_label("Filter the devices").fill("stuck")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").press("Enter")
    expect(page.get_by_role("heading", name="nose-42")).to_be_focused()
    expect(page.locator("#sensors .faulty")).to_have_text("s2stuck")
    answer = button(card(page, 2, "nose-42"), "ethanol")
    mosquitto.stop()
    expect(page.get_by_text("The broker is lost")).to_be_visible()
    expect(answer).to_be_disabled()
    mosquitto.start()
    expect(answer).to_be_enabled()
    expect(page.get_by_text("The broker is lost")).to_be_hidden()


def test_a_new_request_takes_neither_typing_nor_a_tap(page, mosquitto, visit):
    with fleet.Devices(mosquitto.url) as devices:
        devices.add("nose", asks=[1])
        visit()
        field = card(page, 1).get_by_label("New gas")
        field.fill("half typ")
        # What a finger would hit, at the moment that the new card appears.
        page.evaluate("""() => new MutationObserver(() => {
            const box = document.querySelector('.choice').getBoundingClientRect();
            window.hit ??= document.elementFromPoint(box.x + 9, box.y + 9).closest('button') ?? 0;
        }).observe(document.querySelector('#requests'), { childList: true })""")
        devices.add("nose", asks=[2, 3, 4, 5])
        expect(card(page, 5)).to_be_visible()
    assert page.evaluate("window.hit") == 0
    expect(field).to_have_value("half typ")
    expect(field).to_be_focused()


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
    button(card(page, 1, long), "3 more").click()
    expect(button(card(page, 1, long), long)).to_be_visible()
    expect(page.locator("#concerns")).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0
    assert fits_the_screen(page)


def test_a_network_that_goes_silent_is_noticed(page, visit):
    page.clock.install()
    visit()
    expect(page.locator("#link")).to_have_text("Connected")
    page.clock.pause_at(time.time() + 3600)
    expect(page.locator("#link")).to_have_text("No link")
    page.clock.resume()
    expect(page.locator("#link")).to_have_text("Connected")


def test_signing_in(page, visit):
    visit(password="correct horse")
    page.get_by_label("Password").fill("correct horse")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No devices yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("No devices yet")).to_be_visible()
