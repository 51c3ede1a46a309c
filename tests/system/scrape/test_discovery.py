"""Targets from Kubernetes, from files and over HTTP. tests/interop has a real API server."""

import json
import os

import pytest

from discovery_servers import ApiServer, Program, await_targets, pod
from harness import Service, run_command, wait_for


@pytest.fixture
def program():
    with Program() as server:
        yield server


@pytest.fixture
def api():
    with ApiServer() as server:
        yield server


@pytest.fixture
def watch(api, start_collector, tmp_path):
    def start(settings="interval=1s"):
        (tmp_path / "token").write_text("first\n")
        return start_collector("--discover",
                               f"kubernetes api=http://{api.address} api_token_file={tmp_path}/token {settings}")

    return start


def grafana(profile, **settings):
    return {f"profiles.grafana.com/{profile}.{name}": str(value)
            for name, value in {"scrape": "true", **settings}.items()}


def source_of(collector):
    return collector.get("/v1/targets").ok()["discovery"][0]


def await_error(collector, words):
    wait_for(lambda: words in (source_of(collector)["error"] or ""), words)


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    os.replace(path.with_suffix(".new"), path)


def test_annotations_say_what_is_scraped_and_how_it_is_labelled(api, program, watch):
    port = program.server_port
    two = [{"name": "proxy", "image": "proxy:9"},
           {"name": "web", "image": "registry:5000/web:2.1@sha256:00",
            "ports": [{"name": "dns", "containerPort": port, "protocol": "UDP"},
                      {"name": "debug", "containerPort": port}]}]
    api.pods = [
        pod("named", {**grafana("goroutine", port_name="debug", path="/own"), **grafana("cpu", scrape="false")},
            containers=two),
        pod("parca", {"parca.dev/scrape": "true", "parca.dev/path": "/admin/debug/pprof"},
            {"app.kubernetes.io/version": "3", "version": "4"}, containers=two, hostNetwork=True),
        pod("old", {"pyroscope.io/scrape": "true", "pyroscope.io/port": str(port),
                    "pyroscope.io/application-name": 'the "cart"', "pyroscope.io/profile-cpu-enabled": "true",
                    "pyroscope.io/profile-mem-enabled": "false"}),
        pod("delta", {**grafana("memory", port=port), **grafana("godeltaprof_memory", port=port)}),
        pod("plain", {}), pod("off", {"parca.dev/scrape": "false"}),
        pod("ended", grafana("goroutine", port=port), phase="Succeeded"),
    ]
    collector = watch("interval=1s profiles=goroutine,memory namespace=shop selector='tier in (a, b)' label=zone=eu")
    targets = await_targets(collector, "pod", ["named", "parca", "old", "delta"])
    common = {"namespace": "shop", "zone": "eu", "instance": program.address}
    assert targets["named"]["labels"] == {**common, "service_name": "shop/web", "pod": "named", "container": "web",
                                          "version": "2.1"}
    assert targets["old"]["labels"] == {**common, "service_name": 'the "cart"', "pod": "old", "container": "app"}
    assert targets["parca"]["labels"]["version"] == "3"
    assert {name: [each["name"] for each in target["profiles"]] for name, target in targets.items()} == {
        "named": ["goroutine"], "parca": ["memory", "goroutine"], "old": ["process_cpu", "goroutine"],
        "delta": ["godeltaprof_memory"]}
    paths = {"/own", "/admin/debug/pprof/goroutine", "/admin/debug/pprof/allocs", "/debug/pprof/goroutine",
             "/debug/pprof/profile?seconds=1", "/debug/pprof/delta_heap"}
    wait_for(lambda: len(program.paths) >= len(paths), "each profile")
    assert set(program.paths) == paths
    wait_for(lambda: await_targets(collector, "pod", list(targets))["named"]["health"] == "up", "a stored scrape")
    assert collector.total("goroutine", selector='{pod="named",version="2.1"}') == 3
    assert api.requests[0] == {"path": "/api/v1/namespaces/shop/pods", "fieldSelector": "status.phase=Running",
                               "labelSelector": "tier in (a, b)", "limit": "250"}


