"""Takes pictures of the dashboard, at a laptop's and a phone's width and in both themes."""

import argparse
import contextlib
import json
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import showcase_fleet
from browsers import node_command
from harness import ROOT, Collector, environment
from listed_fleet import running

SIZES = {"laptop": (1366, 768), "phone": (390, 844)}
THEMES = ["light", "dark"]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("views", nargs="*", metavar="VIEW",
        help="a name from showcase_fleet.py, or a name of your own and a query, such as 'worst?view=locks'; "
             "by default all of the former")
    add("--size", choices=SIZES, help="only this one")
    add("--theme", choices=THEMES, help="only this one")
    add("--directory", type=Path, default=ROOT / "build/screenshots", help="for the pictures")
    add("--stay", action="store_true", help="takes none, but keeps the collector running until interrupted")
    add("--demo", action="store_true", help="runs the demo instead, and retakes the manual's picture")
    return parser.parse_args()


def take(shots):
    subprocess.run(**node_command("screenshots.js"), input=json.dumps(shots), check=True)


def take_of_demo():
    settings = environment(DEMO_STAY="yes", DEMO_LISTEN="127.0.0.1:0")
    with subprocess.Popen([ROOT / "deploy/demo"], env=settings, stdout=subprocess.PIPE, text=True) as demo:
        try:
            server = next(found[1] for line in demo.stdout if (found := re.match(r"The dashboard: (\S+)/\?", line)))
            place = urlencode({"view": "service", "selector": '{service_name="gallery"}', "from": "now-15m"})
            take([{"address": f"{server}/?{place}", "width": 1366, "height": 972, "theme": "light", "fullPage": False,
                   "path": str(ROOT / "docs/guides/dashboard.png")}])
        finally:
            demo.terminate()


def take_of_fleet(collector, options):
    queries = {name: urlencode(place) for name, place in showcase_fleet.seed(collector).items()}
    if options.stay:
        print(*(f"{name}: {collector.url}/?{query}" for name, query in queries.items()), sep="\n", flush=True)
        signal.pause()
    views = [view.partition("?")[::2] for view in options.views or queries]
    if unknown := [name for name, query in views if not query and name not in queries]:
        raise SystemExit(f"there is no view {unknown[0]}: choose from {', '.join(queries)}")
    take([{"address": f"{collector.url}/?{query or queries[name]}", "width": width, "height": height, "theme": theme,
           "path": str(options.directory / f"{name}-{size}-{theme}.png")}
          for name, query in views
          for size, (width, height) in SIZES.items() if options.size in (None, size)
          for theme in THEMES if options.theme in (None, theme)])


def main():
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if options.demo:
        return take_of_demo()
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as directory, contextlib.suppress(KeyboardInterrupt):
        collector = Collector(directory).start()
        try:
            with running(collector, showcase_fleet.CLIENTS):
                take_of_fleet(collector, options)
        finally:
            if collector.process:
                collector.process.kill()


if __name__ == "__main__":
    main()
