"""The manual's links lead somewhere, and each page can be reached from the README."""

import re
from functools import cache
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = [
        tokens(page)[place + 1].content
        for place, token in enumerate(tokens(page))
        if token.type == "heading_open"
    ]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link or image that stays inside the repository."""
    parts = [part for token in tokens(page) for part in token.children or ()]
    targets = [part.attrGet("href") or part.attrGet("src") for part in parts]
    return [
        ((page.parent / url.path).resolve() if url.path else page, url.fragment)
        for url in map(urlsplit, filter(None, targets))
        if not url.scheme
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_listed_in_the_readme_or_its_folders():
    indexes = [page for page in PAGES if page.name == "README.md"]
    listed = {file for index in indexes for file, _ in links(index)}
    assert {page.resolve() for page in PAGES if page != README} - listed == set()
