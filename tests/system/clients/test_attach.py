"""`stackwell attach`, and `stackwell run` on programs that it must sample from outside."""

import contextlib
import os
import platform
import shutil
import signal
import struct
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from attach_harness import attach_command, attached, cut_share, need_perf_events, share_of
from client_harness import Endpoint, functions_of, stacks, text
from harness import BINARY, ROOT, wait_for
from process_harness import LIBRARY, batches_of, started, under_run, watched

COMPILERS = {"glibc": ["cc"], "static": ["cc", "-static"], "musl": ["musl-gcc"], "static-musl": ["musl-gcc", "-static"],
             "frame-pointers": ["cc", "-fno-omit-frame-pointer"]}
RATE = ["--rate", 500]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")
needs_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it has code for x86-64")


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attached")

    def build(kind="glibc"):
        if not (folder / kind).exists():
            source = ROOT / "client/c/tests/attached.c"
            subprocess.run([*COMPILERS[kind], "-O1", "-pthread", source, "-o", folder / kind], check=True)
        return folder / kind

    return build


@pytest.fixture
def endpoint():
    need_perf_events()
    with contextlib.closing(Endpoint()) as endpoint:
        yield endpoint


def work(process, *orders):
    """Returns the CPU that it has used so far."""
    for order in orders:
        print(order, file=process.stdin, flush=True)
        answer = process.stdout.readline()
    return int(answer, 0)


@contextlib.contextmanager
def idle(*command):
    with started(command) as process:
        process.used_ns = work(process, "main 0")
        yield process
    assert process.ending == (0, "", "")


def total_ns(endpoint):
    return sum(stacks([batch]).total() * batch.period.value for batch in batches_of(endpoint))


def share_through(endpoint, *functions):
    """Of whole stacks that have those functions, in that order."""
    return share_of(stacks(batches_of(endpoint)), lambda stack: stack[0] != "(cut)" and
                    tuple(name for name in stack if name in functions) == functions)


@pytest.mark.parametrize("kind", ["glibc", "static", pytest.param("musl", marks=needs_x86),
                                  pytest.param("static-musl", marks=needs_x86)])
def test_later_threads_and_children_have_whole_stacks_and_the_kernels_total(build, endpoint, kind):
    with idle(build(kind)) as target, attached(endpoint, "--pid", target.pid, *RATE):
        used_ns = work(target, "main 150", "library 150", "thread 150", "child 150") - target.used_ns
    assert total_ns(endpoint) == pytest.approx(used_ns, rel=0.1)
    assert share_through(endpoint, "main", "repeat", "use_library") > 0.12
    assert share_through(endpoint, "in_thread", "repeat", "compute") > 0.12
    assert share_through(endpoint, "main", "in_children", "repeat", "compute") > 0.12
    assert cut_share(stacks(batches_of(endpoint))) < 0.05
    assert {batch.service.decode() for batch in batches_of(endpoint)} == {kind}


def test_present_children_count_once_and_neighbours_not_at_all(build, endpoint):
    with idle("sh", "-c", '"$0"; true', build()) as shell, idle(build()) as neighbour:
        [child] = Path(f"/proc/{shell.pid}/task/{shell.pid}/children").read_text().split()
        with attached(endpoint, "--pid", shell.pid, "--pid", child, *RATE):
            used_ns = work(shell, "main 200") - shell.used_ns
            work(neighbour, "library 100")
    assert total_ns(endpoint) == pytest.approx(used_ns, rel=0.1)
    assert share_through(endpoint, "main", "compute") > 0.6 and not share_through(endpoint, "use_library")


def test_children_too_short_for_a_sample_are_counted_without_an_instance_each(build, endpoint):
    with idle(build()) as target, attached(endpoint, "--pid", target.pid):
        used_ns = work(target, "children 400") - target.used_ns
    assert total_ns(endpoint) > 0.6 * used_ns
    assert len({batch.instance for batch in batches_of(endpoint)}) < 10


