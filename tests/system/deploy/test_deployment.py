"""What `make install` and `make dist` give, and that the files in deploy/ and docker/ still fit the program."""

import re
import socket
import subprocess
import tarfile

import pytest
import yaml

from harness import PATIENCE_SECONDS, ROOT, environment, run_command

CONFIG = ROOT / "deploy/stackwell.conf"


def output_of(*command, **variables):
    result = subprocess.run(list(map(str, command)), env=environment(**variables), capture_output=True, text=True,
                            timeout=PATIENCE_SECONDS)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    """Builds nothing: other tests are running the programs."""
    return output_of("make", "-C", ROOT, "--old-file=all", "SANITIZE=0", *arguments, MAKEFLAGS="")


def options_of(command):
    """Each option, and its default if it states one."""
    options = run_command(command, "--help").stdout.split("\nOptions:\n")[1].split("\n\n")[0]
    entries = [entry.split() for entry in re.split(r"(?m)^  --", options)[1:]]
    return {words[0]: words[-1][:-1] if words[-2] == "(default" else None for words in entries}


def release():
    return run_command("--version").stdout.split()[1]


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/sw")
    return stage / "opt/sw"


def test_the_installed_program_finds_its_library(tree, collector):
    maps = output_of(tree / "bin/stackwell", "run", "--server", collector.url, "--spool-dir", tree.parent / "spool",
                     "--", "cat", "/proc/self/maps")
    assert str(tree / "lib/libstackwell.so.0") in maps


def test_a_program_builds_against_the_installed_library_and_is_profiled(tree, collector, tmp_path):
    flags = output_of("pkg-config", "--cflags", "--libs", "stackwell", PKG_CONFIG_LIBDIR=str(tree / "lib/pkgconfig"))
    program = tmp_path / "workshop"
    output_of("cc", ROOT / "client/c/examples/workshop.c", *flags.split(), "-o", program)
    output_of(program, 1, LD_LIBRARY_PATH=str(tree / "lib"), STACKWELL_SERVER=collector.url, HOME=str(tmp_path))
    assert collector.total("cpu", selector='{service_name="workshop"}') > 0


def test_the_installed_unit_names_installed_files(tree):
    unit = (tree / "lib/systemd/system/stackwell.service").read_text()
    assert "\nExecStart=/opt/sw/bin/stackwell serve --config /opt/sw/etc/stackwell/stackwell.conf\n" in unit
    assert (tree / "etc/stackwell/stackwell.conf").read_text() == CONFIG.read_text()


def test_the_man_page_has_every_option_of_every_command(tree):
    page = (tree / "share/man/man1/stackwell.1").read_text().replace("\\&", "").replace("\\-", "-")
    sections = dict(section.split("\n", 1) for section in page.split("\n.SS ")[1:])
    assert list(sections) == re.findall(r"(?m)^  (\w+) ", run_command("--help").stdout)
    for command, text in sections.items():
        assert re.findall(r"\.TP\n\\fB--([\w-]+)", text) == list(options_of(command))
    assert "\\fB--listen\\fR \\fIHOST:PORT\\fR\nwhere to listen" in sections["serve"]
    assert "\\fB--allow-anonymous\\fR\nlisten beyond" in sections["serve"]


def test_an_edited_config_outlives_installing_again_and_uninstalling(tmp_path):
    stage = tmp_path / "with space"
    config = stage / "etc/stackwell/stackwell.conf"
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    assert "Apache License" in (stage / "usr/share/doc/stackwell/docs/LICENSE").read_text()
    config.write_text("retention = 7d\n")
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/usr")
    assert [path for path in stage.rglob("*") if not path.is_dir()] == [config]
    assert config.read_text() == "retention = 7d\n"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a clone")
def test_the_source_archive_has_the_sources_and_nothing_built():
    make("dist")
    top = f"stackwell-{release()}"
    with tarfile.open(ROOT / f"build/dist/{top}.tar.gz") as archive:
        assert archive.getmember(f"{top}/deploy/install-packages").mode & 0o100
        assert f"{top}/Makefile" in archive.getnames() and f"{top}/build" not in archive.getnames()


def test_the_example_config_starts_a_collector(start_collector):
    collector = start_collector("--config", CONFIG)
    collector.ingest("main;parse 7\n")
    assert collector.total() == 7


def test_the_example_config_shows_real_options_and_their_real_defaults():
    options = options_of("serve")
    settings = re.findall(r"(?m)^#( ?)([a-z0-9-]+) = (.*)$", CONFIG.read_text())
    assert len(settings) > 20
    for is_example, name, value in settings:
        assert name in options
        assert is_example or options[name] == value


@pytest.mark.parametrize("name", ["deploy/helm/stackwell/templates/collectors.yaml",
                                  "docker/Dockerfile", "docker/services.yaml", "docker/compose.cluster.yaml"])
def test_containers_set_only_variables_that_serve_reads(name):
    """A misspelt variable would be passed over in silence."""
    text = (ROOT / name).read_text()
    used = {variable.lower().replace("_", "-") for variable in re.findall(r"STACKWELL_(\w+)", text)}
    assert used and used <= set(options_of("serve"))
    assert set(re.findall(r"image: stackwell:(\S+)", text)) <= {release()}


def test_the_chart_is_of_this_release_and_sets_only_real_options():
    chart, values = (yaml.safe_load((ROOT / "deploy/helm/stackwell" / name).read_text())
                     for name in ("Chart.yaml", "values.yaml"))
    assert chart["appVersion"] == release()
    parts = [values, *(values[role] for role in ("single", "gateway", "builder", "querier"))]
    assert {name for part in parts for name in part["options"]} <= set(options_of("serve"))


def test_the_alerts_name_only_real_metrics(start_collector):
    """A cluster's metrics need Kafka and S3 to be served, so those are looked for in the source."""
    with socket.socket() as absent_broker:
        absent_broker.bind(("127.0.0.1", 0))
        collector = start_collector("--kafka-brokers", f"127.0.0.1:{absent_broker.getsockname()[1]}")
        served = set(collector.metrics())
        collector.stop()
    served |= {name.split("{")[0] for name in served}
    source = (ROOT / "collector/api/metrics.c").read_text()
    for group in yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]:
        used = re.findall(r"stackwell_\w+(?:\{.*?\})?", " ".join(rule["expr"] for rule in group["rules"]))
        assert used
        for series in used:
            if group["name"] == "stackwell-cluster":
                assert all(f'"{word}"' in source for word in re.findall(r'^\w+|(?<=")\w+(?=")', series)), series
            else:
                assert series in served
