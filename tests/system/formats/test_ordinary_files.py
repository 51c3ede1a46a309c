"""Files that are easy to misread: each gives the right values, or says what it is."""

import json

import pytest

from jfr_builder import Chunk
from pprof_builder import field, packed, pprof

MILLISECOND = 10 ** 6


def speedscope(names, **profile):
    return json.dumps({"shared": {"frames": [{"name": name} for name in names]},
                       "profiles": [{"unit": "none", **profile}] if profile else []})


@pytest.mark.parametrize("body", [
    Chunk(1700000000 * 10 ** 9).add("jdk.InitialEnvironmentVariable", key="A", value="b").bytes(),
    pprof([]), speedscope([]), '{"traceEvents":[]}', '{"nodes":[],"startTime":1,"endTime":2}',
], ids=["jfr", "pprof", "speedscope", "chrome-trace", "v8"])
def test_a_file_from_which_nothing_is_taken_says_so(service, body):
    reply = service.ingest(body)
    assert f"nothing was taken from this {reply['format']} file" in reply["warnings"][0]


@pytest.mark.parametrize("stack, drop, keep, leaf", [
    ("main;load;malloc;brk", "malloc|free", "", "load"),
    ("main;load;mallocate", "malloc|free", "", "mallocate"),
    ("main;tc_keep;tc_drop;brk", "tc_.*", "tc_keep", "tc_keep"),
    ("malloc;malloc;load;malloc", "malloc", "", "load"),
    ("malloc;free", "malloc|free", "", "free"),
    ("main;.malloc(unsigned long)", "malloc", "", "main"),
    ("main;(anonymous namespace)::A::operator()(int)", r"\(anonymous namespace\)::A::operator\(\)", "", "main"),
    ("main;malloc", "", "main", "malloc"),
    ("main;malloc", "malloc", "(", "malloc"),
])
def test_pprof_drops_frames(service, stack, drop, keep, leaf):
    reply = service.ingest(pprof([(stack, 3)], drop=drop, keep=keep))
    assert (service.self_values(), bool(reply["warnings"])) == ({leaf: 3}, keep == "(")


def test_pprof_drops_a_call_that_was_inlined(service):
    inlined = field(4, field(1, 9) + b"".join(field(4, field(1, function)) for function in (1, 2, 3)))
    sample = field(2, packed(1, [1, 9, 4]) + packed(2, [5]))
    service.ingest(pprof([("main;load;malloc;brk", 1)], drop="malloc") + inlined + sample)
    assert service.self_values() == {"load": 6}


def test_pprof_with_a_pattern_that_never_ends_is_refused(service):
    assert service.upload(pprof([("main;" + "a" * 60 + "bc", 1)], drop="(a+)+c")).status == 413


def test_fractions_add_up(service):
    service.ingest(speedscope(["parse", "draw"], type="sampled", samples=[[0], [1]] * 10, weights=[0.4, 0.16] * 10))
    assert service.self_values() == {"parse": 4, "draw": 2}


def test_fractions_between_events_add_up(service):
    events = [{"type": type, "frame": frame, "at": start + at} for start in range(10)
              for type, frame, at in (("O", 0, 0), ("C", 0, 0.4), ("O", 1, 0.4), ("C", 1, 1))]
    service.ingest(speedscope(["parse", "draw"], type="evented", events=events))
    assert service.self_values() == {"parse": 4, "draw": 6}


def test_fractions_of_many_stacks_keep_the_total_and_each_function(service):
    service.ingest("".join(f"caller{n};leaf 0.25\nmain;rare{n} 4e-1\n" for n in range(100)))
    assert (service.total(), service.self_values()["leaf"]) == (65, 25)


@pytest.mark.parametrize("options, type, unit", [({"type": "wall:milliseconds"}, "wall", MILLISECOND),
                                                 ({"rate": 100}, "cpu", 10 * MILLISECOND)])
def test_fractions_of_time_are_kept(service, options, type, unit):
    assert service.ingest("a;b 12.5\na;c 0.125\na;b 1.25\n", **options)["warnings"] == []
    assert service.self_values(type) == {"b": 13.75 * unit, "c": 0.125 * unit}


def test_counts_that_may_have_thousands_separators_are_not_guessed_in_silence(service):
    assert "thousands" in service.ingest("a;b 1.234\na;c 17\n")["warnings"][0]
    assert service.upload("a;b 1,234\n").status == 400


LAMBDAS = ["App$$Lambda$12/0x00007f01.run", "App$$Lambda.0x000078aa.run", "App$$Lambda$3/1207140081.run",
           "App$$Lambda$31+0x00007f99.77.run"]


