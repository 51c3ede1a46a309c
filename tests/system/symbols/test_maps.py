"""Source maps and ProGuard maps name crashes and profiles, and only those that they are of."""

import base64
import json
import time
import uuid

import pytest

from crash_reports import NOW, crash, event, groups_of, send
from harness import Service, wait_for
from map_files import Minified, multipart
from pprof_builder import field, packed

SOURCE = """class Cart {
  constructor(items) { prepare(items); }
  total(sale = () => { fail(); }) {
    return items.map(item => price(item) / 2, /[/}]"/g);
  }
  get size() { return `}${measure({ a: `😀` })}`; }
  static empty = async () => { clear(); };
}
function price(item) {
  if (item) /{/.test(item);
  return look(item);
}
var handlers = { catch(error) { note(); }, retry: function () { again(); } };
Cart.prototype.save = function* () { write(); };
const choose = flag => flag ? () => first() : second();
start();"""
RENAMED = {"Cart": "t", "price": "n", "item": "e", "choose": "r", "handlers": "o"}
BUILD = Minified(SOURCE, RENAMED)
# What the engine says, where it is, and what the function is called.
PLACES = [("new t", 2, "prepare", "new Cart"), ("e", 3, "fail", "sale"), ("t.total", 4, "map", "Cart.total"),
          ("total", 4, "map", "total"), ("?", 4, "price", "(anonymous)"), ("get size", 6, "measure", "get size"),
          ("t.empty", 7, "clear", "Cart.empty"), ("n", 11, "look", "price"), ("Object.catch", 13, "note", "catch"),
          ("retry", 13, "again", "retry"), ("t.save", 14, "write", "Cart.save"), ("?", 15, "first", "(anonymous)"),
          ("r", 15, "second", "choose"), ("Object.<anonymous>", 16, "start", "Object.<anonymous>")]
PRICE = ("price", "src/cart.js", 11)


def reported(service, frames, **members):
    """The crash's code frames, outermost first."""
    report = event(stack=frames, **members)
    send(service, report).ok()
    [group] = wait_for(lambda: service.query("/v1/crashes", f'event_id="{report["event_id"]}"')["groups"], "the crash")
    return crash(service.collector, group["latest_crash"])["threads"][0]["code_frames"][::-1]


def places(service, frames, **members):
    return [(frame["function"], frame["file"], frame["line"]) for frame in reported(service, frames, **members)]


def post(collector, file, script=None, **parameters):
    file = file if isinstance(file, bytes) else json.dumps(file).encode()
    body, headers = multipart(("symbol_file", "app.js.map", file), ("script", "app.js", script.encode())) \
        if script else (file, None)
    return collector.request("POST", "/v1/symbols", body, headers, **parameters)


def images(debug_id):
    return {"images": [{"type": "sourcemap", "code_file": "https://shop.example/app.js", "debug_id": debug_id}]}


def cpuprofile(*nodes, url="file:///srv/dist/app.js"):
    """One stack of (name, column of the function's start), with three samples at its end."""
    frames = [{"functionName": name, "url": url, "lineNumber": 0, "columnNumber": column - 1} for name, column in nodes]
    frames.insert(0, {"functionName": "(root)", "url": "", "lineNumber": -1, "columnNumber": -1})
    listed = [{"id": at, "callFrame": frame, "children": [at + 1] * (at < len(frames))}
              for at, frame in enumerate(frames, 1)]
    return json.dumps({"nodes": listed, "startTime": 1, "endTime": 4001, "samples": [len(frames)] * 3,
                       "timeDeltas": [1000] * 3})


def test_each_place_gets_the_name_of_the_function_around_it(service):
    debug_id = str(uuid.uuid5(uuid.NAMESPACE_DNS, service.name))
    stored = post(service.collector, {**BUILD.map, "debugId": debug_id}, BUILD.script, name="own/a.js").ok()
    assert (stored["file"]["kind"], stored["file"]["debug_id"], stored["warnings"]) == ("sourcemap", debug_id, [])
    frames = [BUILD.frame(*place[:3]) for place in PLACES]
    found = reported(service, frames, debug_meta=images(debug_id))
    assert [(frame["function"], frame["line"]) for frame in found] == [(name, line) for _, line, _, name in PLACES]
    source = found[7]["source"]
    assert source["lines"][11 - source["first_line"]] == "  return look(item);"

    # The map alone does not replace one that came with its script.
    assert post(service.collector, {**BUILD.map, "debugId": debug_id}, name="own/a.js").ok()["result"] == "unchanged"
    service.collector.request("DELETE", f"/v1/symbols/{debug_id}").ok()
    assert places(service, frames[7:8], debug_meta=images(debug_id)) == [("n", "https://shop.example/app.js", 1)]


