"""What `perf script` prints, and perf.data: posted as it is, and named and unwound by `push`."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from flame_graphs import stacks
from harness import PATIENCE_SECONDS
from perf_builder import KERNEL, PerfData, words
from symbol_files import build_id, compile_program, run, send

BUSY = r"""
#include <time.h>
volatile long sink;
static inline __attribute__((always_inline)) void mix(void) { for (int i = 0; i < 2000000; i++) sink += i; }
__attribute__((noinline)) void heavy(void) { mix(); }
__attribute__((noinline)) void outer(void) { while (clock() < CLOCKS_PER_SEC / 12) heavy(); sink++; }
int main(void) { outer(); return sink == 1; }
"""


def coverage(service):
    return service.query("/v1/top", type="samples")["coverage"]


def push(service, path, *options):
    return service.collector.command("push", path, "--service", service.name, *options)


def chain(*frames):
    return "".join(f"\t{address:>16x} {text}\n" for address, text in frames) + "\n"


CHAIN = chain((0x1177, "heavy+0xe (/opt/work)"), (0x1281, "main+0x26 (/opt/work)"))
FLAT = f" {0x401177:>16x} heavy+0xe (/opt/work)\n"


@pytest.mark.parametrize("heading, thread, cpu", [
    ("my worker 1 14341  2039.901518:    5025125 cpu-clock:ppp: ",
     'thread_name="my worker 1",thread_id="14341"', 5025125),
    ("dd    40/41    [001]  2039.901518000:       1000 task-clock:u: ", 'process_id="40",thread_id="41"', 1000),
    ("tmux: server  7001 cpu-clock: ", 'thread_name="tmux: server",thread_id="7001"', None),
    ("my worker 1  2039.901518: cpu-clock: ", 'thread_name="my worker 1"', None),
    ("my worker 1    5025125 cpu-clock: ", 'thread_name="my worker 1"', 5025125),
    ("shop 71 12.000345: 1000 cpu-clock:", 'thread_name="shop",thread_id="71"', 1000),
    ("cc1  7001 U      2039.901518:       1000 cpu-clock/period=1000/u: ", 'thread_name="cc1"', 1000),
    ("pool 2  7001 ", 'thread_name="pool 2",thread_id="7001"', None),
    ("", "", None),
])
@pytest.mark.parametrize("has_chain", [True, False])
def test_headings_with_any_fields(service, heading, thread, cpu, has_chain):
    sample = f"{heading}\n{CHAIN}" if has_chain else (heading and "     ") + heading + FLAT
    reply = service.ingest(sample * 2)
    assert (reply["format"], reply["warnings"]) == ("perf-script", [])
    assert stacks(service, matchers=thread) == {"main;heavy" if has_chain else "heavy": 2}
    assert cpu is None or service.total("cpu") == 2 * cpu


@pytest.mark.parametrize("change", [str, lambda text: text.replace("\n", "\r\n"), lambda text: text.expandtabs(4),
                                    str.rstrip, lambda text: text.replace("\t", "")])
def test_code_frames_of_every_kind(service, change):
    heading = "# ========\n# captured on    : Sat\n#\nwork  7001     1.000000:       1000 cpu-clock: \n"
    service.ingest(change(heading + chain(
        (0xffffffff8187cfb8, "elf_load+0x228 ([kernel.kallsyms])"), (0x1177, "mix+0xe (inlined)"),
        (0x1177, "f(void (*)(int)) const+0xe (/opt/my (old) work (deleted))"), (0x31ef, "[unknown] (/bin/dd)"),
        (0x77, "[unknown] ([unknown])"), (0x13a80, "JS:*run (/app/a.js:3) (/tmp/perf-7.map)"),
        (0x2730, "start_impl+0x84 (inlined)"), (0x10a0, "_start+0x20 (/opt/work)"))))
    assert stacks(service) == {
        "_start;start_impl;JS:*run (/app/a.js:3);<unknown>;[dd];f(void (*)(int)) const;mix;elf_load": 1}


def test_source_lines_and_other_lines_between_samples(service):
    service.ingest("work  7001     1.000000: PERF_RECORD_LOST lost 5\n"
                   "work  7001     1.000000:       1000 cpu-clock: \n"
                   f"\t{0x1177:>16x} mix+0xe\n  mix.h:4 (inlined)\n\t{0x1177:>16x} heavy+0xe (/opt/work)\n  work.c:5\n"
                   f"\t{0x2724:>16x} start+0x7 (/lib/libc.so.6)\n  libc.so.6[2724]\n insn: 48 83 c0 01\n|4  sink++;\n")
    assert stacks(service) == {"start;heavy;mix": 1}
    lines = service.query("/v1/top", type="cpu", granularity="lines")["functions"]
    assert {(line["file"], line["line"]) for line in lines if line["name"] != "start"} == {("mix.h", 4), ("work.c", 5)}
    assert coverage(service)["dropped_samples"] == 5


def test_each_event_is_a_type_of_its_own(service):
    events = ["        3 page-faults:", "      100 cpu_core/cycles/P:", "       20 cpu_atom/cycles/P:",
              "        7 cycles:u:", "sched:sched_switch: prev_comm=a prev_pid=7 ==> next_comm=b"]
    service.ingest("".join(f"work  7001 [000]     1.000000:  {event} \n{CHAIN}" for event in events))
    assert [service.total(type) for type in ("page-faults", "cycles", "cycles_u", "sched_sched_switch", "samples")] == [
        3, 120, 7, 1, 2]


def test_a_rate_gives_cpu_time_and_a_chain_at_perfs_limit_is_cut(service):
    heading = "work  7001 cycles: \n"
    service.ingest(heading + chain(*[(0x10, "f (/opt/work)")] * 127) + heading + CHAIN, rate=100)
    assert (service.total("cpu"), coverage(service)["truncated_value"]) == (20_000_000, 1)


@pytest.mark.parametrize("name", ["perf-fp.txt", "perf-fp-pid.txt", "perf-dwarf.txt", "perf-dwarf-pid.txt"])
def test_the_corpus(service, corpus, name):
    expected = json.loads((corpus / "perf/expected.json").read_text())[name]["values"]
    service.ingest(corpus / "perf" / name)
    assert (service.total(), service.total("cpu")) == (expected["samples"], expected["period_ns"])
    for row in expected["self"]:
        # perf gives an inlined function's own time to the one around it.
        own = stacks(service, "cpu", f'thread_name="{row["comm"]}"')
        assert sum(value for path, value in own.items()
                   if path.removesuffix(";mix").endswith(";" + row["symbol"])) == row["period_ns"]
    totals = {f["name"]: f["total"] for f in service.query("/v1/top", type="samples", limit=0)["functions"]}
    for function, percent in expected["total_percent"].items():
        total = totals[function.removesuffix(" (inlined)")]
        assert 100 * total / expected["samples"] == pytest.approx(percent, abs=0.01)


@pytest.mark.parametrize("name, count, own", [
    ("dd-stacks", 11, {"__srcu_read_unlock": 3, "[dd]": 1}), ("funcab-pid", 228, {"func_b": 116, "func_a": 112}),
    ("js-stacks", 2, {"RegExp:\\bFoo ?Bar(?:/[\\d.]+|[ \\w.]*)": 1, "RegExp:[&<>\\\"\\']": 1})])
def test_the_text_of_older_versions(service, corpus, name, count, own):
    service.ingest(corpus / f"wild/perf-{name}-01.txt")
    assert service.total() == count and own.items() <= service.self_values().items()


def family():
    """A shell, and a child that runs its parent's code and then its own. The records are in reverse order."""
    data = PerfData(["cpu-clock", "page-faults"])
    data.command(1, 10, "sh", is_exec=True)
    data.map(2, 10, "/bin/sh", 0x1000, 0x3000)
    data.fork(3, 10, 11)
    data.map(4, 10, "/lib/plugin.so", 0x2000)
    data.sample(5, 10, 0x1010, 0x2010, 0x3010)
    data.sample(6, 11, 0x2010)
    data.command(7, 11, "work", is_exec=True)
    data.map(8, 11, "/opt/work", 0x1000)
    data.fork(9, 11, 11, tid=12)
    data.sample(10, 11, 0x1010, 0x3010, tid=12)
    data.sample(11, 11, 0x1010, event=1, period=7)
    data.lose(12, 4)
    data.records.reverse()
    return data


