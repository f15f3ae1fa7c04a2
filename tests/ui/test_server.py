from streamlit import net_util
from streamlit.web.server.server_util import is_url_from_allowed_origins

from planner.ui.server import forbid_address_lookups


def test_judging_another_sites_websocket_looks_up_no_address(monkeypatch):
    asked = []
    for name in "get_external_ip", "get_internal_ip":
        monkeypatch.setattr(net_util, name, lambda name=name: asked.append(name))
    assert not is_url_from_allowed_origins("http://elsewhere.example")
    assert len(asked) == 2
    forbid_address_lookups()
    assert not is_url_from_allowed_origins("http://elsewhere.example")
    assert len(asked) == 2
