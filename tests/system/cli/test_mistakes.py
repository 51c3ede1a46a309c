"""Config files as people write them, and services as people mistype them."""

import pytest

from harness import run_command


@pytest.mark.parametrize("line, value", [
    ("output = dd  # main disk", "dd"), ("output = dd #main disk", "dd"), ("output = dd\t#1", "dd"),
    ('output = "dd # 1"  # the "main" disk', "dd # 1"), ("\ufeffOUTPUT = 'dd'# main\r\n", "dd"),
    ("output\u00a0=\u00a0dd\u00a0", "dd"),
    ("output = dd#1", "dd#1"), ("output = #dd", "#dd"), ("output = disk #2", "disk #2"), ('output = "d"#"d"', 'd"#"d'),
])
def test_comments_and_quotes_in_a_config_file(service, tmp_path, line, value):
    service.ingest("a;b 1\n")
    (tmp_path / "conf").write_text(f'{line}\nformat = FOLDED # plain\nselector = {{zone!="a # b"}} # all\n')
    service.collector.command("export", "--config", "conf", "--service", service.name, "--type", "samples",
                              cwd=tmp_path)
    assert (tmp_path / value).read_text() == "a;b 1\n"


def test_free_text_keeps_its_hash(service, tmp_path):
    (tmp_path / "conf").write_text("label = build=nightly #b7\n")
    service.collector.command("push", "-", "--config", tmp_path / "conf", "--service", service.name, input="a;b 1\n")
    assert service.total(matchers='build="nightly #b7"') == 1


def test_fixed_words_may_be_in_any_case(start_collector, tmp_path):
    (tmp_path / "conf").write_text("log-level = INFO\nRole = Single\nkafka-format = JSON\nmax-body = 1MiB #2\n")
    assert start_collector("--config", tmp_path / "conf").get("/readyz").status == 200


def test_a_mistyped_service_fails_and_names_the_nearest(collector, tmp_path):
    for name in "auth", "billing", "checkout", "checkout-eu", "search":
        collector.ingest("a;b 1\n", name, rate=100)
    output = tmp_path / "default.pgo"
    for arguments in (["export", "--service", "chekout", "--output", output], ["top", "--service", "chekout", "--json"],
                      ["top", "--selector", '{service_name="chekout"}'],
                      ["diff", "--service", "checkout", "--base-service", "chekout"],
                      ["diff", "--service", "chekout", "--base-service", "checkout"]):
        result = run_command(*arguments, "--server", collector.url, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert 'there is no service "chekout"; the nearest are "checkout", "checkout-eu"' in result.stderr
    assert not output.exists()

    output.write_text("yesterday's")
    result = collector.command("export", "--service", "checkout", "--type", "wall", "--output", output, check=False)
    assert (result.returncode, output.read_text()) == (1, "yesterday's") and "no wall samples match" in result.stderr
