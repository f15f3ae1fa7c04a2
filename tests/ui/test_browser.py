"""The app in real Chromium."""

import http.client
import json
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from recipes import start, wait_until
from studies import MANIFEST, write_example

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
MARKUP = "<img src=http://127.0.0.1:9/a> ![b](http://127.0.0.1:9/b) **c**"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def listening():
        return [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]

    folder = tmp_path_factory.mktemp("user")
    with start("ui", "--port", port, "--no-browser", cwd=folder, stdout=subprocess.DEVNULL) as process:
        wait_until(listening, process)
        assert listening() == [("127.0.0.1", port)]
        yield f"localhost:{port}"


@pytest.fixture
def page(server):
    """Any request to another host is stopped, and fails the test."""
    strays = []

    def stop(route):
        strays.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=CHROMIUM).new_context()
        context.route(lambda url: url.startswith("http") and urlsplit(url).netloc != server, stop)
        yield context.new_page()
    assert strays == []


@needs_chromium
def test_slide_upload_and_download(page, server, cli, tmp_path):
    page.goto(f"http://{server}")
    answer = page.locator(".answer")
    expect(answer).to_contain_text("Train clf, then AE")
    other_tab = page.context.new_page()
    other_tab.goto(f"http://{server}")

    slider = page.get_by_role("slider", name="Budget (s)")
    for _ in range(6):
        slider.press("PageDown")
    expect(page.get_by_label("Exact budget (s)")).to_have_value("100")
    expect(answer).to_contain_text("Train AE: that takes 75.46 s")
    expect(other_tab.locator(".answer")).to_contain_text("Train clf, then AE")

    folder = write_example(tmp_path / "mine", MANIFEST.replace("DAE-red clf", MARKUP).replace("Example", MARKUP))
    page.get_by_role("combobox", name="Study").click()
    page.get_by_role("option", name="Upload your own").click()
    page.locator("input[type=file]").set_input_files(folder / "study.toml")
    expect(page.get_by_role("alert")).to_contain_text("accuracy.csv (or accuracy.xlsx) is missing")
    page.locator("input[type=file]").set_input_files(folder / "accuracy.csv")
    expect(answer).to_contain_text(MARKUP)
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON").click()
    printed = json.loads(cli("plan", "--study", folder, "--budget=400", "--format=json").stdout)
    assert json.loads(download.value.path().read_text()) | {"command": ""} == printed | {"command": ""}

    page.get_by_text("Orders", exact=True).click()
    expect(page.locator(".js-plotly-plot").get_by_text("<img src=http").first).to_be_visible()


@needs_chromium
def test_the_html_report_draws_its_charts_offline(page, cli, tmp_path):
    cli("plan", "--budget", 400, "--output", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(4)


@pytest.mark.parametrize(("host", "accepted"), [("localhost", True), ("rebound.example", False)])
def test_only_local_host_names_get_a_session(server, host, accepted):
    connection = http.client.HTTPConnection(server)
    headers = {"Host": host, "Origin": f"http://{host}", "Connection": "Upgrade", "Upgrade": "websocket"}
    headers |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}
    connection.request("GET", "/_stcore/stream", headers=headers)
    assert (connection.getresponse().status == 101) == accepted
    connection.close()
