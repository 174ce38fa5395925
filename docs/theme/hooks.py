"""MkDocs hooks that let one Markdown source serve both a git host and the site.

The pages are written for the git host: links follow the repository's folders, and mathematics is in
`math` fences. Here the files outside docs/ become pages, links are pointed at those pages, and each
formula becomes MathML, which browsers draw with no script and no network.
"""

import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.py", "*/*.py", "*/*.toml", "*/README.md")
    for path in sorted((ROOT / "examples").glob(pattern))
]
PAGE_OF = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "contributing.md",
    "CHANGELOG.md": "changelog.md",
    **{source: source.removesuffix(".md") + ".md" for source in EXAMPLES},
}
"""The site's page for each file outside docs/."""
SOURCE_OF = {page: source for source, page in PAGE_OF.items()}

# Code comes first, so that nothing inside it is taken for a link.
FENCE_OR_LINK = re.compile(
    r"^```(?P<language>\w*)[^\n]*\n(?P<body>.*?)^```$|`[^`\n]*`|\]\((?P<target>[^)#:\s]+)(?=[)#])",
    re.MULTILINE | re.DOTALL,
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, page in PAGE_OF.items():
        files.append(File.generated(config, page, content=read_as_page(source)))
    return files


def read_as_page(source: str) -> str:
    text = (ROOT / source).read_text(encoding="utf-8")
    if source.endswith(".md"):
        return text
    return f"# `{source}`\n\n```{Path(source).suffix[1:]}\n{text}```\n"


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    def rewrite(found: re.Match[str]) -> str:
        if found["language"] == "math":
            return f'<div class="formula">{convert(found["body"], display="block")}</div>'
        if found["target"]:
            return "](" + translate_link(found["target"], page.file.src_uri)
        return found[0]

    return FENCE_OR_LINK.sub(rewrite, markdown)


def translate_link(target: str, page: str) -> str:
    """From a link between two files of the repository to the link between their pages."""
    source = SOURCE_OF.get(page, f"docs/{page}")
    file = posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
    if file not in PAGE_OF and not file.startswith("docs/"):
        # The site has no such page. This leads out of it, so the build reports the link.
        return "../" * (page.count("/") + 1) + file
    linked = PAGE_OF.get(file, file.removeprefix("docs/"))
    return posixpath.relpath(linked, posixpath.dirname(page) or ".")