def test_kernel_functions_lie_on_the_users_without_their_addresses(build, endpoint):
    need_perf_events(kernel=True)
    if not int(Path("/proc/kallsyms").open().readlines(1 << 20)[-1].split()[0], 16):
        pytest.skip("the kernel hides its addresses")
    with idle(build()) as target, attached(endpoint, "--pid", target.pid, *RATE):
        work(target, "kernel 200")
    assert share_through(endpoint, "main", "use_kernel", "vfs_read") > 0.5
    assert all(frame.offset < 1 << 63 for batch in batches_of(endpoint) for frame in batch.code_frames)


def test_frame_pointers_lead_on_past_the_copy_of_a_deep_stack(build, endpoint):
    with idle(build("frame-pointers")) as target, attached(endpoint, "--pid", target.pid, *RATE):
        work(target, "deep 150")
    assert share_of(stacks(batches_of(endpoint)), lambda stack: stack.count("descend") == 21 and "main" in stack) > 0.6


def test_a_replaced_program_keeps_its_names(build, endpoint, tmp_path):
    program = Path(shutil.copy(build(), tmp_path))
    with idle(program) as target:
        program.unlink()
        shutil.copy("/bin/true", program)
        with attached(endpoint, "--pid", target.pid, *RATE):
            work(target, "main 100")
    assert share_through(endpoint, "main", "compute") > 0.6
    assert str(program) in {text(batch, module.name) for batch in batches_of(endpoint) for module in batch.modules}


def test_tables_that_a_sparse_program_only_claims_are_not_read(build, endpoint, tmp_path):
    content = bytearray(build().read_bytes())
    (start,), (count, names) = struct.unpack_from("<Q", content, 40), struct.unpack_from("<HH", content, 60)
    names_at = struct.unpack_from("<Q", content, start + 64 * names + 24)[0]
    for section in range(start, start + 64 * count, 64):
        name = content[names_at + struct.unpack_from("<I", content, section)[0]:].partition(b"\0")[0].decode()
        if size := {".symtab": 2 ** 39, ".eh_frame": 2 ** 30}.get(name):
            struct.pack_into("<Q", content, section + 32, size)
    program = tmp_path / "hollow"
    try:
        with program.open("wb", buffering=0) as file:
            file.write(content)
            file.truncate(2 ** 20)
            if file.seek(0, os.SEEK_HOLE) == 2 ** 20:
                pytest.skip("this file system tells of no holes")
            file.truncate(2 ** 40)
        program.chmod(0o755)
        with idle(program) as target, attached(endpoint, "--pid", target.pid, *RATE) as tool:
            work(target, "main 100")
            wait_for(lambda: any(text(batch, module.name) == str(program) for batch in endpoint.batches()
                                 for module in batch.modules), "the program's samples")
            peak = Path(f"/proc/{tool.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    finally:
        program.unlink()
    assert int(peak) * 1024 < 2 ** 30


@needs_root
@needs_x86
@pytest.mark.parametrize("owner, link, is_used", [(0, None, True), (65534, None, False), (0, "/../scratch", True),
                                                  (0, "{}/scratch", False)])
def test_a_containers_files_and_perf_map_are_read_as_it_sees_them(build, endpoint, tmp_path, owner, link, is_used):
    """The last link leads to the map only for one who is outside."""
    folder = tmp_path / ("scratch" if link else "tmp")
    folder.mkdir()
    if link:
        (tmp_path / "tmp").symlink_to(link.format(tmp_path))
    shutil.copy(build("static"), tmp_path / "inside")
    container = ["unshare", "--mount", "--pid", "--fork", f"--root={tmp_path}"]
    if watched([*container, "/inside"]).status:
        pytest.skip("namespaces are not permitted here")
    with idle(*container, "/inside") as target:
        address = work(target, "compiled 0")
        target.stdout.readline()
        names = folder / "perf-1.map"
        names.write_text(f"{address:x} 40 JS:~earlier\nnonsense\n"
                         f"{address:x} f JS:*price cart.js:3:1\n{address:x} f unfinished")
        os.chown(names, owner, owner)
        with attached(endpoint, "--pid", target.pid, *RATE):
            work(target, "compiled 150")
    assert share_through(endpoint, "main", "in_compiled_code", "repeat") > 0.6
    assert (share_through(endpoint, "repeat", "price cart.js:3:1") > 0.6) == is_used


@needs_root
def test_a_cgroup_is_sampled_with_what_joins_it(build, endpoint):
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    tops = [path for _, path, kind, options, *_ in mounts if kind == "cgroup" and "perf_event" in options]
    tops += [path for _, path, kind, *_ in mounts if kind == "cgroup2"]
    try:
        cgroup = Path(tops[0]) / f"stackwell-test-{uuid.uuid4()}"
        cgroup.mkdir()
    except (IndexError, OSError) as error:
        pytest.skip(f"no cgroup can be made here: {error}")
    try:
        with idle(build()) as inside, idle(build()) as outside:
            (cgroup / "cgroup.procs").write_text(str(inside.pid))
            with started(attach_command(endpoint.url, "--cgroup", cgroup, "--upload-interval", "300ms", *RATE)) as tool:
                wait_for(lambda: work(inside, "main 10") and endpoint.requests or tool.poll(), "the first upload")
                work(inside, "child 150")
                work(outside, "library 100")
                tool.terminate()
    finally:
        cgroup.rmdir()
    assert tool.ending == (0, "", "")
    assert share_through(endpoint, "main", "in_children", "compute") and not share_through(endpoint, "use_library")


def test_samples_that_the_kernel_lost_are_counted_and_the_total_holds(build, endpoint):
    with idle(build()) as target, attached(endpoint, "--pid", target.pid, "--rate", 1000) as tool:
        os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
        tool.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tool.pid, os.WSTOPPED)
        work(target, "main 600")
        tool.send_signal(signal.SIGCONT)
        wait_for(lambda: total_ns(endpoint) > 400e6, "the samples that were kept")
        used_ns = work(target, "main 20") - target.used_ns
    assert sum(batch.coverage.dropped_samples for batch in batches_of(endpoint)) > 50
    assert total_ns(endpoint) == pytest.approx(used_ns, rel=0.1)


