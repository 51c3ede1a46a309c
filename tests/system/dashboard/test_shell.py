"""What surrounds the dashboard's views: users, the filter, times, links and uploads."""

import base64
import json

import pytest

from crash_reports import SYMBOLS, dump
from harness import run_command
from heap_files import ONE_PROCESS, START
from pprof_builder import pprof
from symbol_files import compile_program


def encoded(files):
    return {name: base64.b64encode(body.encode() if isinstance(body, str) else body).decode()
            for name, body in files.items()}


@pytest.mark.parametrize("scenario", [
    "signing_out_leaves_nothing_even_while_the_collector_is_stopped",
    "an_expired_token_gives_the_view_back_only_to_its_tenant",
    "another_user_of_the_proxy_does_not_finish_an_upload",
    "a_read_token_is_offered_no_upload",
])
def test_users(play, start_collector, tmp_path, scenario):
    file = tmp_path / "tokens"
    grants = {"first": ("one", "read,upload"), "again": ("one", "read,upload"), "second": ("two", "read,upload"),
              "reading": ("three", "read")}
    tokens = {name: run_command("token", "--tokens", file, "--tenant", tenant, "--scope", scopes).stdout.strip()
              for name, (tenant, scopes) in grants.items()}
    collector = start_collector("--tokens", file, "--proxy-address", "127.0.0.1",
                                "--proxy-grant", "ann@example.com one read,upload",
                                "--proxy-grant", "bob@example.com two read,upload")
    for name, service, body in ("first", "secret-shop", "main;secret_sauce 3"), ("second", "open-market", "main 1"):
        collector.ingest(body, service, rate=100, headers={"Authorization": f"Bearer {tokens[name]}"})
    play(scenario, collector, {**tokens, "file": str(file), "pid": collector.process.pid})


@pytest.mark.parametrize("scenario", ["a_stopped_collector_is_noticed_and_the_page_recovers",
                                      "a_slow_query_is_left_to_finish",
                                      "slow_queries_on_every_connection_are_no_silence",
                                      "an_answer_that_ends_a_silence_is_not_asked_for_again"])
def test_waiting(play, collector, scenario):
    collector.ingest("main;sell 30", "shop")
    play(scenario, collector, {"pid": collector.process.pid})


@pytest.fixture(scope="module")
def services(module_collector):
    pods = [f"storefront-checkout-orchestrator-europe-{part}-7d9f8c-x2kqp" for part in ("east1", "west4")]
    for number in range(120):
        module_collector.ingest("main 1", f"billing-{number}-eu", labels={"pod": pods[number % 2]})
    module_collector.ingest("main 1", "eu")
    return {"count": 121, "pods": pods}


@pytest.mark.parametrize("scenario", [
    "the_filter_finds_one_service_among_many",
    "chips_are_pasted_and_edited",
    "a_phone_shows_whole_names_tabs_and_menus",
    "times_are_typed_and_picked_in_the_readers_zone",
])
def test_selection(play, module_collector, services, scenario):
    play(scenario, module_collector, services)


def test_names_and_values_are_searched_with_an_exact_match_first(module_collector, services):
    found = module_collector.query("/v1/labels/service_name/values", q="eu", limit=2)
    assert (found["values"], found["count"]) == (["eu", "billing-0-eu"], 121)
    found = module_collector.query("/v1/labels", q="PO")
    assert (found["labels"], found["label_count"]) == (["pod"], 1)


def test_link(play, collector):
    play("a_copied_link_shows_the_same_later", collector, {})


def test_old_files(play, collector):
    files = {name: pprof([("main;sell", count)], time_ns=START * 10**9, duration_ns=10**9)
             for name, count in (("kasse-ü.pb", 5), ("cart.cpu.pb", 7))}
    play("old_files_get_their_own_services_and_are_found", collector, {"files": encoded(files)})


def test_heap_files(play, collector):
    play("heap_files_of_one_process_give_their_difference", collector, {"files": encoded(ONE_PROCESS)})


def test_heap_files_one_by_one(play, collector):
    play("heap_files_that_come_one_by_one_are_not_added_up", collector, {"files": encoded(ONE_PROCESS)})


def test_debug_files(play, collector, tmp_path):
    source_map = {"version": 3, "sources": ["a.js"], "names": ["sell"], "mappings": "AAAA,SAASA"}
    files = {"app.txt": SYMBOLS, "lone.js.map": json.dumps({**source_map, "sources": ["b.js"]}),
             "main.js.map": json.dumps(source_map), "main.js": "function s(){}", "win.pdb": "Microsoft C/C++ MSF 7.00",
             "shop": compile_program(tmp_path, "shop").read_bytes()}
    play("debug_files_and_minidumps_land_in_the_right_place", collector,
         {"debugFiles": encoded(files), **encoded({"dump": dump()})})


def test_download(play, collector):
    collector.ingest("main 1", type="größe:count")
    play("a_download_keeps_its_name", collector, {})
