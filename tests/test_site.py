"""The hooks that turn the repository's Markdown into the site's."""

from types import SimpleNamespace

import pytest

# The floors' environment has only what svmkit itself needs.
hooks = pytest.importorskip("docs.theme.hooks", reason="the site needs the docs extra")


def rewrite(markdown, page):
    return hooks.on_page_markdown(markdown, SimpleNamespace(file=SimpleNamespace(src_uri=page)))


@pytest.mark.parametrize(
    ("page", "link", "expected"),
    [
        ("index.md", "docs/plans.md#the-steps", "plans.md#the-steps"),
        ("index.md", "CONTRIBUTING.md", "contributing.md"),
        ("cvxpy.md", "../examples/gallery.py", "examples/gallery.py.md"),
        ("cvxpy.md", "#kernels", "#kernels"),
        ("cvxpy.md", "https://www.cvxpy.org", "https://www.cvxpy.org"),
        ("reference/plots.md", "../plots.md", "../plots.md"),
        ("examples/scs_backend/README.md", "../../docs/extending.md", "../../extending.md"),
    ],
)
def test_a_link_leads_to_the_page_of_its_file(page, link, expected):
    assert rewrite(f"See [`this`]({link}).", page) == f"See [`this`]({expected})."


def test_a_link_that_is_broken_on_a_git_host_is_broken_on_the_site():
    # The site has plans.md beside the home page, but the repository has none beside the README.
    assert rewrite("[Plans](plans.md)", "index.md") == "[Plans](../plans.md)"


def test_code_is_left_alone():
    markdown = "Call `fits[0](X)`.\n\n```python\nfits[0](docs/X)\n```\n"
    assert rewrite(markdown, "index.md") == markdown


def test_a_formula_becomes_mathml():
    html = rewrite("```math\nw^2\n```", "plans.md")
    assert "<msup><mi>w</mi><mn>2</mn></msup>" in html
    assert "`" not in html