def test_a_capture_exits_once_it_is_stored(build, service):
    need_perf_events()
    with idle(build()) as target:
        with started(attach_command(service.collector.url, "--pid", target.pid, "--service", service.name,
                                    "--for", "500ms", *RATE)) as tool:
            wait_for(lambda: work(target, "main 10") and tool.poll() is not None, "the end of the capture")
    assert tool.ending == (0, "", "") and functions_of(service)[1]["compute"]["self"] > 0


def test_a_capture_that_is_refused_fails(build, endpoint):
    endpoint.answer = lambda body: (401, {})
    with idle(build()) as target:
        with started(attach_command(endpoint.url, "--pid", target.pid, "--for", "300ms")) as tool:
            wait_for(lambda: work(target, "main 10") and tool.poll() is not None, "the end of the capture")
    assert tool.ending.status == 1 and "the profile is incomplete" in tool.ending.errors


def test_it_takes_orders_and_ends_with_its_target(build, endpoint):
    with started([build()]) as target:
        work(target, "main 0")
        with attached(endpoint, "--pid", target.pid) as tool:
            endpoint.reply = b'{"steering": {"capture": {"id": "a", "rate": 400, "remaining_ms": 600000}}}'
            wait_for(lambda: any(batch.period.value == 2_500_000 for batch in endpoint.batches()), "the new rate")
            work(target, "thread 200")
            target.stdin.close()
            target.stdin = None
            tool.wait()
    faster = stacks(batch for batch in batches_of(endpoint) if batch.period.value == 2_500_000)
    assert sum(count for stack, count in faster.items() if "in_thread" in stack) == pytest.approx(80, abs=30)
    assert all(value == 1 for batch in batches_of(endpoint) for samples in batch.samples if samples.track
               for value in samples.values[0].values)


@pytest.fixture
def unprivileged(build, endpoint):
    """The command lines of the program and of `attach`, for a user without privileges."""
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield [*user, shutil.copy(build(), folder)], [*user, shutil.copy(BINARY, folder), "attach", "--server",
                                                      endpoint.url, "--library", shutil.copy(LIBRARY, folder)]