def test_annotations_are_read_as_the_charts_of_pyroscope_and_parca_read_them(api, program, watch):
    port = program.server_port
    api.pods = [
        pod("dashes", {**grafana("goroutine", path="/first"), "profiles.grafana.com/goroutine-port": str(port),
                       "pyroscope.io/service-name": "a"}),
        pod("own-path", {"pyroscope.io/scrape": "true", "pyroscope.io/port": str(port),
                         "pyroscope.io/application_name": "b", "pyroscope.io/profile-goroutines-path": "/second"}),
        pod("whole-path", {"parca.dev/scrape": "true", "parca.dev/port": str(port),
                           "parca.dev/path": "/third/debug/pprof/profile"}),
    ]
    targets = await_targets(watch("interval=1s profiles=goroutine"), "pod", ["dashes", "own-path", "whole-path"])
    assert [targets[name]["labels"]["service_name"] for name in ("dashes", "own-path")] == ["a", "b"]
    wait_for(lambda: len(set(program.paths)) >= 3, "each profile")
    assert set(program.paths) == {"/first", "/second", "/third/debug/pprof/goroutine"}


def test_annotations_cannot_lead_away_from_the_pod(api, program, watch):
    port = program.server_port
    with Program() as other:
        wrong = {
            "path-user": grafana("goroutine", port=port, path=f"@{other.address}/"),
            "path-header": grafana("goroutine", port=port, path="/a\r\nHost: b"),
            "path-nul": grafana("goroutine", port=port, path="/a\0b"),
            "prefix": {"parca.dev/scrape": "true", "parca.dev/port": str(port), "parca.dev/path": f"@{other.address}"},
            "port-user": grafana("goroutine", port=f"{port}@{other.address}"),
            "port-large": grafana("goroutine", port=other.server_port + 65536),
            "port-none": grafana("goroutine"),
            "scheme": grafana("goroutine", port=port, scheme=f"http://{other.address}/#"),
            "long-name": {**grafana("goroutine", port=port), "pyroscope.io/service_name": "x" * 100_000},
        }
        api.pods = [*(pod(name, annotations) for name, annotations in wrong.items()),
                    pod("node", grafana("goroutine", port=other.server_port), hostNetwork=True),
                    pod("host-name", grafana("goroutine", port=other.server_port), address="localhost"),
                    pod("good", grafana("goroutine", port=port, path=f"//127.0.0.1/{other.server_port}"))]
        collector = watch()
        await_targets(collector, "pod", ["good"])
        wait_for(lambda: sum(program.paths.values()) >= 2, "two scrapes")
        assert not other.paths and len(program.paths) == 1
    reasons = {each["name"]: each["reason"] for each in source_of(collector)["skipped"]}
    assert set(reasons) == {f"shop/{name}" for name in [*wrong, "node", "host-name"]}
    assert "must declare the port" in reasons["shop/node"]
    assert collector.metrics()["stackwell_discovery_skipped_targets"] == len(reasons)


