"""A real Go server under a varying load goes through a harmless rebuild, a slower release and a leaking one."""

import subprocess

import pytest

from harness import Service, environment, wait_for

pytestmark = pytest.mark.slow

PROGRAM = """package main

import ("bytes"; "compress/flate"; "crypto/sha256"; "encoding/json"; "fmt"; "io"; "math"; "net/http"
        "net/http/httptest"; "os"; "runtime"; "runtime/pprof"; "sync"; "time")
HEADER
type item struct { Name string; Price, Count int }

var sessions [][]byte
var sink uint64
var lock sync.Mutex
var packer, _ = flate.NewWriter(io.Discard, 6)

//go:noinline
func validateCart(items []item) {
    state := sink
    for i := 0; i < COST*len(items); i++ { state = (state^state>>29)*0x9e3779b97f4a7c15 + 1 }
    sink = state
}

//go:noinline
func rememberSession() {
    sessions = append(sessions, make([]byte, 16<<10))
    if len(sessions) > KEPT { sessions[0] = nil; sessions = sessions[1:] }
}

func serve(reply http.ResponseWriter, request *http.Request) {
    lock.Lock()
    defer lock.Unlock()
    var items []item
    json.NewDecoder(request.Body).Decode(&items)
    validateCart(items)
    rememberSession()
    text, _ := json.Marshal(items)
    sum := sha256.Sum256(text)
    packer.Reset(reply)
    packer.Write(append(text, sum[:]...))
    packer.Close()
}

func post(url string, body []byte) {
    reply, err := http.Post(url, "application/octet-stream", bytes.NewReader(body))
    if err != nil || reply.StatusCode != 200 { panic(fmt.Sprint(err, reply)) }
    io.Copy(io.Discard, reply.Body)
    reply.Body.Close()
}

func main() {
    server := httptest.NewServer(http.HandlerFunc(serve))
    items := make([]item, 300)
    for i := range items { items[i] = item{fmt.Sprint("item", i*i), i * 7919 % 1000, i % 5} }
    cart, _ := json.Marshal(items)
    for upload := 0; upload < 18; upload++ {
        var cpu, heap bytes.Buffer
        pprof.StartCPUProfile(&cpu)
        for end := time.Now().Add(2 * time.Second); time.Now().Before(end); {
            post(server.URL, cart)
            time.Sleep(time.Duration(2e6 * (1 + 0.6*math.Sin(float64(time.Now().UnixMilli())/2500))))
        }
        pprof.StopCPUProfile()
        runtime.GC()
        pprof.Lookup("heap").WriteTo(&heap, 0)
        post(os.Args[1], cpu.Bytes())
        post(os.Args[1]+"&cumulative=true", heap.Bytes())
    }
}
"""

RELEASES = {"1.0": ("", 100, 100), "1.1": ("// Rebuilt.\n\n", 100, 100), "1.2": ("", 900, 100),
            "1.3": ("", 900, 1 << 30)}


def test_two_findings_result(start_collector, tmp_path):
    collector = start_collector("--watch-interval", "1s")
    for version, (header, cost, kept) in RELEASES.items():
        folder = tmp_path / version
        folder.mkdir()
        (folder / "main.go").write_text(
            PROGRAM.replace("HEADER", header).replace("COST", str(cost)).replace("KEPT", str(kept)))
        url = f"{collector.url}/v1/ingest?service=shop&label=version={version}&label=instance=shop-{version}"
        subprocess.run(["go", "run", "main.go", url], cwd=folder, check=True, env=environment(), timeout=300)

    def found():
        return sorted((each["kind"], each["function"], each["state"], each["labels"]["version"])
                      for each in Service(collector, "shop").query("/v1/findings")["findings"])

    passes = collector.metrics()["stackwell_watch_passes_total"]
    wait_for(lambda: collector.metrics()["stackwell_watch_passes_total"] > passes + 1, "the last passes")
    assert found() == [("leak", "main.rememberSession", "open", "1.3"),
                       ("regression", "main.validateCart", "open", "1.2")]
