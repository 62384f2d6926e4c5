"""The Markdown files point only at pages, headings and source files that exist."""

import functools
import re
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
# In inline code, a path that starts with one of these is taken to be ours, and not a user's.
FOLDERS = {*PACKAGES.values(), ".ci", "benchmarks", "demo", "deploy", "docs", "tests"}


@functools.cache
def parse(page):
    return SyntaxTreeNode(MarkdownIt().enable("table").parse(page.read_text("utf-8")))


def nodes(page, *types):
    return [node for node in parse(page).walk() if node.type in types]


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, and a number after a repeated heading."""
    seen = Counter()
    for heading in nodes(page, "heading"):
        text = "".join(node.content for node in heading.walk() if node.type in ("text", "code_inline"))
        anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def relative_links(page):
    """Each link or image as it is written, with the file and the anchor that it points at."""
    for node in nodes(page, "link", "image"):
        link = node.attrs["href" if node.type == "link" else "src"]
        url = urlsplit(link)
        if not url.scheme and not url.netloc:
            yield link, (page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment)


def broken_links(page):
    return [
        link
        for link, file, anchor in relative_links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]


def missing_paths(page):
    words = (word for node in nodes(page, "code_inline") for word in node.content.split())
    paths = (word.partition(":")[0] for word in words if "/" in word and word.partition("/")[0] in FOLDERS)
    return [path for path in paths if not any(ROOT.glob(path))]


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert broken_links(page) == []


@each_page
def test_every_source_path_exists(page):
    assert missing_paths(page) == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {file for _, file, _ in relative_links(readme)} == {readme}


@pytest.mark.parametrize(
    ("link", "resolves"),
    [
        ("other.md", True),
        ("other.md#2-the-build-command", True),
        ("other.md#twice-1", True),
        ("#here", True),
        ("https://example.com/gone.md", True),
        ("gone.md", False),
        ("other.md#here", False),
        ("other.md#twice-2", False),
        ("other.md#a-comment", False),
        ("#twice", False),
    ],
)
def test_a_broken_link_is_found(tmp_path, link, resolves):
    (tmp_path / "other.md").write_text(
        "# 2. The `build` command\n## Twice\n## Twice\n```\n# a comment\n```\n"
    )
    page = tmp_path / "page.md"
    page.write_text(f"# Here\n\n| a | b |\n| - | - |\n| [link]({link}) | ![image]({link}) |\n")
    assert broken_links(page) == ([] if resolves else [link, link])


def test_a_missing_source_path_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "`cli/main.py:main`, `cli/*.py`, `src/yours.py`, `cli/gone.py` and `python .ci/gone.py -v`"
    )
    assert missing_paths(page) == ["cli/gone.py", ".ci/gone.py"]