@pytest.mark.parametrize("form", [PerfData.file, PerfData.pipe])
@pytest.mark.parametrize("compressed", [False, True])
def test_mappings_and_names_follow_forks_and_execs(service, form, compressed):
    assert service.ingest(form(family(), compressed))["format"] == "perf-data"
    assert stacks(service, "cpu", 'thread_name="sh"') == {"[sh];[plugin.so];[sh]": 1000, "[sh]": 1000}
    assert stacks(service, "cpu", 'thread_name="work",thread_id="12",process_id="11"') == {"<unknown>;[work]": 1000}
    assert (stacks(service, "page-faults"), service.total()) == ({"[work]": 7}, 3)
    assert (coverage(service)["dropped_samples"], coverage(service)["skipped_records"]) == (4, 0)


def test_a_killed_perf_leaves_its_samples(service):
    data = family()
    data.sample(13, 10, 0x1010)
    assert "perf was killed" in service.ingest(data.file(killed=True)[:-9])["warnings"][0]
    assert service.total() == 3 and coverage(service)["skipped_records"] > 0


def test_push_keeps_events_threads_and_losses(service, tmp_path):
    (tmp_path / "perf.data").write_bytes(family().file())
    assert "perf-data  http" in push(service, tmp_path / "perf.data", "--format", "perf-data").stdout
    assert "already stored" in push(service, tmp_path / "perf.data").stdout
    assert service.query("/v1/top", 'thread_name="work",thread_id="12",process_id="11"', type="cpu")["total"] == 1000
    assert (service.total("page-faults"), service.total(), coverage(service)["dropped_samples"]) == (7, 3, 4)