def spellings():
    text = json.dumps(BUILD.map, indent=1)
    yield "guard", (")]}'\n" + text).encode(), BUILD.script, 0
    yield "windows", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(), "\ufeff" + BUILD.script + "\r\n", 0
    yield "root", {**BUILD.map, "sourceRoot": "src", "sources": ["cart.js"]}, BUILD.script, 0
    yield "nameless", {**BUILD.map, "names": []}, BUILD.script, 0
    inline = base64.b64encode(text.encode()).decode()
    yield "inline", f"{BUILD.script}\n//# sourceMappingURL=data:application/json;base64,{inline}".encode(), None, 0
    first = Minified("other();", {}, "other.js")
    sections = [{"offset": {"line": 0, "column": 0}, "map": first.map},
                {"offset": {"line": 0, "column": len(first.script)}, "map": BUILD.map}]
    yield "sections", {"version": 3, "sections": sections}, first.script + BUILD.script, len(first.script)


@pytest.mark.parametrize("release, file, script, shift", spellings(), ids=[each[0] for each in spellings()])
def test_the_ways_in_which_a_map_is_written(service, release, file, script, shift):
    post(service.collector, file, script, release=release, name="~/app.js").ok()
    frame = BUILD.frame("n", 11, "look")
    assert places(service, [{**frame, "colno": frame["colno"] + shift}], release=release) == [PRICE]


def test_each_release_has_its_own_map_across_a_restart(collector, tmp_path):
    shop = Service(collector, "shop")
    other = Minified(SOURCE.replace("price", "discount"), {**RENAMED, "discount": "n"})
    body = cpuprofile(("n", BUILD.columns[9, "("]))
    for version in "123":
        shop.ingest(body, labels={"version": version})
    Service(collector, "bank").ingest(cpuprofile(("q", BUILD.columns[9, "("])), labels={"version": "1"})
    assert "build_id" not in json.dumps(shop.query("/v1/top", type="samples", granularity="addresses")["functions"])
    for version, build in ("1", BUILD), ("2", other):
        collector.command("symbols", "upload", "--release", version, build.write(tmp_path / version))
    for _ in range(2):
        assert shop.self_values() == {"price": 3, "discount": 3, "n": 3}
        assert shop.self_values(matchers='version="2"') == {"discount": 3}
        assert Service(collector, "bank").self_values() == {"q": 3}
        text = shop.query("/v1/symbols/source", 'version="2"', type="samples", file="src/cart.js")["text"]
        assert text == SOURCE.replace("price", "discount")
        collector.restart()
    assert shop.query("/v1/symbols/source", 'version="3"', type="samples", file="src/cart.js")["text"] is None


def test_a_map_without_a_release_names_only_what_fits_its_script(collector, tmp_path):
    BUILD.write(tmp_path / "dist")
    (tmp_path / "dist/plain.js").write_text("f()")
    (tmp_path / "dist/app.css.map").write_text("{}")
    (tmp_path / "dist/linker.map").write_text("Memory Configuration")
    assert collector.command("symbols", "upload", tmp_path / "dist").stdout.count("stored") == 1
    start = BUILD.columns[9, "("]
    cases = {"fits": (cpuprofile(("n", start)), "price"), "moved": (cpuprofile(("n", start + 3)), "n"),
             "renamed": (cpuprofile(("x", start)), "x"),
             "elsewhere": (cpuprofile(("n", start), url="file:///srv/lib.js"), "n")}
    for name, (body, expected) in cases.items():
        collector.ingest(body, name)
        assert Service(collector, name).self_values() == {expected: 3}, name
    frames = [BUILD.frame("n", 11, "look")]
    assert places(Service(collector, "web"), frames) == [PRICE]
    assert places(Service(collector, "web"), frames, debug_meta=images(str(uuid.UUID(int=7))))[0][0] == "n"


@pytest.mark.parametrize("file, status, words", [
    ({**BUILD.map, "mappings": "AAAA,!"}, 400, "character"), ({**BUILD.map, "mappings": "ACAA"}, 400, "does not list"),
    ({**BUILD.map, "version": 2}, 400, "version 3"), ({"name": "package"}, 415, "no source map"),
    ({"version": 3, "sections": [{"offset": {}, "url": "a.map"}]}, 400, "map"),
    (b"a.B -> a.a:\n    1:x:void f() -> a\n", 400, "line 2"), (json.dumps(BUILD.map).encode()[:-9], 400, "line")])
def test_a_bad_map_is_refused_with_its_fault(module_collector, file, status, words):
    assert words in post(module_collector, file).problem(status)


