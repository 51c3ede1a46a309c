"""Files keep their names, and those whose counters run from process start are not added up."""

import pytest

from crash_reports import crash, dump, submit
from heap_files import GIB, ONE_PROCESS, heap


def push(collector, folder, files, *options):
    folder.mkdir(exist_ok=True)
    for name, body in files.items():
        (folder / name).write_bytes(body)
    return collector.command("push", folder, "--service", "api", *options, errors="replace")


@pytest.mark.parametrize("files, options, allocated_gib, said", [
    (ONE_PROCESS, [], 8, "3 heap profiles count from the start of 1 process,"),
    (ONE_PROCESS, ["--separate"], 304, "3 stored"),
    ({"a": heap(0, load=97)}, [], 97, ""),
    ({"a": heap(0, load=900, rare=1), "b": heap(9, load=950)}, [], 1851, "each from a process of its own"),
    ({"a": heap(0, 10**9, load=2), "b": heap(9, 10**9, load=3)}, [], 5, "2 stored"),
    ({**ONE_PROCESS, "a": heap(30, index=10), "b": heap(90, index=12)}, [], 10, "of 2 processes"),
], ids=["one process", "separate", "alone", "a stack went", "differences", "two processes in turn"])
def test_heap_files_count_once(collector, tmp_path, files, options, allocated_gib, said):
    assert said in push(collector, tmp_path / "heaps", files, *options).stderr
    assert collector.total("alloc_space") == allocated_gib * GIB


FIRST, SECOND, THIRD = ONE_PROCESS.values()


@pytest.mark.parametrize("pushes, options, allocated_gib, said", [
    ([[FIRST], [SECOND], [THIRD]], [], 105, "only their growth counts"),
    ([[FIRST], [THIRD], [SECOND]], [], 105, "they add nothing"),
    ([[FIRST, SECOND], [THIRD]], [], 8, "only their growth counts"),
    ([[FIRST], [SECOND, THIRD]], [], 105, ""),
    ([[heap(999, other=2)], [FIRST, SECOND]], [], 7, "it sets the baseline"),
    ([[FIRST], [SECOND], [THIRD]], ["--separate"], 304, ""),
    ([[heap(0, load=900, rare=1)], [heap(9, load=950)]], [], 1851, "from another process"),
    ([[heap(9, load=950)], [heap(0, load=900, rare=1)]], [], 1851, "from another process"),
    ([[THIRD], [heap(999, load=2)]], [], 107, "from another process"),
    ([[FIRST], [heap(9, load=98, freed=-1)]], [], 194, ""),
], ids=["in order", "out of order", "after several", "before several", "before another's", "separate", "a stack went",
        "a stack came", "a restart", "differences"])
def test_heap_files_of_separate_pushes_count_once(collector, tmp_path, pushes, options, allocated_gib, said):
    for number, files in enumerate(pushes):
        result = push(collector, tmp_path / str(number), dict(zip("ab", files)), *options)
    assert said in result.stderr
    assert collector.total("alloc_space") == allocated_gib * GIB


def test_a_heap_file_counts_whole_again_after_its_deletion(collector):
    stored = collector.ingest(FIRST, "api", once=True)["id"]
    collector.request("DELETE", f"/v1/recordings/{stored}").ok()
    collector.ingest(FIRST, "api", once=True)
    assert collector.total("alloc_space") == 97 * GIB


def test_any_name_fits_in_the_header_and_standard_input_has_none(collector, tmp_path):
    push(collector, tmp_path / "odd", {" a\r\nb: c": b"main 1\n", "\udce9.folded": b"main 2\n"})
    collector.command("push", "-", "--service", "api", input="main 3\n")
    names = {each["file_name"] for each in collector.query("/v1/recordings")["recordings"]}
    assert names == {"_a__b: c", "\ufffd.folded", None}


def test_a_file_keeps_its_name_which_is_no_part_of_its_identity(collector, tmp_path):
    push(collector, tmp_path / "one", {"größe <1>.folded": b"main 1\n"})
    assert "already stored" in push(collector, tmp_path / "two", {"copy.folded": b"main 1\n"}).stdout
    collector.ingest("main 2", "api")
    for _ in range(2):
        listed = {each["file_name"]: each["id"] for each in collector.query("/v1/recordings")["recordings"]}
        assert set(listed) == {"größe <1>.folded", None}
        assert collector.get(f"/v1/recordings/{listed['größe <1>.folded']}").ok()["file_name"] == "größe <1>.folded"
        collector.restart()
    assert "file_name" in collector.upload("main 1", file_name="x" * 1025).problem(400)


def test_a_dry_run_describes_a_file_and_stores_nothing(collector):
    reply = collector.upload(heap(0, load=1), "api", dry_run="true").ok()
    assert reply["id"] is None
    assert reply["about"] == {"service_name": "api", "start": "2023-11-14T22:13:20Z", "duration_ns": 0,
                              "types": ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"],
                              "since_process_start": "heap"}
    assert "dry_run" in collector.upload(dump(), dry_run="true").problem(400)
    assert collector.query("/v1/recordings")["recordings"] == []


def test_an_attachment_is_saved_under_its_own_name(collector):
    details = crash(collector, submit(collector, dump(), {"ログ 1.txt": b"x"}))
    [number] = [file["number"] for file in details["attachments"] if file["name"] == "ログ 1.txt"]
    header = collector.get(f"/v1/crashes/{details['id']}/attachment", number=number).headers["Content-Disposition"]
    assert header == "attachment; filename=\"_______1.txt\"; filename*=UTF-8''%E3%83%AD%E3%82%B0%201.txt"
