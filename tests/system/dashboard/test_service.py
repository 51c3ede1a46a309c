"""A service's page, the fleet's functions and the list of findings: the scenarios of service.js."""

import pytest

import released_service
from access_tokens import make_token
from finding_reports import finding, report
from pprof_builder import pprof
from released_service import SECOND

START = 1_700_006_400


@pytest.fixture(scope="module")
def fleet(start_module_collector):
    collector = start_module_collector()
    released_service.send(collector, "shop", START)
    for number in range(1, 61):
        samples = [("main.main;compress/flate.deflate", number * SECOND // 10), (f"main.main;main.job{number}", SECOND)]
        collector.ingest(pprof(samples, [("cpu", "nanoseconds")], START * SECOND, 10 * SECOND), f"zip-{number}")
    collector.ingest(pprof([("main", 1)], time_ns=START * SECOND), "counts")
    report(collector, *(finding(number, service=f"zip-{number}", cores=number, age_hours=number)
                        for number in range(1, 61)))
    return collector, {"range": {"from": START, "until": START + 3600}}


@pytest.mark.parametrize("scenario", ["a_service_has_its_verdicts_routes_and_growth",
                                      "a_phone_shows_the_figures_that_matter_without_scrolling",
                                      "a_service_says_how_to_get_what_it_lacks",
                                      "a_library_leads_to_its_functions_their_services_and_explore",
                                      "findings_are_searched_sorted_and_paged"])
def test_views(play, fleet, scenario):
    play(scenario, *fleet)


def test_muting_needs_its_scope(play, start_collector, tmp_path):
    token = make_token(tmp_path / "tokens", "default", "read")
    collector = report(start_collector("--tokens", tmp_path / "tokens"), finding(1))
    play("a_reader_is_not_offered_muting", collector, {"token": token})
