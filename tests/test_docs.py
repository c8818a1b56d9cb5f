"""The manual's examples run.

A fenced block whose first line is a path comment is a file of its page's project. Each
`$ niceeval` line in a console block runs there, after the files above it are written.
"""

import ast
import re
import shlex

import pytest

from harness import REPO

PAGES = sorted(
    [REPO / "README.md", REPO / "CONTRIBUTING.md", *REPO.glob("docs/*.md"), *REPO.glob("*/*/README.md")]
)
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PATH_COMMENT = re.compile(r"# ([\w./-]*\.\w+)\n")


def name(page):
    return str(page.relative_to(REPO))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_examples_run(page, project):
    for language, body in BLOCK.findall(page.read_text()):
        if language == "python":
            compile(body, name(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if path := PATH_COMMENT.match(body):
            project.write({path[1]: body[path.end() :].encode()})
        elif language == "console":
            for command, status in re.findall(r"^\$ niceeval (.*?)(?:\s+# exits (\d))?$", body, re.MULTILINE):
                project.run(*shlex.split(command, comments=True), code=int(status or 0))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
