"""Every link, path and make target that the manual names exists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
FOLDERS = "benchmarks|client|config|docs|examples|fuzz|gateway|lineage|scripts|tests|web"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """Each local link, as its file and its anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        if "://" not in path:
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not link[0].exists() or (link[1] and link[1] not in anchors(link[0]))] == []


@each_page
def test_paths_modules_and_make_targets_exist(page):
    text = page.read_text()
    paths = re.findall(rf"(?<![\w/.:-])((?:{FOLDERS})/[\w./-]*[\w/])", text)
    modules = re.findall(rf"python -m ((?:{FOLDERS})[\w.]*\w)", text)
    targets = re.findall(r"(?:`|^)make ([a-z][a-z-]*)", text, re.MULTILINE)
    makefile = (ROOT / "Makefile").read_text()
    missing = [path for path in paths if not (ROOT / path).exists()]
    missing += [name for name in modules if not any(ROOT.glob(name.replace(".", "/") + "*"))]
    missing += [target for target in targets if f"\n{target}:" not in makefile]
    assert missing == []


def test_every_page_is_linked_from_the_readme():
    assert set(PAGES) - {file for file, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}
