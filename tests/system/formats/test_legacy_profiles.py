"""gperftools' profiles, Go's text profiles and V8's heap profiles."""

import json
import math
import re
import shutil
import struct

import pytest

from flame_graphs import stacks
from symbol_files import compile_program, run

MAPS = "00001000-00002000 r-xp 00000000 08:01 7    /opt/a\n00002000-00003000 r-xp 00001000 08:01 8    /lib/b.so\n"


def cpu_profile(entries, word="<Q", maps=MAPS):
    numbers = [0, 3, 0, 10000, 0, *(n for count, *stack in entries for n in (count, len(stack), *stack)), 0, 1, 0]
    return b"".join(struct.pack(word, number) for number in numbers) + maps.encode()


@pytest.mark.parametrize("word", ["<Q", "<I", ">Q", ">I"])
def test_gperftools_cpu_profiles_in_each_word(service, word):
    assert service.ingest(cpu_profile([(3, 0x1010, 0x2010), (2, 0x1020, 0x2010)], word))["format"] == "pprof-legacy"
    assert stacks(service, "cpu") == {"[b.so];[a]": 50_000_000}


def test_the_signal_handler_is_not_a_caller(service):
    service.ingest(cpu_profile([(1, 0x1010, 0x2020, 0x1010, 0x1030), (1, 0x1020, 0x2020, 0x1020, 0x1040)]))
    assert stacks(service) == {"[a];[a]": 2}


def test_push_names_gperftools_addresses(service, tmp_path):
    program = compile_program(tmp_path, "shop", flags=("-pie", "-fPIE"))
    main = int(re.search(r"(\w+) T main", run("nm", program))[1], 16)
    (tmp_path / "cpu").write_bytes(cpu_profile([(4, 0x10000 + main)],
                                               maps=f"10000-20000 r-xp 0 08:01 {program.stat().st_ino} {program}\n"))
    service.collector.command("push", tmp_path / "cpu", "--service", service.name)
    assert stacks(service, "cpu") == {"main": 40_000_000}


@pytest.mark.parametrize("sampling, scale", [("heapprofile", 1), ("heap_v2/1024", 1 / (1 - math.exp(-0.5))),
                                             ("heap/2048", 1 / (1 - math.exp(-0.5)))])
def test_heap_samples_are_scaled(service, sampling, scale):
    service.ingest(f"heap profile:  2: 1024 [  6: 3072] @ {sampling}\n  2: 1024 [  6: 3072] @ 0x1010 0x2010\n\n"
                   f"MAPPED_LIBRARIES:\n{MAPS}")
    assert stacks(service, "inuse_space") == {"[b.so];[a]": int(1024 * scale)}
    assert service.total("alloc_objects") == int(6 * scale)


def test_contention_is_scaled_by_its_period_and_clock(service):
    service.ingest("--- mutex:\ncycles/second=2000000000\nsampling period=5\n800 3 @ 0x11 0x21\n"
                   "#\t0x10\tsync.(*Mutex).Unlock+0x1\t/go/mutex.go:9\n#\t0x20\tmain.main+0x1\t\t/my app/main.go:4\n")
    assert (stacks(service, "delay"), service.total("contentions")) == ({"main.main;sync.(*Mutex).Unlock": 2000}, 15)


def test_threads_may_repeat_a_stack(service):
    service.ingest("--- threadz 1 ---\n\n--- Thread 7f (name: a/1) stack: ---\n  PC: 0x1010\n  0x2010\n"
                   f"--- Thread 8f (name: b/2) stack: ---\n  [same as previous thread]\n--- Memory map: ---\n{MAPS}")
    assert stacks(service, "thread") == {"[b.so];[a]": 2}


def test_damaged_text_is_refused_or_counted(service):
    assert "line 3" in service.upload("goroutine profile: total 3\n1 @ 0x1\nx @ 0x2\n").problem(400)
    assert "cut short" in service.ingest("goroutine profile: total 3\n1 @ 0x1\n")["warnings"][0]


def test_a_heap_profile_that_lacks_entries_is_incomplete(service):
    """gperftools leaves out those that do not fit in its buffer."""
    service.ingest(f"heap profile: 3: 900 [3: 900] @ heapprofile\n2: 800 [2: 800] @ 0x1010\nMAPPED_LIBRARIES:\n{MAPS}")
    answer = service.query("/v1/top", type="inuse_space")
    assert (answer["total"], answer["coverage"]["complete"]) == (800, False)


@pytest.mark.parametrize("wrap", [lambda profile: profile, lambda profile: {"result": {"profile": profile}}])
def test_a_v8_heap_profile(service, wrap):
    def node(name, size, *children):
        return {"callFrame": {"functionName": name, "url": "", "lineNumber": 1}, "selfSize": size, "children": children}

    profile = {"head": node("(root)", 0, node("main", 5, node("load", 70)), node("tick", 30)), "samples": []}
    assert service.ingest(json.dumps(wrap(profile)))["format"] == "v8-heap"
    assert stacks(service, "inuse_space") == {"main": 5, "main;load": 70, "tick": 30}


@pytest.mark.parametrize("name, totals", [
    ("gobench.heap", {"alloc_objects": 83134, "alloc_space": 350314738,
                      "inuse_objects": 11445, "inuse_space": 7721316}),
    ("cppbench.cpu", {"samples": 712, "cpu": 7120000000}),
    ("Heap-20181005T144546.heapprofile", {"inuse_space": 10030888}),
    ("Heap-20181003T105432.heapprofile", {"inuse_space": 525704})])
def test_the_corpus(service, corpus, name, totals):
    service.ingest(corpus / "wild" / name)
    assert {type: service.total(type) for type in totals} == totals


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_the_real_node(service, tmp_path):
    run("node", "--heap-prof", "--heap-prof-name=heap", "--heap-prof-interval=4096", "-e",
        "function keep() { return Array.from({length: 50000}, (_, i) => ({i})) }; globalThis.kept = keep()",
        cwd=tmp_path)
    service.ingest(tmp_path / "heap")
    sizes = re.findall(r'"selfSize":(\d+)', (tmp_path / "heap").read_text())
    assert service.total("inuse_space") == sum(map(int, sizes)) > 0
