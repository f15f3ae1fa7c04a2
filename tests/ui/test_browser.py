"""The app in real Chromium, in a window 800 px wide."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from studies import MANIFEST, MATRIX, write_example

from planner.study.gallery import Gallery

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "<img src=http://127.0.0.1:9/a> ![b](http://127.0.0.1:9/b) **c**"
PAPER = "?study=paper-fashion-mnist"
pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(folder, port):
    command = [sys.executable, "-P", "-c", "from planner.cli import main; main()"]
    command += ["ui", folder.name, f"--port={port}", "--no-browser"]
    with subprocess.Popen(command, cwd=folder.parent, stdout=subprocess.DEVNULL) as process:
        try:
            listening, deadline = [], time.monotonic() + 60
            while not listening and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.1)
                listening = [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]
            assert listening == [("127.0.0.1", port)]
            yield f"localhost:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_example(tmp_path_factory.mktemp("a user") / "mine")


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, free_port()) as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """Any request to another host is stopped, and fails the test."""
    strays = []

    def stop(route):
        strays.append(route.request.url)
        route.abort()

    with browser.new_context(viewport={"width": 800, "height": 900}) as context:
        context.route(re.compile("^https?://(?!localhost:)"), stop)
        yield context.new_page()
    assert strays == []


def box(page, label):
    return page.get_by_role("textbox", name=label)


def enter(page, label, text):
    box(page, label).fill(text)
    box(page, label).press("Enter")


def choose(page, label, option):
    menu = page.get_by_role("combobox", name=label)
    menu.scroll_into_view_if_needed()
    page.wait_for_timeout(300)  # The end of a scroll closes any open menu.
    menu.click()
    page.get_by_role("option", name=option, exact=True).click()


def download(page, kind):
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as arrival:
        page.get_by_role("menuitem", name=kind).click()
    return arrival.value.path().read_text()


def test_back_and_forward(page, server):
    answer = page.locator(".answer")
    page.goto(f"http://{server}/{PAPER}")
    states = [("Train clf, then AE", "400s"), ("Train AE:", "100s")]
    expect(answer).to_contain_text(states[0][0])
    enter(page, "Exact budget", "100s")
    expect(answer).to_contain_text(states[1][0])
    choose(page, "Study", "mnist")
    expect(answer).to_contain_text("L2 1.5")
    states.append((answer.inner_text(), "100s"))
    for move, (headline, budget) in zip(
        ["back", "back", "forward", "forward"], [*states[1::-1], *states[1:]], strict=True
    ):
        getattr(page, f"go_{move}")()
        expect(answer).to_contain_text(headline)
        expect(box(page, "Exact budget")).to_have_value(budget)
    expect(page.get_by_role("combobox", name="Study")).to_have_value("mnist")


def test_quick_moves_of_the_slider_all_count_and_leave_other_tabs_alone(page, server):
    other_tab = page.context.new_page()
    for tab in other_tab, page:
        tab.goto(f"http://{server}/{PAPER}&budget=450")
        expect(tab.locator(".answer")).to_contain_text("37.09%")
    page.get_by_role("slider", name="Budget").focus()
    for pause in 600, 0, 250, 0, 210, 0, 220:
        page.keyboard.press("ArrowLeft")
        page.wait_for_timeout(pause)
    expect(box(page, "Exact budget")).to_have_value("100s")
    expect(page.locator(".answer")).to_contain_text("Train AE: that takes 75.46 s")
    expect(other_tab.locator(".answer")).to_contain_text("37.09%")


def test_labels_follow_the_study_and_the_radius(page, server):
    page.goto(f"http://{server}/{PAPER}&view=evidence")
    matrix, replaced = (page.get_by_role("combobox", name=n) for n in ("Attack in the matrix", "Attack to replace"))
    choose(page, "Attack in the matrix", "CW, no radius")
    expect(page.locator(".matrix .aimed").first).to_have_text("6.5")
    expect(replaced).to_have_value("PGD at L2 0.25")
    choose(page, "Study", "fashion-mnist")
    for choice in matrix, replaced:
        expect(choice).to_have_value("PGD at L2 1.0, 1,000 images")
    expect(page.get_by_text("You chose cw, which is not on offer here")).to_be_visible()
    choose(page, "Attack to replace", "Joint attacks at L2 1.0")
    expect(page.get_by_text("Joint attacks at L2 1.0. Replacement")).to_be_visible()
    enter(page, "Exact radius", "0.5")
    expect(page.get_by_text("Joint attacks at L2 0.5. Replacement")).to_be_visible()
    expect(replaced).to_have_value("Joint attacks at L2 0.5")


def test_a_download_straight_after_typing_or_a_restart_is_the_plan_on_screen(page, folder, cli):
    def printed(budget):
        return cli("plan", "--budget", budget, "--format=json").stdout

    with serving(folder, port := free_port()) as address:
        page.goto(f"http://{address}/{PAPER}")
        for budget in "100", "7m":
            box(page, "Exact budget").fill(budget)
            assert download(page, "JSON") == printed(budget)
        assert download(page, "JSON") == printed("7m")
        assert "37.09%" in download(page, "HTML report")
    expect(page.get_by_role("button", name="Download")).to_be_disabled()
    with serving(folder, port):
        assert download(page, "JSON") == printed("7m")


def test_an_edited_folder_shows_by_itself_and_keeps_the_what_if(page, server, folder):
    write_example(folder)
    page.goto(f"http://{server}")
    box(page, "Exact budget").fill("350")
    page.get_by_role("button", name="Pin to compare").click()
    expect(page.get_by_role("row", name="Budget")).to_contain_text("350s350s")
    write_example(folder, matrix=MATRIX.replace("8.8", "9.99"))
    expect(page.locator(".answer")).to_contain_text("9.99%")
    expect(page.get_by_role("row", name="Holds")).to_contain_text("8.80%")
    expect(box(page, "Exact budget")).to_have_value("350")


def test_an_upload_stays_text_and_downloads(page, server, cli, tmp_path):
    mine = write_example(tmp_path / "mine", MANIFEST.replace("DAE-red clf", MARKUP).replace("Example", MARKUP))
    page.goto(f"http://{server}/?study=upload")
    page.locator("input[type=file]").set_input_files(mine / "study.toml")
    expect(page.get_by_role("alert")).to_contain_text("accuracy.csv (or accuracy.xlsx) is missing")
    expect(page.locator("input[type=file]")).to_have_count(1)  # The emptied box lingers for a moment.
    page.locator("input[type=file]").set_input_files(mine / "accuracy.csv")
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    printed = json.loads(cli("plan", "--study", mine, "--budget=400", "--format=json").stdout)
    assert json.loads(download(page, "JSON")) | {"command": ""} == printed | {"command": ""}
    page.get_by_text("Orders", exact=True).click()
    expect(page.locator(".js-plotly-plot").get_by_text("<img src=http").first).to_be_visible()


def test_files_that_are_uploaded_together_all_arrive(page, server, tmp_path):
    page.goto(f"http://{server}/?study=upload")
    page.locator("input[type=file]").set_input_files(sorted(write_example(tmp_path).iterdir()))
    expect(page.locator(".answer")).to_contain_text("Train clf, then dae, then DAE-red clf")


PIXEL = """image => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""


