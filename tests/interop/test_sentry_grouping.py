"""Sentry's own SDKs each report two bugs, wrapped and unwrapped, from two builds whose lines differ."""

import functools
import http.server
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from crash_reports import groups_of
from harness import PATIENCE_SECONDS, Service, environment

HERE = Path(__file__).parent
MARK = "The second build has more lines here."


def builds(source, folder, added=""):
    """Two copies of the source, in the folders of two releases."""
    text = (HERE / source).read_text()
    assert MARK in text
    paths = [folder / release / Path(source).name for release in ["v1", "v2"]]
    for path, content in zip(paths, [text, text.replace(MARK, 7 * "\n" + added)]):
        path.parent.mkdir()
        path.write_text(content)
    return paths


def dsn(service):
    return f"http://key@127.0.0.1:{service.collector.port}/service/{service.name}/1"


def run(*command, timeout=PATIENCE_SECONDS, **env):
    result = subprocess.run(command, env=environment(**env), capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, result.stderr


def two_groups(service, count):
    """Their titles."""
    groups = groups_of(service, count)
    assert [group["count"] for group in groups] == 2 * [count // 2], [group["title"] for group in groups]
    return sorted(group["title"] for group in groups)


def test_java(service, installed, tmp_path):
    for source in builds("sentry/Bugs.java", tmp_path, "static Runnable first() { return () -> {}; }"):
        run("java", "-XX:TieredStopAtLevel=1", "-cp", installed("java") / "jars/sentry.jar", source, dsn(service))
    assert two_groups(service, 8) == [f"NullPointerException in Bugs${name}.load" for name in ["Cart", "Stock"]]


def test_python(service, installed, tmp_path):
    for source in builds("sentry/bugs.py", tmp_path):
        run("/usr/bin/python3", source, dsn(service), PYTHONPATH=installed("sentry") / "site")
    assert two_groups(service, 12) == ["KeyError in price", "KeyError in reserve"]


def test_node(service, installed, tmp_path):
    start = ("const Sentry = require('@sentry/node'); require(process.argv[1]);"
             "Sentry.init({ dsn: process.argv[2] }); reportBugs(Sentry);")
    for source in builds("sentry/bugs.js", tmp_path):
        run("node", "-e", start, source, dsn(service), NODE_PATH=installed("sentry") / "node_modules")
    assert two_groups(service, 12) == ["TypeError in price", "TypeError in reserve"]


def test_a_browser(start_collector, installed, tmp_path):
    modules = installed("sentry-browser") / "node_modules"
    (tmp_path / "node_modules").symlink_to(modules)
    imports = {str(package.relative_to(modules)): f"/node_modules/{package.relative_to(modules)}/"
               + json.loads((package / "package.json").read_text())["module"] for package in modules.glob("@sentry*/*")}
    for source, digest in zip(builds("sentry/bugs.js", tmp_path), ["3fa1b2", "BxKqZw"]):
        source.rename(tmp_path / f"bugs-{digest}.js")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as server:
        server.request_queue_size = 64
        server.server_bind()
        server.server_activate()
        origin = f"http://127.0.0.1:{server.server_address[1]}"
        service = Service(start_collector("--cors-origin", origin), "shop")
        (tmp_path / "index.html").write_text(f"""<script type=importmap>{json.dumps({"imports": imports})}</script>
            <script type=module>
            import * as Sentry from '@sentry/browser';
            Sentry.init({{ dsn: '{dsn(service)}', integrations: all => all.filter(each => each.name != 'Dedupe') }});
            for (const build of ['/bugs-3fa1b2.js', '/bugs-BxKqZw.js']) {{
                await import(build);
                await reportBugs(Sentry);
            }}</script>""")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = subprocess.Popen(
            ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--no-proxy-server", "--remote-debugging-port=0",
             "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *["--no-sandbox"] * (os.geteuid() == 0),
             f"--user-data-dir={tmp_path}/profile", origin], env=environment())
        try:
            assert two_groups(service, 12) == ["TypeError in price", "TypeError in reserve"]
        finally:
            browser.terminate()
            browser.wait()
            server.shutdown()


def test_go(collector, installed, tmp_path):
    _, second = builds("sentry-go/main.go", tmp_path)
    overlay = tmp_path / "overlay.json"
    overlay.write_text(json.dumps({"Replace": {str(HERE / "sentry-go/main.go"): str(second)}}))
    subprocess.run([HERE / "recent-go", "-C", HERE / "sentry-go", "build", "-buildvcs=false", "-ldflags=-s -w",
                    "-overlay", overlay, "-o", tmp_path / "program", "."], check=True)
    errors, panics = Service(collector, "errors"), Service(collector, "panics")
    for program in [installed("sentry-go") / "program", tmp_path / "program"]:
        for service in [errors, panics]:
            run(program, dsn(service), service.name)
    unpriced, empty = two_groups(errors, 8)
    assert unpriced.endswith(" has no price") and empty == "*errors.errorString: the shelf is empty"
    assert two_groups(panics, 8) == ["runtime.boundsError in main.priceAt", "runtime.boundsError in main.reserveAt"]


@pytest.mark.slow
def test_rust(collector, tmp_path):
    """It needs a cargo that is newer than Debian 12's."""
    crate, target = tmp_path / "crate", HERE.parents[1] / "build/interop/sentry-rust"
    shutil.copytree(HERE / "sentry-rust", crate)
    programs = []
    for source in builds("sentry-rust/src/main.rs", tmp_path):
        shutil.copy(source, crate / "src")
        subprocess.run(["cargo", "build", "--quiet", "--locked", "--target-dir", target], cwd=crate, check=True)
        programs.append(Path(shutil.copy(target / "debug/shop", source.parent)))
    services = {name: Service(collector, name) for name in ["unwrapped", "wrapped", "panics", "stripped"]}
    for program in programs:
        stripped = program.parent / "stripped"
        run("strip", "-o", stripped, program)
        run(stripped, dsn(services["stripped"]), "panics")
        for name in ["unwrapped", "wrapped", "panics"]:
            run(program, dsn(services[name]), name)
    assert two_groups(services["unwrapped"], 4)[1] == "ParseIntError: invalid digit found in string"
    assert two_groups(services["wrapped"], 4)[1].endswith("caused by ParseIntError: invalid digit found in string")
    named = ["panic in shop::price", "panic in shop::reserve"]
    assert two_groups(services["panics"], 4) == named
    assert all(group["needs_symbols"] for group in groups_of(services["stripped"], 4))
    collector.command("symbols", "upload", *programs)
    assert two_groups(services["stripped"], 4) == two_groups(services["panics"], 4) == named
