"""A Perfetto trace that the real Chromium writes, against what the page itself measured."""

import os
import re
import subprocess

from harness import environment

PAGE = """<body><script>
    function spin() { let sum = 0; for (const end = performance.now() + 300; performance.now() < end;) sum++; }
    const start = performance.now();
    for (let round = 0; round < 3; round++) { spin(); performance.mark("round"); }
    document.body.textContent = "took " + performance.measure("work", { start }).duration + " ms";</script>"""


def test_a_startup_trace(service, tmp_path):
    (tmp_path / "page.html").write_text(PAGE)
    shown = subprocess.run(
        ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
         *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={tmp_path}/profile",
         "--trace-startup=blink.user_timing,devtools.timeline,disabled-by-default-v8.cpu_profiler",
         "--trace-startup-format=proto", "--trace-startup-duration=0", f"--trace-startup-file={tmp_path}/trace",
         "--dump-dom", f"file://{tmp_path}/page.html"],
        env=environment(), capture_output=True, text=True, check=True, timeout=240).stdout
    took_ns = float(re.search(r"took ([\d.]+) ms", shown)[1]) * 1e6

    assert service.ingest(tmp_path / "trace")["format"] == "perfetto"
    assert abs(service.query("/v1/spans", name="work", asynchronous="true")["wall_ns"] - took_ns) < 2e6
    assert service.query("/v1/marks", name="round")["count"] == 3
    script = service.query("/v1/spans", 'thread_name="CrRendererMain"', name="EvaluateScript")
    assert script["wall_ns"] > 0.9 * took_ns and script["cpu_ns"] > 0
    functions = service.query("/v1/top", type="samples", limit=1000)["functions"]
    assert any(function["name"].startswith("spin") for function in functions)
