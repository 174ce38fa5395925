"""The ranks, tests, tables and diagram of a study, from given scores."""

import csv
import io
import math
from dataclasses import replace
from itertools import permutations, product

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scikit_posthocs import posthoc_wilcoxon
from scipy import stats

from svmkit.study.across.result import Study
from svmkit.study.across.statistics import count_needed_datasets

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def make_study(scores, methods="abcdefgh", datasets=None):
    """Two folds each, 0.01 either side of the score."""
    rows = [
        (datasets[i] if datasets else f"d{i}", methods[j], fold, score + step, "It broke.")
        for (i, j), score in np.ndenumerate(np.array(scores, dtype=float))
        for fold, step in enumerate((-0.01, 0.01))
    ]
    return Study(pd.DataFrame(rows, columns=["dataset", "method", "fold", "score", "note"]), "r2")


def draw_scores(n, shifts):
    return np.random.default_rng(0).normal(0.7, 0.01, (n, len(shifts))) + shifts


def list_bars(ax):
    return [sorted(line.get_xdata()) for line in ax.lines if line.get_linewidth() > 3]


def test_the_statistics_match_scipy_and_scikit_posthocs():
    scores = draw_scores(15, [0.0, 0.004, 0.02, 0.1, 0.0, 0.001, 0.01, 0.0])
    study = make_study(scores)
    assert np.allclose(study.scores, scores)
    assert np.allclose(study.spreads, 0.01)
    assert np.allclose(study.ranks, stats.rankdata(-scores, axis=1).mean(axis=0))
    assert study.friedman == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))
    assert np.allclose(study.pairwise, posthoc_wilcoxon(scores.T.tolist(), p_adjust="holm"))


def test_scores_that_differ_by_rounding_tie():
    study = make_study([[0.1 + 0.2, 0.3, 0.3 + 1e-15]] * 9)
    assert study.ranks.tolist() == [2, 2, 2]
    assert study.friedman == (0, 1)
    assert (study.pairwise == 1).all(axis=None)