R8_MAP = """# compiler: R8
# pg_map_id: 5b46fdc
# {"id":"com.android.tools.r8.mapping","version":"2.2"}
shop.Cart -> a.a:
# {"id":"sourceFile","fileName":"Basket.kt"}
    int count -> a
    1:3:int total():20:22 -> a
    4:4:int shop.Tax.rate(int):7:7 -> a
    4:4:int total():23 -> a
    5:5:void clear():40:40 -> a
    6:6:void pay():51:51 -> b
    7:7:void pay():0:0 -> b
      # {"id":"com.android.tools.r8.outlineCallsite","positions":{"1":6},"outline":"La/b;a()V"}
    void load() -> c
    void save(int) -> c
shop.Cart$$ExternalSyntheticOutline0 -> a.b:
# {"id":"com.android.tools.r8.synthesized"}
    1:2:void m():0:1 -> a
      # {"id":"com.android.tools.r8.outline"}
shop.Cart$$ExternalSyntheticLambda0 -> a.c:
    1:1:void run():0:0 -> run
      # {"id":"com.android.tools.r8.synthesized"}
    2:2:void shop.Cart.lambda$pay$0():60:60 -> run
    2:2:void run():0 -> run
      # {"id":"com.android.tools.r8.synthesized"}
shop.Tax -> a.d:
shop.PriceException -> a.e:
"""


def java(*frames, file="SourceFile"):
    return [{"module": name.rpartition(".")[0], "function": name.rpartition(".")[2], "filename": file, "lineno": line}
            for name, line in frames]


@pytest.mark.parametrize("frames, expected", [
    ([("a.a.a", 2)], [("total", "Basket.kt", 21)]),
    ([("a.a.a", 4)], [("total", "Basket.kt", 23), ("rate", "Tax.java", 7)]),
    ([("a.a.b", 7), ("a.b.a", 1), ("a.a.a", 5)], [("pay", "Basket.kt", 51), ("clear", "Basket.kt", 40)]),
    ([("a.c.run", 1), ("a.c.run", 2)], [("lambda$pay$0", "Basket.kt", 60)]),
    ([("a.a.c", 9), ("a.a.a", None)], [("load|save", "Basket.kt", 9), ("total|clear", "Basket.kt", None)]),
    ([("java.lang.Thread.run", 3), ("a.d.kept", 4)], [("run", "SourceFile", 3), ("kept", "Tax.java", 4)])])
def test_r8(service, frames, expected):
    stored = post(service.collector, R8_MAP.replace("\n", "\r\n").encode()).ok()["file"]
    meta = {"images": [{"type": "proguard", "uuid": stored["debug_id"]}]}
    assert places(service, java(*frames), platform="java", debug_meta=meta) == expected


def test_a_proguard_map_is_found_by_release_label_or_marker(collector, tmp_path):
    (tmp_path / "mapping.txt").write_text(R8_MAP)
    collector.command("symbols", "upload", "--service", "shop", "--release", "7", tmp_path)
    [stored] = collector.get("/v1/symbols").ok()["files"]
    namespace = uuid.uuid5(uuid.NAMESPACE_DNS, "guardsquare.com")
    assert stored["debug_id"] == str(uuid.uuid5(namespace, R8_MAP))
    for name, labels, expected in [("shop", {"version": "7"}, "shop/Cart.pay"), ("bank", {"version": "7"}, "a/a.b"),
                                   ("till", {"proguard_uuid": stored["debug_id"]}, "shop/Cart.pay")]:
        collector.ingest("java/lang/Thread.run;a/a.b 5", name, labels=labels)
        assert Service(collector, name).self_values() == {expected: 5}
    marked = java(("a.a.a", 1), file="r8-map-id-5b46fdc")
    assert places(Service(collector, "app"), marked, platform="java") == [("total", "Basket.kt", 20)]


def test_an_exception_and_its_cause_get_their_classes_and_builds_share_a_group(collector):
    shop = Service(collector, "shop")
    for release, package in ("1", "a"), ("2", "b"):
        post(collector, R8_MAP.replace("-> a.", f"-> {package}.").encode(), release=release).ok()
        chain = [{"type": "e", "module": package, "value": "no price",
                  "stacktrace": {"frames": java((f"{package}.a.a", line))}} for line in (1, 5)]
        send(shop, event(platform="java", release=release, exception={"values": chain})).ok()
    [group] = groups_of(shop, 2)
    details = crash(collector, group["latest_crash"])
    assert group["title"].startswith("PriceException in Cart.")
    assert (details["name"], details["threads"][1]["name"]) == ("PriceException", "PriceException: no price")


