"""The main flows, in Firefox."""

import pytest

import dashboard_fleet
from access_tokens import make_token
from dashboard_scenarios import MAIN_FLOWS, player


@pytest.fixture(scope="module")
def play():
    with player("firefox") as play:
        yield play


@pytest.fixture(scope="module")
def fleet(module_collector):
    return dashboard_fleet.seed(module_collector)


@pytest.mark.parametrize("scenario", ["overview_shows_each_service_and_leads_to_its_profile", *MAIN_FLOWS,
                                      "awkward_names_stay_text"])
def test_view(play, module_collector, fleet, scenario):
    play(scenario, module_collector, fleet)


def test_crashes(play, collector):
    play("crashes_are_merged_resolved_and_noted", collector, dashboard_fleet.seed_crashes(collector))


def test_first_use(play, start_collector, tmp_path):
    token, upload_only = (make_token(tmp_path / "tokens", "default", scopes) for scopes in ("read,upload", "upload"))
    collector = start_collector("--tokens", tmp_path / "tokens")
    play("a_new_user_signs_in_and_drops_a_file", collector, {"token": token, "uploadOnlyToken": upload_only})
