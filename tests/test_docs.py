"""Runs the manual's examples, each page in an empty folder.

A `python` or `sh` block is run, a block with `title="NAME"` is saved as that file, and others are only shown.
"""

import re
import shlex
from pathlib import Path

import pytest
from studies import findings, table

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return [b for b in BLOCK.findall(page.read_text("utf-8")) if b[0] in ("python", "sh") or b[1]]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, cli):
    names = {}
    for language, title, text in blocks(page):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        else:
            for program, *arguments in filter(
                None, (shlex.split(line, comments=True) for line in text.splitlines())
            ):
                status, _, errors = cli(*arguments)
                assert (program, status) == ("wuglab", 0), errors
    if page.name == "writing-a-study.md":
        assert table("animacy-run", "accuracy")["seed"].nunique() == 12
        assert findings("animacy-run")["verdict"]["learned_language"] == "yes"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