def test_a_colour_gallery_shows_the_change_and_the_answer(page, server, folder):
    original = np.full((1, 32, 32, 3), (200, 30, 60), np.uint8)
    example = np.full((1, 1, 32, 32, 3), (190, 40, 60), np.uint8)
    gallery = Gallery(["none"], ["cat"], original, example, np.array([[1.77]]), np.array([["truck"]]))
    (folder / "gallery.npz").write_bytes(gallery.to_bytes())
    page.goto(f"http://{server}/?view=evidence")
    expect(page.locator(".tile span")).to_have_text(["cat", "L2 1.77", "read as truck"])
    images = page.locator(".tile img").all()
    assert [image.evaluate(PIXEL) for image in images] == [[200, 30, 60], [0, 255, 128], [190, 40, 60]]
    assert min(image.bounding_box()["width"] for image in images) >= 64


LEAST_LEGIBLE = """() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const light = (rgb) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, at) => {
        const value = rgb[at] / 255;
        return sum + weight * (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    }, 0.05);
    const paper = channels(getComputedStyle(document.querySelector(".stApp")).backgroundColor);
    const nodes = document.querySelectorAll(".stMain :is(.note, .main-svg text, tbody td, .tile span)");
    const found = [...nodes].map((node) => {
        const style = getComputedStyle(node), ink = channels(node.tagName == "text" ? style.fill : style.color);
        const back = node.style.background ? channels(style.backgroundColor) : paper;
        const alpha = style.opacity * (ink[3] ?? 1) * style.fillOpacity;
        const ratio = light(back.map((value, at) => alpha * ink[at] + (1 - alpha) * value)) / light(back);
        return [parseFloat(style.fontSize), Math.max(ratio, 1 / ratio)];
    });
    return [0, 1].map((at) => Math.min(...found.map((pair) => pair[at])));
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_view_can_be_read(page, server, scheme):
    page.emulate_media(color_scheme=scheme)
    for view, charts in ("plan", 4), ("orders", 2), ("evidence", 2):
        page.goto(f"http://{server}/?study=fashion-mnist&view={view}")
        expect(page.locator(".js-plotly-plot .xtitle")).to_have_count(charts)
        size, contrast = page.evaluate(LEAST_LEGIBLE)
        assert (size >= 12, contrast >= 4.5) == (True, True), (view, size, contrast)
        assert page.locator(".stMain").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_the_html_report_draws_its_charts_offline(page, cli, tmp_path):
    cli("plan", "--study=fashion-mnist", "--budget", 400, "--output", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
    assert page.locator(".tile img").first.evaluate("image => image.naturalWidth") == 28


@pytest.mark.parametrize(("host", "accepted"), [("localhost", True), ("rebound.example", False)])
def test_only_local_host_names_get_a_session(server, host, accepted):
    connection = http.client.HTTPConnection(server)
    headers = {"Host": host, "Origin": f"http://{host}", "Connection": "Upgrade", "Upgrade": "websocket"}
    headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
    connection.request("GET", "/_stcore/stream", headers=headers)
    assert (connection.getresponse().status == 101) == accepted
    connection.close()