@pytest.mark.parametrize("by_release", [True, False])
def test_a_class_groups_by_its_original_name_whatever_each_build_calls_it(collector, by_release):
    shop = Service(collector, "shop")
    maps = {}
    for release, (price, stock) in ("1", "ef"), ("2", "fe"):
        text = R8_MAP.replace("-> a.e:", f"-> a.{price}:\nshop.StockException -> a.{stock}:").replace("5b46", release)
        maps[release] = text.encode()
        image = {"type": "proguard", "uuid": str(uuid.uuid5(uuid.uuid5(uuid.NAMESPACE_DNS, "guardsquare.com"), text))}
        for name in price, price, stock:
            thrown = {"type": name, "module": "a", "stacktrace": {"frames": java(("a.a.a", 1), ("java.util.A.get", 3))}}
            send(shop, event(platform="java", release=release, exception={"values": [thrown]},
                             debug_meta={"images": [] if by_release else [image]})).ok()
    assert sorted((each["name"], each["count"]) for each in groups_of(shop, 6)) == [("e", 3), ("f", 3)]
    for release, text in maps.items():
        post(collector, text, **{"release": release} if by_release else {}).ok()
        groups = groups_of(shop, 6)
    assert [(each["title"], each["count"]) for each in groups] == [
        ("PriceException in Cart.total", 4), ("StockException in Cart.total", 2)]


def test_a_resolved_group_holds_as_source_maps_come_and_go(collector):
    shop = Service(collector, "shop")
    builds = {"1.0": (BUILD, "n"), "1.1": (Minified(SOURCE, {**RENAMED, "price": "zz"}), "zz")}

    def crash_in(release):
        build, name = builds[release]
        send(shop, event(stack=[build.frame(name, 11, "look")], release=release, timestamp=time.time())).ok()

    def upload(release, build):
        return post(collector, build.map, build.script, release=release, name="~/app.js").ok()["file"]["debug_id"]

    def listed(count):
        return [(each["id"], each["function"], each["state"]) for each in groups_of(shop, count)]

    crash_in("1.0")
    [(link, _, _)] = listed(1)
    collector.request("POST", f"/v1/crashes/groups/{link}", state="resolved", release="1.1").ok()
    upload("1.1", builds["1.1"][0])
    assert listed(1) == [(link, "n", "resolved")]
    upload("1.0", BUILD)
    assert listed(1) == [(link, "price", "resolved")]
    wrong = upload("1.0", Minified(SOURCE.replace("price", "discount"), {**RENAMED, "discount": "n"}))
    assert listed(1) == [(link, "discount", "resolved")]
    collector.request("DELETE", f"/v1/symbols/{wrong}").ok()
    assert listed(1) == [(link, "price", "resolved")]
    collector.restart()
    crash_in("1.0")
    assert listed(2) == [(link, "price", "resolved")]
    crash_in("1.1")
    assert listed(3) == [(link, "price", "open")]


def test_sentry_profiles_chrome_traces_and_pprof_are_named(collector):
    debug_id, start = str(uuid.UUID(int=9)), BUILD.columns[9, "("]
    post(collector, {**BUILD.map, "debug_id": debug_id}, BUILD.script, release="1").ok()
    samples = [{"stack_id": 0, "thread_id": "0", "timestamp": NOW + at / 100} for at in range(3)]
    chunk = {"version": "2", "platform": "javascript", "profiler_id": 32 * "a", "chunk_id": 32 * "b",
             "debug_meta": images(debug_id),
             "profile": {"frames": [BUILD.frame("n", 9, "(")], "stacks": [[0]], "samples": samples}}
    send(Service(collector, "sentry"), ({"type": "profile_chunk"}, chunk)).ok()

    profile = {"name": "CpuProfile", "ph": "I", "pid": 1, "tid": 1, "ts": 1,
               "args": {"data": {"cpuProfile": json.loads(cpuprofile(("n", start)))}}}
    collector.ingest(json.dumps({"traceEvents": [profile]}), "chrome", labels={"version": "1"})

    parts = [field(1, field(1, 1) + field(2, 2)), field(2, packed(1, [1]) + packed(2, [3])),
             field(4, field(1, 1) + field(4, field(1, 1) + field(2, 1) + field(3, start))),
             field(5, field(1, 1) + field(2, 3) + field(4, 4))]
    parts += [field(6, text) for text in ["", "samples", "count", "n", "/srv/app.js"]]
    collector.ingest(b"".join(parts), "pprof", labels={"version": "1"})
    for name in "sentry", "chrome", "pprof":
        assert list(Service(collector, name).self_values()) == ["price"], name
