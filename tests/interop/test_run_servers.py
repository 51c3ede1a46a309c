"""Debian's PostgreSQL, nginx, Redis and Chromium under `stackwell run`, against the kernel's count and against perf."""

import shutil
import signal

from harness import wait_for
from process_harness import batches_of
from run_trial import AS_USER, IS_ROOT, can_connect, nginx_command, output_of, request_page


def test_postgresql_with_a_connection_for_each_transaction(trial, installed):
    folder = trial.folder
    shutil.copytree(installed("postgresql-15") / "usr", folder / "usr", symlinks=True)
    programs = folder / "usr/lib/postgresql/15/bin"
    output_of(*AS_USER, programs / "initdb", "--no-sync", "--locale=C", "--username=alice", folder / "data")
    pgbench = [programs / "pgbench", "--host", folder, "--username=alice"]
    with trial.running([programs / "postgres", "-D", folder / "data", "-k", folder, "-h", "", "-F"], signal.SIGINT):
        ready = folder / "data/postmaster.pid"
        wait_for(lambda: ready.exists() and "ready" in ready.read_text(), "the server")
        output_of(*pgbench, "--initialize", "postgres")
        assert "processed: 2000/2000" in output_of(*pgbench, "-C", "-S", "-t", 2000, "postgres")
    assert trial.check("postgres", unsampled_max=0.55)["backend"] > 0.6
    batches = batches_of(trial.endpoint)
    assert len({batch.instance for batch in batches}) < 30
    assert not any(b"alice" in string or b"[local]" in string for batch in batches for string in batch.strings)


def test_nginx_with_workers_that_change_their_user(trial, installed):
    folder = trial.folder
    command = nginx_command(installed, folder)
    page = (folder / "index.html").read_bytes()
    with trial.running(command, signal.SIGQUIT, user=[]) as process:
        wait_for(lambda: can_connect(folder / "socket"), "the server")
        for request in range(20000):  # enough samples that chance cannot part our shares from perf's
            assert (request_page(folder, "/", "gzip" if request else "identity") == page) == (request == 0)
    assert process.ending.errors == ""
    assert trial.check("nginx", unsampled_max=0.15)["worker process"] > 0.7


def test_redis_with_a_background_save(trial):
    folder = trial.folder
    # Debian's redis-server is a link to this file, and its package would start a service.
    (folder / "redis-server").symlink_to(shutil.which("redis-check-rdb"))
    address = ["-s", folder / "socket"]
    with trial.running([folder / "redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", ""],
                       signal.SIGTERM):
        wait_for(lambda: can_connect(folder / "socket"), "the server")
        output_of("redis-benchmark", *address, "-q", "-n", 300000, "-P", 16, "-r", 300000, "-t", "set,get,zadd")
        output_of("redis-cli", *address, "bgsave")
        wait_for((folder / "dump.rdb").exists, "the save")
        assert output_of("redis-cli", *address, "ping") == "PONG\n"
    assert trial.check("redis", unsampled_max=0.15)["rdb bgsave"] > 0


def test_chromium_with_its_zygote(trial):
    """The page works for long enough that start-up, part of which only perf can see, weighs little."""
    (trial.folder / "page.html").write_text("""<body><script>
        let sum = 0;
        for (let round = 0; round < 1500; round++) {
          document.body.innerHTML = "<p>some words".repeat(1000);
          sum += document.body.offsetHeight > 0;
        }
        document.body.textContent = "rounds: " + sum;</script>""")
    command = ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
               "--disable-background-networking", "--disable-component-update", "--disable-sync",
               *["--no-sandbox"] * IS_ROOT, f"--user-data-dir={trial.folder}/profile",
               "--dump-dom", f"file://{trial.folder}/page.html"]
    with trial.running(command, user=[]) as process:
        pass
    assert "rounds: 1500" in process.ending.output
    trial.check("chromium", unsampled_max=0.5)