def test_bad_files_are_refused(service, start_collector):
    assert "describes no event" in service.upload(family().file()[:60]).problem(400)
    assert "little-endian" in service.upload(b"2ELIFREP" + bytes(200)).problem(415)
    data = family()
    data.records *= 3000
    assert "--max-inflated" in start_collector("--max-body", "1MiB", "--max-inflated", "1MiB").upload(
        data.pipe(compressed=True)).problem(413)


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    flags = "-g", "-pie", "-fPIE", "-fomit-frame-pointer"
    return compile_program(tmp_path_factory.mktemp("busy"), "busy", BUSY, flags)


def one_sample_of(program):
    data = PerfData()
    data.map(1, 10, program, 0x10000, 0x10000, inode=1)
    data.sample(2, 10, 0x10000 + int(re.search(r"(\w+) T outer", run("nm", program))[1], 16))
    return data


def test_symbols_name_a_posted_file_later(service, busy):
    data = one_sample_of(busy)
    data.build_ids[busy] = build_id(busy)
    assert service.ingest(data.file())["warnings"] == []
    assert stacks(service) == {"[busy]": 1}
    send(service.collector, busy.read_bytes())
    assert stacks(service) == {"outer": 1}


@pytest.mark.parametrize("builds", [[], ["ab" * 20]])
def test_push_takes_no_names_from_another_build(service, busy, tmp_path, builds):
    data = one_sample_of(busy)
    data.build_ids = {busy: build for build in builds}
    (tmp_path / "perf.data").write_bytes(data.file())
    assert "is left without names" in push(service, tmp_path / "perf.data").stderr
    assert stacks(service) == {"[busy]": 1}


