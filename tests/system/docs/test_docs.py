"""Holds the manual against the files that it links to, and against the commands' own help."""

import re
import subprocess

import pytest

from harness import ROOT, run_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
INDEX = ROOT / "docs/README.md"
OPTION = r"--[a-z][a-z0-9-]*"


def prose_of(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each link within the project."""
    for link in re.findall(r"\]\(([^):]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    dead = [f"{target.relative_to(ROOT)}#{anchor}" for target, anchor in links_of(page)
            if not target.exists() or anchor and anchor not in anchors_of(target)]
    assert dead == []


def test_the_readme_links_to_the_index_and_that_to_every_page():
    assert INDEX in {target for target, _ in links_of(PAGES[0])}
    assert set(PAGES[1:]) - {target for target, _ in links_of(INDEX)} == {INDEX}


def test_every_command_and_option_is_described():
    page = (ROOT / "docs/reference/commands.md").read_text()
    sections = dict(re.findall(r"(?ms)^## (\w+)\n(.*?)(?=^## |\Z)", page))
    shared = set(re.findall(OPTION, sections.pop("Options")))
    commands = re.findall(r"(?m)^  (\w+)  ", run_command("--help").stdout)
    assert sorted(commands) == sorted(sections)
    taken = set()
    for command in commands:
        options = set(re.findall(rf"(?m)^  ({OPTION})", run_command(command, "--help").stdout))
        assert options and options - shared - set(re.findall(OPTION, sections[command])) == set(), command
        taken |= options
    assert set(re.findall(OPTION, page)) - taken == {"--help"}


def test_pages_that_the_sources_mention_exist():
    search = ["git", "grep", "--no-index", "--exclude-standard", "-IoE", r"docs/[A-Za-z0-9_/-]+\.md"]
    mentions = subprocess.check_output(search, cwd=ROOT, text=True).splitlines()
    assert [mention for mention in mentions if not (ROOT / mention.rpartition(":")[2]).exists()] == []
