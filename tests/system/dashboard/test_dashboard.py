"""The dashboard, in headless Chromium, against a real collector. Each scenario is a function in
tests/browser/dashboard, and all run in one browser."""

import functools
import gzip
import http.server
import threading

import pytest

import dashboard_fleet
from crash_reports import SYMBOLS
from finding_reports import KINDS, finding, report
from harness import run_command
from listed_fleet import running
from symbol_files import AddressBatch, send


@pytest.fixture(scope="module")
def fleet(module_collector):
    return dashboard_fleet.seed(module_collector)


@pytest.mark.parametrize("scenario", [
    "overview_shows_each_service_and_leads_to_its_profile",
    "explore_completes_labels_sorts_and_goes_back",
    "brushing_the_chart_chooses_a_time_range",
    "flame_graph_zooms_searches_and_inverts",
    "a_function_has_lines_history_callers_and_callees",
    "a_large_flame_graph_draws_what_fits_and_loads_what_was_cut",
    "compare_blames_the_function_that_grew",
    "awkward_names_stay_text",
    "every_view_has_loading_empty_and_error_states",
    "the_theme_follows_the_system_until_it_is_chosen",
    "smoothness_leads_to_the_slow_cohort_and_to_one_render_frame",
    "locks_show_holders_waiters_and_chains",
    "a_crash_has_its_group_stack_and_last_seconds",
    "missing_symbols_are_listed_and_can_be_uploaded",
    "a_timeline_zooms_pans_and_narrows_its_flame_graph",
    "a_large_timeline_draws_no_more_than_its_pixels_and_hides_no_slow_render_frame",
])
def test_view(play, module_collector, fleet, scenario):
    play(scenario, module_collector, fleet)


@pytest.mark.parametrize("scenario", [
    "crashes_are_filtered_sorted_and_paged_by_the_collector",
    "crashes_show_what_is_needed_to_fix_them",
    "crashes_are_merged_resolved_and_noted",
])
def test_crashes(play, collector, scenario):
    play(scenario, collector, dashboard_fleet.seed_crashes(collector))


def test_large_crash_group(play, collector):
    play("a_large_group_is_charted_sorted_paged_and_filtered_whole", collector,
         dashboard_fleet.seed_large_group(collector))


def test_leak(play, collector):
    play("compare_takes_the_later_release_and_shows_memory_in_bytes", collector, dashboard_fleet.seed_leak(collector))


def test_source(play, start_collector, tmp_path):
    file = tmp_path / "buildid" / (40 * "1") / "source/src/app.c"
    file.parent.mkdir(parents=True)
    file.write_text(11 * "\r\n" + '    return "<b>parsed</b>";\r\n')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            collector = start_collector("--debuginfod-url", f"http://127.0.0.1:{server.server_port}")
            send(collector, SYMBOLS.replace("app.c", "/src/app.c")).ok()
            batch = AddressBatch()
            collector.ingest(batch.add_samples([([batch.address(40 * "1", 0x110)], 1)]), "shop")
            play("a_line_shows_its_source", collector, {})
        finally:
            server.shutdown()


def test_findings(play, collector):
    collector.ingest("main 1", "api")
    title = "api 1.5 spends 4% more CPU per request than 1.4, in <b>validateCart</b>"
    report(collector, finding(1, title=title, cores=12), finding(7, is_over=True),
           *(finding(cause, KINDS[cause - 1], cores=cause) for cause in range(2, 7)))
    play("findings_are_ranked_muted_and_followed", collector, {})


def test_capture(play, module_collector):
    # As a regular expression, "web.1" would also match "web-1".
    private = ("web", "private", "library=c/0.1.0; state=recording; rate=100; steering=off")
    with running(module_collector, [("web", "web.1"), ("web", "web.2"), ("web", "web-1"), private]):
        play("a_capture_goes_to_the_chosen_instances", module_collector, {})


def test_first_use(play, start_collector, tmp_path):
    token, upload_only = (run_command("token", "--tokens", tmp_path / "tokens", "--scope", scope).stdout.strip()
                          for scope in ("read,upload", "upload"))
    collector = start_collector("--tokens", tmp_path / "tokens")
    play("a_new_user_signs_in_and_drops_a_file", collector, {"token": token, "uploadOnlyToken": upload_only})


def test_proxy(play, start_collector):
    collector = start_collector("--proxy-address", "127.0.0.1", "--proxy-grant", "* shop read")
    play("a_proxy_signs_the_user_in", collector, {"user": "<b>ann</b>@example.com"})


def test_the_page_may_load_only_its_own_files(module_collector):
    policy = module_collector.get("/").headers["Content-Security-Policy"]
    directives = dict(directive.split(" ", 1) for directive in policy.split("; "))
    assert {directives[name] for name in ("default-src", "base-uri", "form-action", "frame-ancestors")} == {"'none'"}
    assert set(directives.values()) == {"'none'", "'self'", "'script'"}


def test_files_are_compressed_and_not_sent_twice(module_collector):
    def get(**headers):
        return module_collector.request("GET", "/assets/main.js", headers=headers)

    plain = get()
    assert plain.headers["Content-Type"].startswith("text/javascript")
    assert gzip.decompress(get(**{"Accept-Encoding": "gzip, br"}).body) == plain.body
    assert [get(**{"If-None-Match": tag}).status for tag in (plain.headers["ETag"], '"older"')] == [304, 200]
    assert "other.js" in module_collector.get("/assets/other.js").problem(404)


def test_an_automatic_step_suits_the_data_and_not_the_range(module_collector, fleet):
    frames = module_collector.query("/v1/frames", step="auto", selector='{service_name="game"}')
    assert frames["step_ns"] == 50 * dashboard_fleet.MS
    assert [point["count"] for point in frames["series"][0]["points"]] == [1] * 200
