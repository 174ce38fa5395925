"""Every Python block in the README and the docs runs, top to bottom, one page at a time."""

import re
from pathlib import Path

import pytest

from tests.support import run_python

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\b[^\n]*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
RUNNER = """
    import sys
    with open("page.txt", encoding="utf-8") as file:
        exec(compile(file.read(), sys.argv[1], "exec"))
"""


def script(text):
    """The page's Python, with each line at its number in the page, so tracebacks point there."""
    lines = [""] * (text.count("\n") + 1)
    for block in BLOCK.finditer(text):
        first = text.count("\n", 0, block.start(2))
        for number, line in enumerate(block[2].splitlines(), first):
            lines[number] = line.removeprefix(block[1])
    return "\n".join(lines)


SCRIPTS = {
    str(page.relative_to(ROOT)): script(page.read_text(encoding="utf-8"))
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, code in SCRIPTS.items() if code.strip()])
def test_the_page_runs(page, tmp_path):
    (tmp_path / "page.txt").write_text(SCRIPTS[page], encoding="utf-8")
    run_python(RUNNER, ROOT / page, cwd=tmp_path)


def test_only_python_blocks_are_taken():
    page = "Text\n```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = a\n  ```"
    assert script(page).split("\n") == ["", "", "a = 1", *[""] * 6, "b = a", ""]