@pytest.fixture
def compiled(tmp_path):
    """A perf.data with four samples in compiled code, and the path of its perf map. No process has so high an id."""
    pid = 2 ** 30 + os.getpid()
    data = PerfData()
    data.map(1, pid, "//anon", 0x1000)
    for address in 0x1008, 0x1018, 0x1080, 0x1208:
        data.sample(2, pid, address)
    (tmp_path / "perf.data").write_bytes(data.file())
    names = Path(f"/tmp/perf-{pid}.map")
    names.unlink(missing_ok=True)
    yield tmp_path / "perf.data", names
    names.unlink(missing_ok=True)


def test_push_takes_the_last_line_of_a_perf_map_that_covers_an_address(service, compiled):
    data, names = compiled
    names.write_text("1010 20 collected\n1000 100 present\n1200 10 other\n")
    push(service, data)
    assert stacks(service) == {"present": 3, "other": 1}


@pytest.mark.parametrize("kind", ["link", "pipe", pytest.param("another user's", marks=pytest.mark.skipif(
    os.geteuid() != 0, reason="it takes root"))])
def test_push_takes_no_names_from_a_perf_map_that_anybody_could_have_put_there(service, compiled, tmp_path, kind):
    data, names = compiled
    if kind == "pipe":
        os.mkfifo(names)
    else:
        if kind == "link":
            names.symlink_to(tmp_path / "elsewhere")
        names.write_text("1000 1000 planted\n")
        if kind != "link":
            os.chown(names, 65534, 65534)
    assert f"{names} is not used" in push(service, data).stderr
    assert service.total() == 4 and "planted" not in stacks(service)


def test_copied_stacks_are_cut_unless_they_are_unwound_to_the_end(service, tmp_path):
    data = PerfData(copies_stacks=True)
    data.map(1, 10, "/absent/a", 0x1000)
    data.map(1, 10, "/absent/b", 0x2000)
    data.sample(2, 10, 0x1010, bp=0x7008, stack=words(0, 0x9000, 0x2010))
    assert "not whole" in service.ingest(data.file())["warnings"][0]
    assert (coverage(service)["truncated_value"], coverage(service)["complete"]) == (1, False)
    (tmp_path / "perf.data").write_bytes(data.file())
    push(service, tmp_path / "perf.data")
    assert stacks(service) == {"(truncated);[a]": 1, "(truncated);[b];[a]": 1}


def test_a_kernels_part_of_a_chain_is_not_looked_up_in_the_process(service):
    data = PerfData()
    data.map(1, 10, "/opt/work", 0x1000)
    data.sample(2, 10, 0x1010, KERNEL, 0x1010)
    service.ingest(data.file())
    assert stacks(service) == {"<unknown>;[work]": 1}


@pytest.mark.parametrize("options", [["--call-graph=dwarf"], ["--call-graph=dwarf", "-z", "--output=-"], []])
def test_the_real_perf(service, busy, tmp_path, options):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event", "--event=cpu-clock:u", "--freq=499"]
    recorded = subprocess.run([*command, "--output=perf.data", *options, "--", busy], cwd=tmp_path, capture_output=True,
                              timeout=PATIENCE_SECONDS)
    if recorded.returncode:
        pytest.skip(f"perf cannot record here: {recorded.stderr[:200]}")
    if "--output=-" in options:
        (tmp_path / "perf.data").write_bytes(recorded.stdout)
    listing = run("perf", "script", "--force", "--no-inline", "--hide-call-graph", f"--input={tmp_path}/perf.data")
    seen = Counter(re.findall(r"cpu-clock:u: +\w+ ([^ +]+)", listing))
    assert seen["heavy"] > 0

    push(service, tmp_path / "perf.data")
    in_heavy = {path: count for path, count in stacks(service).items() if "heavy" in path.split(";")[-2:]}
    assert (service.total(), sum(in_heavy.values())) == (seen.total(), seen["heavy"])
    assert all(re.match(r"_start;.*;main;outer;heavy" if options else "heavy", path) for path in in_heavy)
    service.ingest(listing)
    service.ingest(tmp_path / "perf.data")
    assert service.total() == 3 * seen.total()