def test_a_data_set_with_large_scores_hides_no_other():
    errors = -np.array([5e14, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    scores = np.c_[errors, errors * [0.9, *[1.1] * 7]]
    assert make_study(scores).pairwise.at["a", "b"] == stats.wilcoxon(*scores.T).pvalue


def test_equal_differences_tie_whatever_the_size_of_the_scores():
    counts = np.array([[2, 1], [28, 29], [45, 46], [9, 7], [20, 22], [3, 1], [15, 12]])
    assert make_study(counts / 30).pairwise.at["a", "b"] == stats.wilcoxon(*counts.T).pvalue


@pytest.mark.parametrize(("wins", "ties", "pvalue"), [(4, 10, 0.125), (5, 15, 0.0625), (1, 60, 1)])
def test_data_sets_that_tie_are_no_evidence(wins, ties, pvalue):
    study = make_study([[0.9 + k / 100, 0.8] for k in range(wins)] + [[0.7, 0.7]] * ties)
    assert (study.pairwise.at["a", "b"], study.friedman.pvalue) == (pvalue, pvalue)
    assert "No pair of methods is shown to differ" in repr(study)


@pytest.mark.parametrize("n", [5, 9, 14, 18])
def test_wilcoxons_p_value_is_the_share_of_all_choices_of_signs(n):
    counts = np.random.default_rng(n).integers(20, 25, (n, 2)) + np.array([1, 0])
    differences = np.array([a - b for a, b in counts if a != b])
    assert len(set(abs(differences))) < len(differences)
    expected = count_signs(differences)
    assert make_study(counts / 30).pairwise.at["a", "b"] == pytest.approx(expected)


def test_wilcoxons_p_value_is_exact_on_many_data_sets():
    scores = draw_scores(120, [0.0, 0.005])
    expected = stats.wilcoxon(*scores.T, method="exact").pvalue
    assert make_study(scores).pairwise.at["a", "b"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "scores",
    [
        [[1, 0, 0]] * 3,
        [[3, 2, 1], [3, 2, 1], [2, 3, 1], [2, 3, 1]],
        [[3, 3, 1, 0], [2, 1, 1, 1], [4, 2, 3, 1]],
    ],
)
def test_friedmans_p_value_is_the_share_of_all_orders(scores):
    ranks = stats.rankdata(scores, axis=1)
    squares = (np.array(list(product(*map(permutations, ranks)))).sum(axis=1) ** 2).sum(axis=1)
    with_ties = np.array(scores + [[1] * len(scores[0])] * 12)
    statistic, pvalue = make_study(with_ties).friedman
    assert statistic == pytest.approx(stats.friedmanchisquare(*with_ties.T).statistic)
    assert pvalue == pytest.approx(np.mean(squares >= (ranks.sum(axis=0) ** 2).sum()))


def test_friedmans_p_value_is_exact_for_many_methods_that_mostly_tie():
    study = make_study([[1] + [0] * 19] * 2 + [[0] * 20] * 9, "abcdefghijklmnopqrst")
    assert study.friedman.pvalue == pytest.approx(1 / 20)


def test_one_and_two_methods():
    study = make_study([[0.9, 0.8]] * 7 + [[0.8, 0.9], [0.5, 0.5]])
    assert study.friedman == pytest.approx((4.5, stats.binomtest(7, 8).pvalue))
    alone = make_study([[0.9], [0.8]])
    assert math.isnan(alone.friedman.pvalue)
    assert "nothing to test" in repr(alone)
    assert not list_bars(alone.plot())
    assert alone.to_csv(what="tests").split() == ["method,against,wins,ties,losses,p,p_holm"]


def test_a_failed_fold_leaves_no_mean_and_ranks_last():
    study = make_study([[0.9, 0.5, -50]] * 3)
    study.frame.loc[0, "score"] = math.nan
    assert study.scores.isna().to_numpy().tolist() == [[True, False, False], *[[False] * 3] * 2]
    assert study.ranks.tolist() == pytest.approx([5 / 3, 5 / 3, 8 / 3])
    assert study.pairwise.at["a", "c"] == 1
    for text in (study.to_latex(), study.to_markdown(), study.to_csv(), repr(study)):
        assert "failed" in text
        assert "nan" not in text.lower()
    assert "a failed on 1 fold of d0, and ranks last there. It broke." in repr(study)


@pytest.mark.parametrize(("k", "needed"), [(2, 6), (3, 7), (4, 8), (5, 9)])
def test_too_few_data_sets_are_those_on_which_a_clean_sweep_proves_nothing(k, needed):
    assert count_needed_datasets(k, 0.05) == needed
    few, enough = (make_study(draw_scores(n, 0.1 * np.arange(k))) for n in (needed - 1, needed))
    assert few.pairwise.min(axis=None) >= 0.05 > enough.pairwise.min(axis=None)
    assert f"need at least {needed}" in few.caveat
    assert "Too few data sets" in repr(few)
    assert not enough.caveat
    assert not list_bars(ax := few.plot())
    assert "Too few data sets" in ax.get_xlabel()


def test_a_bar_joins_the_methods_that_do_not_differ():
    study = make_study(draw_scores(14, [0.0, 0.0, 0.1]))
    assert list_bars(study.plot()) == [sorted(study.ranks[["a", "b"]])]
    assert "a and c differ" in repr(study)


def test_the_latex_table(tmp_path):
    study = make_study([[0.9, 0.9, -0.5], [0.7, 0.8, 0.6]])
    assert study.to_latex(tmp_path / "t.tex", digits=2).splitlines() == [
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        r"Data set & a & b & c \\",
        r"\midrule",
        r"d0 & \textbf{0.90} $\pm$ 0.01 & \textbf{0.90} $\pm$ 0.01 & $-$0.50 $\pm$ 0.01 \\",
        r"d1 & 0.70 $\pm$ 0.01 & \textbf{0.80} $\pm$ 0.01 & 0.60 $\pm$ 0.01 \\",
        r"\midrule",
        r"Mean rank & 1.75 & 1.25 & 3.00 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert (tmp_path / "t.tex").read_text() == study.to_latex(digits=2)
    assert "| d1 | 0.7 | **0.8** | 0.6 |" in study.to_markdown(digits=1, spread=False)


def test_names_stay_text_in_every_format():
    methods = ["=1+1", r"$\x_{a}$ & 5%", "<b>|*ν*"]
    study = make_study(draw_scores(2, [0, 0, 0]), methods, ["[1]\n#", "@a,\rb"])
    latex, markdown = study.to_latex(), study.to_markdown()
    assert r"\$\textbackslash{}x\_\{a\}\$ \& 5\%" in latex
    assert r"\textless{}b\textgreater{}\textbar{}{*}$\nu${*}" in latex
    assert "\n{[}1{]} \\# & " in latex
    assert r"| \<b\>\|\*ν\* |" in markdown
    assert len(markdown.splitlines()) == 5
    header, *rows = csv.reader(io.StringIO(study.to_csv(), newline=""))
    assert header[1:] == ["'=1+1", *methods[1:]]
    assert [row[0] for row in rows] == ["[1]\n#", "'@a,\rb"]
    assert "<b>" not in study._repr_html_()
    ax = study.plot()
    ax.figure.canvas.draw()
    assert all(any(name in text.get_text() for text in ax.texts) for name in methods)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("χ² θΛΣΑ", r"$\chi$\textsuperscript{2} $\theta$$\Lambda$$\Sigma$A"),
        ("ℓ₂₁ ≤ ∞", r"$\ell$\textsubscript{21} $\leq$ $\infty$"),
        ("10⁻³", r"10\textsuperscript{$-$3}"),
        ("C-SVM --tune ''", "C-SVM -{}-tune '{}'"),
        ("Müller", "Müller"),
    ],
)
def test_latex_gets_no_character_that_it_would_stop_on_or_merge(name, written):
    assert f"Data set & {written} " in make_study([[0.5]], [name]).to_latex()


def count_signs(differences):
    """The share of all choices of signs whose sum of ranks is as far from 0."""
    differences = differences[differences != 0]
    ranks = stats.rankdata(abs(differences))
    sums = np.array(list(product([-1, 1], repeat=len(ranks)))) @ ranks
    return np.mean(abs(sums) >= abs(np.sign(differences) @ ranks))


def test_with_a_control_holm_counts_only_its_pairs():
    counts = np.random.default_rng(1).integers(20, 24, (8, 5)) + np.array([0, 2, 4, 3, 4])
    study = replace(make_study(counts / 30), control="c")
    differences = [counts[:, 2] - counts[:, j] for j in (0, 1, 3, 4)]
    raw = list(map(count_signs, differences))
    steps = [(4 - place) * p for place, p in enumerate(sorted(raw))]
    holm = [min(max(steps[: sorted(raw).index(p) + 1]), 1) for p in raw]
    tests = study.table("tests")
    assert tests.index.tolist() == [("c", other) for other in "abde"]
    assert np.allclose(tests[["p", "p_holm"]].T, [raw, holm])
    records = [[sum(d > 0), sum(d == 0), sum(d < 0)] for d in differences]
    assert tests[["wins", "ties", "losses"]].to_numpy().tolist() == records
    assert np.allclose(study.pairwise.loc[list("abde"), "c"], holm)
    assert math.isnan(study.pairwise.at["a", "b"])


def test_with_a_control_eight_data_sets_can_part_five_methods():
    every_pair = make_study(draw_scores(8, [0.1, 0.0, 0.0, 0.0, 0.1]))
    assert "at least 9, or 8 with a control" in every_pair.caveat
    study = replace(every_pair, control="a")
    assert (study.caveat, study.pairwise.at["a", "b"]) == ("", 4 * 2 / 2**8)
    assert r"a & b & 8 & 0 & 0 & 0.00781 & \textbf{0.0312} \\" in study.to_latex(what="tests")
    assert "a and b differ" in repr(study)
    assert not list_bars(ax := study.plot())
    assert sum("*" in text.get_text() for text in ax.texts) == 3


def test_the_report_fits_80_columns_however_many_methods():
    methods = [f"Tuned(soft-margin:kernel=rbf, grid=[C, kernel.gamma], cv={k})" for k in range(9)]
    study = replace(make_study(draw_scores(12, [0] * 9), methods), control=methods[0])
    assert max(map(len, repr(study).splitlines())) <= 80
    assert repr(study).count("±0.010") == 12 * 9