@pytest.mark.parametrize("body", [
    "".join(f"main;{name} 1\n" for name in LAMBDAS), pprof([(name, 1) for name in LAMBDAS]),
    speedscope(LAMBDAS, type="sampled", samples=[[0], [1], [2], [3]], weights=[1] * 4),
], ids=["folded", "pprof", "speedscope"])
def test_lambdas_merge_across_jvms(service, body):
    service.ingest(body)
    assert service.self_values() == {"App$$Lambda_.run": 4}


def test_names_that_last_are_kept(service):
    names = ["App.lambda$main$0", "-$$Lambda$App$x1Yz.run", "App$$Lambda.run", "App$1.run", "App$$Lambda_.run"]
    service.ingest("".join(f"main;{name} 1\n" for name in names))
    assert service.self_values() == dict.fromkeys(names, 1)


def test_top_level_samples_of_a_chrome_trace(service):
    frames = {"1": {"name": "main"}, "2": {"name": "draw", "parent": 1}, "3": {"name": "parse", "parent": "1"}}
    samples = [{"ts": "3000", "tid": 1, "sf": 3, "weight": "2"}, {"ts": 1000, "tid": 1, "sf": "2"},
               {"ts": 2000, "tid": 2, "stack": ["main", "wait"]}, {"ts": 7000, "tid": 1, "sf": 2}]
    assert service.ingest(json.dumps({"traceEvents": [], "samples": samples, "stackFrames": frames}))["warnings"] == []
    assert service.self_values() == {"draw": 2, "parse": 2, "wait": 1}
    assert service.self_values("wall") == {"draw": 2 * MILLISECOND, "parse": 4 * MILLISECOND}
    frames["1"]["parent"] = 2
    reply = service.upload(json.dumps({"samples": samples, "stackFrames": frames}))
    assert reply.status == 400 and b"its own ancestor" in reply.body


@pytest.mark.parametrize("text, kind", [
    ("Process:   Shop [7]\nCode Type: ARM-64\n" + "0   Shop   0x1004 0x1000 + 4\n" * 9, "an Apple crash report"),
    ('{"app_name":"Shop","bug_type":"309"}\n{"threads":[]}\n', "an Apple crash report"),
    ("# HELP up Whether it is up\n# TYPE up gauge\nup 1\n", "Prometheus"),
    ("MODULE Linux x86_64 AB0 shop\n10 4 7 0\n14 4 8 0\n", "Breakpad"),
    ("2026-01-31 09:30:00 INFO served in 12\n2026-01-31 09:30:01 INFO served in 7\n", "text that starts"),
    ("Threads: 4\nFDSize: 64\n", "text that starts"),
])
def test_other_text_is_not_taken_for_folded_stacks(service, text, kind):
    reply = service.upload(text)
    assert reply.status == 415 and kind in reply.body.decode()


@pytest.mark.parametrize("name, parameters, totals", [
    ("corpus/wild/async-profiler.jfr.gz", {}, {"wall": 39910200000000, "cpu": 1120000000}),
    ("corpus/wild/simple-with-samples.json", {}, {"samples": 7}),
    ("corpus/wild/fractional.txt", {}, {"samples": 335}),
    ("faults/inputs/cputime-a.jfr.gz", {}, {"cpu": 1270000000, "samples": 126}),
    ("faults/inputs/folded-fraction-a.folded", {"type": "wall:milliseconds"}, {"wall": 20000000}),
])
def test_totals_of_other_programs_files(service, corpus, name, parameters, totals):
    service.ingest(corpus.parent / name, **parameters)
    assert {type: service.total(type) for type in totals} == totals


@pytest.mark.parametrize("name, type, values", [("drop-frames-a.pb", "alloc_space", {"load": 700, "draw": 300}),
                                                ("fraction-a.speedscope.json", "samples", {"parse": 4, "draw": 2})])
def test_self_values_of_other_programs_files(service, corpus, name, type, values):
    service.ingest(corpus.parent / "faults/inputs" / name)
    assert service.self_values(type) == values


@pytest.mark.parametrize("pattern, kind", [("apple_*", "Apple crash"), ("*.sym", "Breakpad")])
def test_other_programs_files_that_are_not_read_are_named(service, corpus, pattern, kind):
    replies = [service.upload(path) for path in (corpus / "wild").glob(pattern)]
    assert {(reply.status, kind in reply.body.decode()) for reply in replies} == {(415, True)}