def test_a_watch_outlives_its_connection_its_token_and_its_version(api, program, watch, tmp_path):
    def running(name, **labels):
        return pod(name, grafana("goroutine", port=program.server_port), labels)

    api.pods = [running("stays"), running("leaves")]
    collector = watch()
    number = await_targets(collector, "pod", ["stays", "leaves"])["stays"]["number"]
    for kind, changed in [("ADDED", running("comes")), ("MODIFIED", running("comes", version="2")),
                          ("MODIFIED", running("stays", other="x")), ("DELETED", running("leaves")),
                          ("BOOKMARK", {"metadata": {"resourceVersion": "200"}})]:
        api.events.put({"type": kind, "object": changed})
    assert await_targets(collector, "pod", ["stays", "comes"])["comes"]["labels"]["version"] == "2"

    api.token = "second"
    api.events.put(None)
    await_error(collector, "the token is not accepted")
    assert source_of(collector)["targets"] == 2
    assert collector.metrics()["stackwell_discovery_failing_sources"] == 1
    replace(tmp_path / "token", "second")
    wait_for(lambda: len(api.requests) == 3, "another watch")
    assert [each.get("resourceVersion") for each in api.requests] == [None, "100", "200"]
    assert api.requests[2]["allowWatchBookmarks"] == "true"

    api.pods = [running("stays"), running("unseen")]
    api.events.put({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
    api.events.put(None)
    assert await_targets(collector, "pod", ["stays", "unseen"])["stays"]["number"] == number
    assert "second" not in collector.log()


def test_two_thousand_pods_come_in_pages_and_an_expired_listing_starts_again(api, program, watch):
    names = [f"pod-{number}" for number in range(2000)]
    api.pods = [pod(name, grafana("goroutine", port=program.server_port)) for name in names]
    api.refusals = [None, 410]
    collector = watch("interval=5m")
    wait_for(lambda: api.requests and "watch" in api.requests[-1], "the watch")
    await_targets(collector, "pod", names)
    assert [each.get("continue") for each in api.requests[:4]] == [None, "a+/=250", None, "a+/=250"]
    for each in api.pods[1:]:
        api.events.put({"type": "DELETED", "object": each})
    await_targets(collector, "pod", names[:1])


def test_files_are_followed_and_a_broken_one_keeps_its_targets(program, start_collector, tmp_path):
    def listed(*jobs):
        return json.dumps([{"targets": [program.address], "labels": {"job": job, "__meta_x": "y"}} for job in jobs])

    (tmp_path / "a.json").write_text(listed("cart", "cart"))
    (tmp_path / "b.yml").write_text(f"# By hand.\n- targets:\n  - {program.address}\n  - a/b\n"
                                    "  labels: {service_name: 'it''s \"b\"', job: other, shard: 1, none: }\n")
    settings = "refresh=1s interval=1s profiles=goroutine"
    collector = start_collector("--discover", f"{tmp_path}/*.json {settings}",
                                "--discover", f"{tmp_path}/b.yml {settings}")
    targets = await_targets(collector, "service_name", ["cart", 'it\'s "b"'])
    assert targets["cart"]["labels"] == {"service_name": "cart", "job": "cart", "instance": program.address}
    assert targets['it\'s "b"']["labels"]["shard"] == "1"
    assert collector.get("/v1/targets").ok()["discovery"][1]["skipped"] == [
        {"name": f"{tmp_path}/b.yml", "count": 1, "reason": "a target must be HOST:PORT"}]
    wait_for(lambda: len(collector.get("/v1/targets", health="up").ok()["targets"]) == 2, "stored scrapes")
    assert Service(collector, "cart").total("goroutine") == 3

    replace(tmp_path / "a.json", listed("other")[:-5])
    await_error(collector, "a.json")
    replace(tmp_path / "c.json", listed("new"))
    await_targets(collector, "service_name", ["cart", "new", 'it\'s "b"'])
    scrapes = collector.metrics()["stackwell_scrapes_total"]
    (tmp_path / "a.json").unlink()
    replace(tmp_path / "b.yml", "")
    await_targets(collector, "service_name", ["new"])
    assert collector.metrics()["stackwell_scrapes_total"] >= scrapes


def test_a_url_is_followed_and_only_its_tenant_sees_it(program, start_collector, tmp_path):
    tokens = [run_command("token", "--tokens", tmp_path / "tokens", "--scope", "read", "--tenant", tenant)
              .stdout.strip() for tenant in ("red", "blue")]
    with Program() as directory:
        directory.body = json.dumps([{"targets": [program.address]}]).encode()
        collector = start_collector("--tokens", tmp_path / "tokens", "--discover",
                                    f"http://me:sesame@{directory.address}/sd?a=b refresh=1s service=shop tenant=red")
        collector.token = tokens[0]
        await_targets(collector, "service_name", ["shop"])
        directory.body = b"<html>"
        wait_for(lambda: source_of(collector)["health"] == "down", "the failure")
        await_targets(collector, "service_name", ["shop"])
        collector.token = tokens[1]
        reply = collector.get("/v1/targets").ok()
        assert (reply["targets"], reply["discovery"], set(reply["health_counts"].values())) == ([], [], {0})
        collector.token = tokens[0]
        directory.body = b"[]"
        await_targets(collector, "service_name", [])
        assert set(directory.paths) == {"/sd?a=b"} and "sesame" not in collector.log()


@pytest.mark.parametrize("line, words", [
    ("kubernetes", "outside a pod, it needs api=URL"),
    ("kubernetes token=sesame", "any pod could get"),
    ("kubernetes namespace=a/../b", "one name"),
    ("pods", "it must start with kubernetes"),
    ("a.json profiles=heap", 'no profile "heap"'),
    ("a.json selector=a", "are for kubernetes"),
    ("a.json refresh=0s", "from 1s to 1d"),
    ("a.json sesame=1", "a target's settings"),
])
def test_a_bad_source_stops_the_start(line, words, tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    result = run_command("serve", "--listen", "127.0.0.1:0", "--data", tmp_path, "--discover", line, check=False)
    assert result.returncode == 2 and "discovery source 1" in result.stderr
    assert words in result.stderr and "sesame" not in result.stderr
