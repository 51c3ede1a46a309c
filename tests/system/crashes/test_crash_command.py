"""stackwell crashes."""

import json
import re

from crash_reports import NOW, event, groups_of, send

HOSTILE = "\x1b[2J\r\nGone\x9b"
ESCAPED = r"\x1b[2J\x0d\x0aGone\x9b"


def crashes(service, *arguments, **options):
    return service.collector.command("crashes", *arguments, "--service", service.name, **options)


def test_it_lists_and_shows_and_keeps_text_as_text(service):
    frames = [{"function": "pay", "filename": "a.py", "lineno": 7, "context_line": HOSTILE, "vars": {HOSTILE: [1]}}]
    for user in ["ann", "ann", "bo"]:
        send(service, event(HOSTILE, HOSTILE, frames, user={"id": user}, tags={"zone": HOSTILE}, release="1.0",
                            breadcrumbs=[{"message": HOSTILE}])).ok()
    send(service, event(), ({"type": "sessions"}, {"attrs": {"release": HOSTILE},
                                                   "aggregates": [{"started": NOW, "exited": 2, "crashed": 1}]})).ok()
    group = groups_of(service, 4)[0]
    listed, shown, one, health = (crashes(service, *arguments).stdout for arguments in [
        ["--limit", "1"], ["show", group["id"]], ["show", group["latest_crash"]], ["health"]])
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|^Gone", listed + shown + health, re.MULTILINE)
    assert listed.splitlines()[1].split()[:4] == [group["id"], "open", "3", "2"] and "and 1 more" in listed
    assert f"zone: {ESCAPED} (3)" in shown and "user_id: ann (2), bo (1)" in shown and shown.endswith(one)
    assert f"  pay  a.py:7\n    > {ESCAPED}\n      {ESCAPED} = [1]\n" in one
    assert health.splitlines()[1].split() == ["3", "66.66%", "-", "-", f"{service.name}:", ESCAPED]
    assert [each["title"] for each in json.loads(crashes(service, "--json", "--search", "typeerr").stdout)["groups"]] \
        == ["TypeError in parse"]


def test_it_changes_groups(service):
    for kind in ["A", "A", "B"]:
        send(service, event(kind)).ok()
    first, second = (group["id"] for group in groups_of(service, 3))

    def states():
        return [(group["count"], group["state"], group["note"]) for group in groups_of(service, 3)]

    assert crashes(service, "resolve", first, "--release", "2.0", "--note", "a & b").stdout == \
        f"{first}: resolved in 2.0\n"
    crashes(service, "ignore", second)
    assert states() == [(2, "resolved", "a & b"), (1, "ignored", None)]
    crashes(service, "reopen", first, second)
    crashes(service, "merge", first, second)
    assert [state[:2] for state in states()] == [(3, "open")]
    assert json.loads(crashes(service, "unmerge", first, "--json").stdout)["id"] == first
    assert [state[0] for state in states()] == [2, 1]

    for arguments, status, words in [(["merge", first], 2, "two or more"), (["fix"], 2, "is not list"),
                                     (["show", 32 * "1"], 1, "no group or crash"), (["resolve", 32 * "1"], 1, "404")]:
        result = crashes(service, *arguments, check=False)
        assert (result.returncode, words in result.stderr) == (status, True), result.stderr