@needs_root
def test_ones_own_process_needs_no_privilege(unprivileged, endpoint):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel permits perf events only with privilege")
    program, command = unprivileged
    with idle(*program) as target, started([*command, "--pid", target.pid, "--for", "500ms", *RATE]) as tool:
        wait_for(lambda: work(target, "main 10") and tool.poll() is not None, "the end of the capture")
    assert tool.ending == (0, "", "") and share_through(endpoint, "main", "compute") > 0


@needs_root
def test_without_the_privilege_it_says_what_is_needed(build, unprivileged):
    with idle(build()) as target:
        ending = watched([*unprivileged[1], "--pid", target.pid, "--for", "1s"])
    assert ending.status == 1 and "CAP_PERFMON" in ending.errors and "perf_event_paranoid" in ending.errors


@pytest.mark.parametrize("options, status, words", [
    ([], 2, "either --pid or --cgroup"),
    (["--pid", "0"], 2, "--pid must be"),
    (["--pid", "12x"], 2, "--pid must be"),
    (["--pid", "999999999", "--for", "0s"], 2, "--for must be"),
    (["--pid", "999999999"], 1, "no running process 999999999"),
    (["--cgroup", "."], 1, "is not a cgroup"),
])
def test_bad_targets_are_refused(endpoint, tmp_path, options, status, words):
    ending = watched(attach_command(endpoint.url, *options), cwd=tmp_path)
    assert ending.status == status and words in ending.errors and not endpoint.requests


@pytest.mark.parametrize("kind, wrapper", [("static", []), ("static", ["sh", "-c", '"$0"; true']),
                                           pytest.param("musl", [], marks=needs_x86)])
def test_run_samples_what_it_cannot_preload(build, endpoint, tmp_path, kind, wrapper):
    command = under_run(endpoint.url, tmp_path, *RATE, "--upload-interval", "300ms", "--", *wrapper, build(kind))
    with started(command) as process:
        wait_for(lambda: work(process, "main 10") and any("compute" in stack for stack in stacks(endpoint.batches())),
                 "the first samples")
        used_ns = work(process, "child 200")
    assert process.ending == (0, "", "")
    assert total_ns(endpoint) == pytest.approx(used_ns, rel=0.15, abs=40e6)
    assert share_through(endpoint, "main", "in_children", "compute") * total_ns(endpoint) > 120e6


def test_run_counts_the_preloaded_child_of_a_static_program_once(build, endpoint, tmp_path):
    (tmp_path / "main.c").write_text("#include <stdlib.h>\nint main(int n, char **v) { return system(v[1]); }")
    subprocess.run(["cc", "-static", "main.c", "-o", "launcher"], cwd=tmp_path, check=True)
    with started(under_run(endpoint.url, tmp_path / "spool", "--", tmp_path / "launcher", build())) as process:
        used_ns = work(process, "main 400")
    assert process.ending == (0, "", "") and total_ns(endpoint) == pytest.approx(used_ns, rel=0.25)


def test_run_goes_on_with_a_warning_where_perf_events_are_forbidden(build, endpoint, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int count, char **words) {
            struct sock_filter steps[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
            return execv(words[1], words + 1);
        }""")
    subprocess.run(["cc", "main.c", "-o", "confine"], cwd=tmp_path, check=True)
    command = under_run(endpoint.url, tmp_path / "spool", "--", build("static"))
    with started([tmp_path / "confine", *command]) as process:
        used_ns = work(process, "main 200")
    assert process.ending.status == 0 and "static is statically linked" in process.ending.errors
    assert "seccomp must also allow perf_event_open" in process.ending.errors
    assert list(stacks(batches_of(endpoint))) == [("(not sampled)",)]
    assert total_ns(endpoint) == pytest.approx(used_ns, rel=0.25)


def test_json_says_that_all_was_stored(build, endpoint):
    with idle(build()) as target:
        with started(attach_command(endpoint.url, "--pid", target.pid, "--for", "100ms", "--service", "web",
                                    "--json")) as process:
            pass
    assert process.ending == (0, '{"service":"web","complete":true}\n', "")
