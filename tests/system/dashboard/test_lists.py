"""The dashboard's lists. The scenarios are in tests/browser/dashboard/lists.js."""

import functools
import http.server
import threading

from harness import run_command
from listed_fleet import pod_name, running, seed_recordings, seed_services
from native_builder import Batch
from orders import order
from pprof_builder import pprof


def test_services(play, collector):
    play("services_are_searched_sorted_and_paged_over_a_month", collector, seed_services(collector))


def test_recordings(play, collector):
    play("recordings_are_sorted_found_and_deleted", collector, seed_recordings(collector))


def test_reader(play, start_collector, tmp_path):
    token = run_command("token", "--tokens", tmp_path / "tokens", "--scope", "read,upload").stdout.strip()
    collector = start_collector("--tokens", tmp_path / "tokens")
    collector.token = token
    collector.ingest("main 1")
    with running(collector, [("api", "a")]):
        play("a_reader_is_offered_no_deletion_and_no_order", collector, {"token": token})


def test_instances(play, collector):
    # The names of the first service would not fit in one selector.
    with running(collector, [("checkout" if number < 120 else "search", pod_name(number)) for number in range(150)]):
        play("all_instances_are_disabled_together_and_then_do_not_capture", collector, {"pod": pod_name(107)})


def test_wide_capture(play, collector):
    with running(collector, [("api", str(number)) for number in range(51)]):
        play("a_capture_of_many_instances_says_that_its_links_are_wider", collector, {})


def test_long_names(play, collector):
    with running(collector, [("checkout", pod_name(number)) for number in range(100, 110)]):
        play("long_names_keep_what_tells_them_apart", collector, {})


def test_stopped_capture(play, collector):
    order(collector, selector='{service_name="api"}', for_="1h")
    start_ns = order(collector, selector='{service_name="api",instance="a"}', for_="10m")["order"]["created_ns"]
    for instance, name, age_ns, value in ("a", "captured", 0, 1), ("b", "other", 0, 9), ("a", "before", 10**10, 9):
        batch = Batch("api", start_ns - age_ns, 10**6, instance=instance)
        collector.ingest(batch.add_samples([(name, value * 1000)], "cpu", "nanoseconds"), None)
    with running(collector, [("api", "a"), ("api", "b")]):
        play("a_stopped_capture_stops_counting_and_leads_to_its_data", collector, {"start": start_ns // 10**9})


def test_targets(play, start_collector, tmp_path):
    profile = tmp_path / "served/fine/debug/pprof/goroutine"
    profile.parent.mkdir(parents=True)
    profile.write_bytes(pprof([("main", 1)], types=[("goroutine", "count")]))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            address = f"127.0.0.1:{server.server_port}"
            targets = (f"--scrape={address}/{name} service={name} profiles=goroutine" for name in ("fine", "gone"))
            collector = start_collector("--scrape-interval", "1s", *targets)
            play("scrape_targets_show_their_state_and_last_error", collector, {"address": address})
        finally:
            server.shutdown()
