"""The manual's examples run: each page's Python from top to bottom, and the whole tutorial."""

import os
import re
import subprocess
import sys
from doctest import ELLIPSIS, NORMALIZE_WHITESPACE, OutputChecker
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

from tests.support import python_path, run_python

ROOT = Path(__file__).parents[1]
TUTORIAL = "docs/tutorial.md"
BLOCK = re.compile(
    r"^(?P<excuse><!-- Not run[^\n]*\n)?(?P<indent> *)```(?P<language>\w+)"
    r'(?: title="(?P<file>[^"]+)")?\n(?P<body>.*?)^ *```',
    re.MULTILINE | re.DOTALL,
)


def find_blocks(text, language):
    blocks = BLOCK.finditer(text)
    return [block for block in blocks if block["language"] == language and not block["excuse"]]


def script(text):
    """The page's Python, with each line at its number in the page, so tracebacks point there."""
    lines = [""] * (text.count("\n") + 1)
    for block in find_blocks(text, "python"):
        if block["file"]:
            continue
        first = text.count("\n", 0, block.start("body"))
        for number, line in enumerate(block["body"].splitlines(), first):
            lines[number] = line.removeprefix(block["indent"])
    return "\n".join(lines)


PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}


def save_files(page, folder):
    """A block with a title is a file that the reader saves under that name."""
    for block in find_blocks(PAGES[page], "python"):
        if block["file"]:
            (folder / block["file"]).write_text(block["body"], encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page, text in PAGES.items() if page != TUTORIAL and script(text).strip()]
)
def test_the_page_runs(page, tmp_path, monkeypatch):
    # A process for each page would spend most of its time on imports.
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    try:
        exec(compile(script(PAGES[page]), ROOT / page, "exec"), {"__name__": "__main__"})
    finally:
        pyplot.close("all")


def test_the_tutorial_prints_what_it_shows(tmp_path):
    save_files(TUTORIAL, tmp_path)
    printed, _ = run_python(script(PAGES[TUTORIAL]), cwd=tmp_path, path=ROOT)
    shown = [block["body"] for block in find_blocks(PAGES[TUTORIAL], "text")]
    assert shown
    for output in shown:
        is_printed = OutputChecker().check_output(
            f"...{output.strip()}...", printed, ELLIPSIS | NORMALIZE_WHITESPACE
        )
        assert is_printed, f"The tutorial shows:\n{output}\nbut it prints:\n{printed}"
    assert (tmp_path / "boundary.png").exists()


def test_the_tutorials_commands_run(tmp_path):
    save_files(TUTORIAL, tmp_path)
    commands = "".join(block["body"] for block in find_blocks(PAGES[TUTORIAL], "sh"))
    # As in the environment that the reader has activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-exc", commands],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "PYTHONPATH": python_path(ROOT)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    header, *rows = (tmp_path / "predictions.csv").read_text(encoding="utf-8").splitlines()
    assert (header, len(rows)) == ("row,label,score", 569)


def test_only_python_blocks_are_taken():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = a\n  ```"
    assert script(page).split("\n") == ["", "", "a = 1", *[""] * 6, "b = a", ""]


def test_files_and_excused_blocks_are_not_run():
    page = '```python title="a.py"\na\n```\n<!-- Not run: why. -->\n```python\nb\n```\n'
    assert not script(page).strip()


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", PAGES[page])
    folders = ROOT, ROOT / "svmkit"
    assert named
    assert [name for name in named if not any((each / name).exists() for each in folders)] == []
