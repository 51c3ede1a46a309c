"""Go's text profiles give the totals that `go tool pprof` reads in them."""

import re

import pytest

from symbol_files import run

GO = r"""
package main

import ("context"; "os"; "runtime"; "runtime/pprof"; "sync"; "time")

var kept [][]byte

//go:noinline
func keep() { for i := 0; i < 4000; i++ { kept = append(kept, make([]byte, 4096)) } }

func main() {
    runtime.SetBlockProfileRate(1)
    runtime.SetMutexProfileFraction(1)
    keep()
    var lock sync.Mutex
    lock.Lock()
    started := make(chan bool)
    labels := pprof.Labels("route", `a"b`)
    go pprof.Do(context.Background(), labels, func(context.Context) { started <- true; lock.Lock() })
    <-started
    time.Sleep(time.Millisecond)
    runtime.GC()
    for _, name := range []string{"heap", "goroutine", "block", "mutex", "threadcreate"} {
        file, _ := os.Create(name)
        pprof.Lookup(name).WriteTo(file, 1)
    }
}
"""


@pytest.mark.slow
def test_totals_agree_with_pprof(collector, tmp_path):
    (tmp_path / "main.go").write_text(GO)
    run("go", "run", "main.go", cwd=tmp_path)
    for name in ("heap", "goroutine", "block", "mutex", "threadcreate"):
        collector.ingest(tmp_path / name, name)
        raw = run("go", "tool", "pprof", "-raw", "-symbolize=none", tmp_path / name)
        types, *rows = raw.split("Samples:\n")[1].split("Locations")[0].splitlines()
        values = [list(map(int, found[1].split())) for row in rows if (found := re.match(r"([ \d]+):", row))]
        for column, type in enumerate(re.findall(r"(\w+)/", types)):
            assert collector.total(type, selector=f'{{service_name="{name}"}}') == sum(row[column] for row in values)
    assert collector.query("/v1/top", type="inuse_space")["functions"][0]["name"] == "main.keep"
    assert collector.total("goroutine", selector=r'{route="a\"b"}') == 1
