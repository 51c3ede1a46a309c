"""A real disk that fills and is freed, and real files with flipped bits."""

import errno
import shlex
import subprocess
from pathlib import Path

import pytest

import harness
from harness import Collector, run_command, wait_for


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A collector whose data is a tmpfs of 1 MiB, in a mount namespace of its own, and that folder as it sees it."""
    collector = Collector(tmp_path)
    collector.data.mkdir()
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c",
               f'mount -t tmpfs -o size=1m none {shlex.quote(str(collector.data))} && exec "$@"', "sh"]
    trial = subprocess.run([*mounted, "true"], capture_output=True, text=True)
    if trial.returncode != 0:
        pytest.skip(f"a private mount is not allowed here: {trial.stderr.strip()}")
    wrapper = tmp_path / "on-a-small-disk"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*mounted, str(harness.BINARY)])} "$@"\n')
    wrapper.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setattr(harness, "BINARY", wrapper)
        collector.start("--head-size", "16KiB")
    yield collector, Path(f"/proc/{collector.process.pid}/root{collector.data}")
    collector.stop()


def test_a_full_disk_refuses_uploads_and_loses_none(small_disk, tmp_path):
    collector, data = small_disk

    def upload(number):
        return collector.upload("".join(f"f{number};g{line} 1\n" for line in range(100)), key=f"upload-{number}")

    def fill():
        with pytest.raises(OSError) as failure, (data / "ballast").open("ab", buffering=0) as ballast:
            for _ in range(512):
                ballast.write(bytes(4096))
        assert failure.value.errno == errno.ENOSPC

    stored = 0
    while (reply := upload(stored)).status == 200:
        stored += 1
        assert stored < 1000
        if stored >= 5:
            fill()
    assert "No space left" in reply.problem(503) and reply.headers["Retry-After"]
    assert stored >= 5 and collector.total() == 100 * stored

    (data / "ballast").unlink()
    wait_for(lambda: collector.get("/readyz").status == 200, "the collector to notice the room")
    assert [upload(number).ok()["duplicate"] for number in range(stored + 1)] == [True] * stored + [False]
    assert collector.total() == 100 * (stored + 1)
    assert f"uploads: {stored + 1}," in run_command("backup", "--data", data, "--to", tmp_path / "copy").stdout


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 8
    path.write_bytes(content)


def test_damage_is_named_through_restarts_and_the_rest_is_served(collector):
    def named():
        top = collector.start().query("/v1/top", type="samples")
        collector.stop()
        result = run_command("verify", "--data", collector.data, check=False)
        files = sorted(note.split(":")[0] for note in top["coverage"]["unreadable"])
        assert top["total"] == 110 and top["coverage"]["complete"] == (not files) == (result.returncode == 0)
        assert all(file in result.stdout for file in files)
        return files

    collector.ingest("f 1", "damaged")
    collector.ingest("g 10", "sound")
    collector.restart().ingest("h 100", "sound")
    collector.ingest("i 1000", "sound")
    collector.kill()
    [chunk], [journal] = collector.data.glob("chunks/*damaged*/*.chunk"), collector.data.glob("journal/*")
    flip(chunk, -20)
    flip(journal, -3)

    assert named() == named() == [str(path.relative_to(collector.data)) for path in (chunk, journal)]
    for path in chunk, *collector.data.glob("damage/*"):
        path.unlink()
    assert named() == []
