"""Starting the app, for this machine only."""

import os
from pathlib import Path

from streamlit import net_util
from streamlit.web.cli import main as streamlit_command

from planner.study.folder import load_study

STUDY_VARIABLE = "PLANNER_UI_STUDY"
MAX_UPLOAD_MEGABYTES = 16

# Streamlit's own defaults would listen on every interface, accept any host name and report usage.
_SETTINGS = {
    "server.address": "127.0.0.1",
    "server.showEmailPrompt": "false",
    "server.maxUploadSize": str(MAX_UPLOAD_MEGABYTES),
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": "false",
    "client.toolbarMode": "viewer",
    "client.showErrorLinks": "false",
    "runner.magicEnabled": "false",
    "runner.fastReruns": "false",  # With them, two runs change one what-if at once.
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#3A96D0",
}
_HOSTS = ("localhost", "127.0.0.1")


def serve(study: str | None, port: int | None, *, open_browser: bool) -> None:
    """Run Streamlit in this process, until it is stopped."""
    if study is not None:
        opened = load_study(study)
        os.environ[STUDY_VARIABLE] = opened.bundled_as or os.path.abspath(opened.folder or study)
    settings = _SETTINGS | ({"server.port": str(port)} if port else {})
    settings |= {} if open_browser else {"server.headless": "true"}
    options = [
        *(f"--{name}={value}" for name, value in settings.items()),
        *(f"--server.allowedHosts={h}" for h in _HOSTS),
    ]
    forbid_address_lookups()
    script = Path(__file__).with_name("streamlit_app.py")
    streamlit_command.main(["run", str(script), *options], prog_name="planner ui")


def forbid_address_lookups() -> None:
    """To judge another site's websocket, Streamlit would ask the internet for this machine's address.

    No setting stops that. The app listens on loopback only, so there is no such address to allow.
    """
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
