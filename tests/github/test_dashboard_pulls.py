"""The dashboard's buttons, where the proposal is a pull request."""

import pytest

from tests.dashboard.server_fixture import Served
from tests.dashboard.test_dashboard_server import form, press

pytestmark = pytest.mark.agents


@pytest.mark.parametrize(("choice", "decision"), [("accept", "accepted"), ("reject", "rejected")])
def test_a_pull_request_is_linked_and_settled_on_github(world, hub, choice, decision):
    run, served = world.order(delivery="open_pr"), Served(world)
    page = served.text("/")
    assert f'href="{run["pull_request"]}"' in page
    action, fields = form(page, choice)
    assert "Could not" not in press(served, action, fields | {"words": "No."})
    assert (world.json("log")["runs"][0]["decision"], hub.pulls()[0]["state"]) == (decision, "closed")
