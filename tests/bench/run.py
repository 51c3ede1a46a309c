#!/usr/bin/python3
"""Stackwell's benchmark. It fails on a wrong answer or a refused upload; a missed target only shows in the table."""

import argparse
import os
import shlex
import sys
import tempfile
from pathlib import Path

import attach
import backlog
import c_client
import cluster
import crashes
import dashboard
import formats
import month
import node_client
import python_client
import release
import routes
import script_clients
import watch
import wide
from expected import Failure
from loads import Generator
from measures import Benchmark, Settings
from report import TARGETS
from servers import Pyroscope

ROOT = Path(__file__).resolve().parents[2]
FULL_UPLOADS = 100_000
FULL_RECORDS = 10_000_000
PARTS = {"real": Benchmark.real, "timeline": Benchmark.timeline, "fleet": Benchmark.fleet, "growth": Benchmark.growth,
         "latency": Benchmark.latency, "stall": Benchmark.stall, "peer": Benchmark.compare, "release": release.measure,
         "attach": attach.measure,
         "c": c_client.measure, "scripts": script_clients.measure, "python": python_client.measure,
         "node": node_client.measure, "month": month.measure, "wide": wide.measure, "formats": formats.measure,
         "routes": routes.measure, "cluster": cluster.measure, "crashes": crashes.measure, "watch": watch.measure,
         "backlog": backlog.measure, "dashboard": dashboard.measure}
TARGETS.update(attach.TARGETS | backlog.TARGETS | dashboard.TARGETS)
TARGETS.update(c_client.TARGETS | script_clients.TARGETS | python_client.TARGETS | node_client.TARGETS
               | month.TARGETS | wide.TARGETS | formats.TARGETS | cluster.TARGETS | crashes.TARGETS | watch.TARGETS)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", default=list(PARTS),
        help=f"some of {', '.join(PARTS)}; growth, latency, stall, peer and cluster also run fleet,"
             " and cluster runs backlog")
    add("--profiles", type=Path, default=ROOT.parent / "shared/corpus/fleet", metavar="FOLDER",
        help="pprof CPU profiles, with a folder for each service")
    add("--formats", type=Path, default=ROOT.parent / "shared/corpus", metavar="FOLDER",
        help="files of any format, in subfolders")
    add("--format", action="append", default=[], metavar="NAME", help="measures only the formats so named")
    add("--scale", type=float, default=1,
        help="the share to send of the fleet, the timeline, the formats' files and each day of the month")
    add("--instances", type=int, default=1000, help="in the fleet: a multiple of 10")
    add("--connections", type=int, default=256, help="that send the fleet load at once")
    add("--repeats", type=int, default=15, help="of each timed query")
    add("--seconds", type=float, default=10,
        help="that latency and stall each send for, and between a client's uploads")
    add("--wide-services", type=int, default=wide.FULL_SERVICES, metavar="COUNT", help="in the wide load")
    add("--dashboard-services", type=int, default=dashboard.FULL_SERVICES, metavar="COUNT", help="behind the dashboard")
    add("--view", action="append", default=[], metavar="NAME", help="draws only the dashboard's views so named")
    add("--month-days", type=int, default=month.FULL_DAYS, metavar="DAYS",
        help="that the month load and the dashboard's profiles last")
    add("--month-keep", type=Path, metavar="FOLDER",
        help="keeps the month's data in FOLDER/ours and FOLDER/release; a later run fills only one that is missing")
    add("--peer-url", default=os.environ.get("PEER_URL"), help="of a fresh Pyroscope; also PEER_URL")
    add("--peer-pid", type=int, default=os.environ.get("PEER_PID") or None, help="its process; also PEER_PID")
    add("--peer-quiet-seconds", type=float, default=45, help="without compaction, after which it counts as done")
    add("--directory", type=Path, default=ROOT / "build", help="for temporary data, on the disk to measure")
    add("--serve-flags", type=shlex.split, default="", metavar="FLAGS", help="more options for stackwell serve")
    add("--binary", type=Path, default=ROOT / "build/bin/stackwell", help="the collector")
    add("--release-binary", type=Path, help="the released collector, to compare with")
    add("--release-rounds", type=int, default=4, help="in which this build and the release each get every load")
    add("--generator", type=Path, default=ROOT / "build/tests/stackwell-load", help="the load generator")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}: choose from {', '.join(PARTS)}")
    if min(options.scale, options.instances, options.connections, options.repeats, options.seconds,
           options.release_rounds, options.dashboard_services) <= 0:
        parser.error("--scale, --instances, --connections, --repeats, --seconds, --release-rounds and"
                     " --dashboard-services must be above 0")
    if options.month_days < 1:
        parser.error("--month-days must be above 0")
    if options.instances % 10:
        parser.error("--instances must be a multiple of 10")
    if bool(options.peer_url) != bool(options.peer_pid):
        parser.error("the comparison needs both PEER_URL and PEER_PID")
    return options


def run(options: argparse.Namespace, directory: Path) -> None:
    rounds = max(round(FULL_UPLOADS * options.scale / options.instances), 1)
    settings = Settings(binary=options.binary, serve_flags=options.serve_flags, directory=directory,
                        release_binary=options.release_binary, release_rounds=options.release_rounds,
                        instances=options.instances, uploads=rounds * options.instances,
                        records=max(round(FULL_RECORDS * options.scale), 1), connections=options.connections,
                        repeats=options.repeats, seconds=options.seconds, peer_quiet_seconds=options.peer_quiet_seconds,
                        month_days=options.month_days, month_keep=options.month_keep, scale=options.scale,
                        formats=options.formats, only_formats=options.format, wide_services=options.wide_services,
                        dashboard_services=options.dashboard_services, only_views=options.view)
    peer = Pyroscope(options.peer_url, options.peer_pid) if options.peer_url else None
    benchmark = Benchmark(settings, Generator(options.generator, options.profiles), peer)
    try:
        for name, measure in PARTS.items():
            if name in options.parts or (name == "backlog" and "cluster" in options.parts):
                measure(benchmark)
    finally:
        if tables := str(benchmark.report):
            print(f"\n{tables}\n", flush=True)
    if options.scale != 1 or options.instances != 1000:
        print(f"Not the standard loads: the fleet has {settings.uploads:,} uploads from {settings.instances:,}"
              f" instances, and the timeline has {settings.records:,} records.")
    print(f"Every upload was acknowledged and every answer was right. Cores: {len(os.sched_getaffinity(0))}.")


def main() -> None:
    options = parse_options()
    try:
        with tempfile.TemporaryDirectory(prefix="bench-", dir=options.directory) as directory:
            run(options, Path(directory))
    except (Failure, OSError) as failure:
        sys.exit(f"The benchmark FAILED: {failure}")


if __name__ == "__main__":
    main()
