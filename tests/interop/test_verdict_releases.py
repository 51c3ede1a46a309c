"""Real Node, Python and Go programs in three releases: the first, a harmless rewrite in another folder, and that
rewrite with its renamed function made slower."""

import subprocess

import pytest

from harness import environment
from script_harness import install

pytestmark = pytest.mark.slow

NODE = """HEADER
const steps = [
    n => { let x = 1; for (let i = 0; i < 3 * n; i++) x = (x * 31 + i) % 1000003; return x; },
    n => { let x = 2; for (let i = 0; i < n; i++) x = (x * 33 + i) % 1000033; return x; },
];
function NAME(n) { let x = 3; for (let i = 0; i < COST * n; i++) x = (x * 37 + i) % 1000037; return x; }
function serve() { return steps[0](1e5) + steps[1](1e5) + NAME(1e5); }
const session = new (require('inspector').Session)();
session.connect();
session.post('Profiler.enable');
for (let i = 0; i < 50; i++) serve();
for (let upload = 0; upload < 12; upload++) {
    session.post('Profiler.start');
    for (let i = 0; i < 40; i++) serve();
    session.post('Profiler.stop', (_, { profile }) =>
        require('fs').writeFileSync(`${__dirname}/${upload}.profile`, JSON.stringify(profile)));
}
"""

PYTHON = """HEADER
import time, stackwell
stackwell.start()
steps = [lambda: sum(i * i for i in range(30000)),
         lambda: sum(i + i for i in range(10000))]
def NAME():
    x = 0
    for i in range(COST * 10000):
        x += i * i
while time.process_time() < 4:
    steps[0](), steps[1](), NAME()
"""

GO = """package main
import ("fmt"; "os"; "runtime/pprof")
var sink int
//go:noinline
func NAME() { for i := 0; i < COST*1e5; i++ { sink = (sink*37 + i) % 1000037 } }
func main() {
    HEADER
    steps := []func(){
        func() { for i := 0; i < 3e5; i++ { sink = (sink*31 + i) % 1000003 } },
        func() { for i := 0; i < 1e5; i++ { sink = (sink*33 + i) % 1000033 } },
    }
    for upload := 0; upload < 32; upload++ {
        file, _ := os.Create(fmt.Sprint(upload, ".profile"))
        pprof.StartCPUProfile(file)
        for i := 0; i < 120; i++ { steps[0](); steps[1](); NAME() }
        pprof.StopCPUProfile()
    }
}
"""


@pytest.mark.parametrize("language, template, header, file", [
    ("node", NODE, "// A comment.\n", "app.js"), ("python", PYTHON, "# A comment.\n", "app.py"),
    ("go", GO, "defer func() { sink++ }()", "main.go")], ids=["node", "python", "go"])
def test_only_the_slower_release_regresses(service, tmp_path, tmp_path_factory, language, template, header, file):
    for version, top, name, cost in ("1", "", "price", 2), ("2", header, "quote", 2), ("3", header, "quote", 10):
        folder = tmp_path / f"release-{version}"
        folder.mkdir()
        (folder / file).write_text(template.replace("HEADER", top).replace("NAME", name).replace("COST", str(cost)))
        if language == "python":
            install("python", tmp_path_factory).run(
                folder / file, server=service.collector.url, service=service.name, labels=f"version={version}",
                upload_interval="250ms", rate=500).check_returncode()
            continue
        # Where signals are slow, Go's preemption takes a large part of the samples from the function that it stops.
        # Without preemption, its garbage collector would spin.
        subprocess.run(["node", file] if language == "node" else ["go", "run", file], cwd=folder, check=True,
                       env=environment(GODEBUG="asyncpreemptoff=1", GOGC="off"))
        for profile in folder.glob("*.profile"):
            service.ingest(profile.read_bytes(), labels={"version": version})

    harmless, slower = (service.query("/v1/diff", f'version="{version}"', type="cpu",
                                      base_selector=f'{{service_name="{service.name}",version="1"}}')
                        for version in "23")
    print(harmless["reason"], slower["reason"], sep="\n")
    assert harmless["regression"] < 0.1 and all(abs(each["change"]) < 0.2 for each in harmless["functions"])
    culprit = slower["functions"][0]
    assert slower["verdict"] == "regressed" and culprit["name"].endswith("quote")
    assert culprit["moved_from"].endswith("price")
