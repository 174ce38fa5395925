"""The result of `compare_datasets`."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from svmkit.base.atomic import FilePath
from svmkit.base.checks import check_choice, check_whole_number
from svmkit.study.across import notes, statistics
from svmkit.study.display import Reported, Section, Table, format_number
from svmkit.study.scoring import name_columns
from svmkit.study.tables import write_csv, write_latex, write_markdown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIMES = ("time", "fit_time", "search_time")
OTHER_TABLES = (*_TIMES, "n_support", "chosen", "tests")
"""What a study has tables of, besides its scores."""
_FAILED, _UNKNOWN = "failed", "n/a"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Reported):
    """What `compare_datasets` returns. Print it for a report.

    A method that failed on any fold of a data set has no mean score there, and ranks last.

    Attributes:
        frame: A table with a row for each `dataset`, `method` and `fold`. It has the `score`,
            and a column such as `score_f1` for each further one. Then come the `status`, the `time`
            with its parts `fit_time` and `search_time`, `n_support`, the parameters that were
            `chosen` by tuning and their `edges` in the grid, the `warnings` and a `note`.
        scoring: The name of the first score, which ranks the methods and is tested.
        alpha: The p-value below which two methods count as different.
        control: The method that is tested against each other, or None if every pair is.
        further_scores: The names of the scores after the first.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import HardMargin, SoftMargin
        >>> methods = {"soft": SoftMargin(), "hard": HardMargin()}
        >>> study = svmkit.compare_datasets({"mixed": "overlapping"}, methods, cv=2)
        >>> study.ranks.to_dict(), study.failures["status"].tolist()
        ({'soft': 1.0, 'hard': 2.0}, ['not separable'])
    """

    frame: pd.DataFrame
    scoring: str
    alpha: float = 0.05
    control: str | None = None
    further_scores: tuple[str, ...] = ()

    @property
    def scores(self) -> pd.DataFrame:
        """The mean over the folds, with data sets as rows and methods as columns."""
        return self.table()

    @property
    def spreads(self) -> pd.DataFrame:
        """The standard deviation over the folds, as `cv_std` is in `compare`."""
        return self._summarise("score", _find_spread)

    @property
    def failures(self) -> pd.DataFrame:
        """The rows of `frame` that have no score."""
        return self.frame[self.frame["score"].isna()]

    @property
    def ranks(self) -> pd.Series:
        """Each method's mean rank over the data sets, where 1 is the best."""
        return statistics.rank_methods(self.scores).mean().rename("rank")

    @cached_property
    def friedman(self) -> statistics.Friedman:
        """The `statistic` and `pvalue` of the test of whether all methods rank alike."""
        return statistics.run_friedman(self.scores)

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """Holm-corrected p-values of Wilcoxon's test, for methods by methods; NaN if untested."""
        methods = self.scores.columns
        table = pd.DataFrame(np.where(np.eye(len(methods)), 1.0, np.nan), methods, methods)
        for (first, second), pvalue in self.table("tests")["p_holm"].items():
            table.at[first, second] = table.at[second, first] = pvalue
        return table

    @property
    def caveat(self) -> str:
        """Why no outcome could have shown a difference, or "" if one could."""
        (n, k), has_control = self.scores.shape, self.control is not None
        if k < 2:
            return "With one method there is nothing to test."
        if n >= (
            needed := statistics.count_needed_datasets(k, self.alpha, has_control=has_control)
        ):
            return ""
        fewer = statistics.count_needed_datasets(k, self.alpha, has_control=True)
        return (
            f"Too few data sets: with {n}, no outcome could reach p < {self.alpha:g} after Holm's "
            f"correction. {k} methods need at least {needed}"
            + (f", or {fewer} with a control." if fewer < needed else ".")
        )

    def table(self, what: str | None = None) -> pd.DataFrame:
        """One figure's mean over the folds, with data sets as rows and methods as columns.

        It is NaN where the method failed, or does not tell that figure.

        Args:
            what: The name of a score, with None for the first. Or "n_support"; or "time" in
                seconds, or its parts "fit_time" and "search_time". "chosen" gives the parameters
                that tuning chose most often. "tests" has a row for each tested pair, with the first
                one's `wins`, `ties` and `losses`, Wilcoxon's `p`, and the corrected `p_holm`.

        Returns:
            The table.

        Raises:
            DataError: If the study has no such table.
        """
        if (column := self._find_column(what)) == "tests":
            return statistics.run_wilcoxon(self.scores, self.control)
        return self._summarise(column, _find_commonest if column == "chosen" else _find_mean)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the ranks with `svmkit.plots.critical_difference`; with a `caveat`, untested."""
        from svmkit.plots import critical_difference

        pvalues = None if self.caveat else self.pairwise
        return critical_difference(
            self.ranks, pvalues, alpha=self.alpha, control=self.control, note=self.caveat, ax=ax
        )

    def to_latex(
        self,
        path: FilePath | None = None,
        *,
        what: str | None = None,
        digits: int = 3,
        spread: bool = True,
    ) -> str:
        """Write a table in LaTeX for booktabs. One of scores has the best of each row in bold.

        Args:
            path: A file to write the table to, or None.
            what: As in `table`. A time with a search is written as "final fit + search", and chosen
                parameters with the number of folds that chose them.
            digits: The number of decimals of a score, and of digits of a time or a p-value.
            spread: Whether a score or a count is followed by ± its standard deviation.

        Returns:
            The table's text.
        """
        return write_latex(self._lay_out(what, digits, " ± " * spread), path)

    def to_markdown(
        self,
        path: FilePath | None = None,
        *,
        what: str | None = None,
        digits: int = 3,
        spread: bool = True,
    ) -> str:
        """The table of `to_latex`, from the same arguments, in Markdown."""
        return write_markdown(self._lay_out(what, digits, " ± " * spread), path)

    def to_csv(self, path: FilePath | None = None, *, what: str | None = None) -> str:
        """`table(what)` with all its digits as CSV text, which is also written to `path` if given.

        No name is left for a spreadsheet to run as a formula.
        """
        table = self.table(what)
        if what != "tests":
            table = table.astype(object).mask(self.scores.isna(), _FAILED)
        return write_csv(table.reset_index(allow_duplicates=True), path)

    @property
    def _score_columns(self) -> dict[str, str]:
        names = (self.scoring, *self.further_scores)
        return dict(zip(names, name_columns("score", names), strict=True))

    def _find_column(self, what: str | None) -> str:
        if what is None:
            return "score"
        check_choice("table", what, [*self._score_columns, *OTHER_TABLES])
        return self._score_columns.get(what, what)

    def _summarise(self, column: str, statistic: Callable[[pd.Series], object]) -> pd.DataFrame:
        """A fold without a score leaves no figure: one over the others would not be comparable."""
        frame = self.frame
        groups = frame.groupby(["dataset", "method"])
        values = groups[column].agg(statistic).where(groups["score"].count() == groups.size())
        order = {"index": frame["dataset"].unique(), "columns": frame["method"].unique()}
        return values.unstack().reindex(**order)

    def _lay_out(self, what: str | None, digits: int, plus_minus: str) -> Table:
        """`plus_minus` stands before each spread. If it is empty, there are none."""
        check_whole_number("digits", digits, 0)
        if (column := self._find_column(what)) == "tests":
            return self._lay_out_tests(digits)
        cells = self._write_cells(column, digits, plus_minus).fillna(_FAILED).replace("", _UNKNOWN)
        rows = [[dataset, *row] for dataset, row in cells.iterrows()]
        align = "<" + ("<" if column == "chosen" else ">") * cells.shape[1]
        table = Table("", ["Data set", *cells.columns], align, rows)
        if column in OTHER_TABLES:
            return table
        means = self.table(what)
        ranks = statistics.rank_methods(means)
        is_best = ranks.eq(ranks.min(axis=1), axis=0) & means.notna()
        table = replace(table, best=frozenset((i, j + 1) for i, j in np.argwhere(is_best)))
        # A failure ranks last, but a score that is only undefined has no rank.
        if (cells == _UNKNOWN).any(axis=None):
            return table
        footer = ["Mean rank", *(f"{rank:.2f}" for rank in ranks.mean())]
        return replace(table, rows=[*rows, footer], has_footer=True)

    def _write_cells(self, column: str, digits: int, plus_minus: str) -> pd.DataFrame:
        form = ".1f" if column == "n_support" else f"z.{digits}f"

        def write(values: pd.Series) -> str:
            if column == "chosen":
                choice = _find_commonest(values)
                return choice and f"{choice} ({(values == choice).sum()} of {len(values)})"
            if column in _TIMES:
                # Times differ by powers of ten, so fixed decimals would show the quickest as 0.
                return _write_digits(_find_mean(values), digits)
            mean = format_number(_find_mean(values), form)
            if not (mean and plus_minus):
                return mean
            return f"{mean}{plus_minus}{_find_spread(values):{form}}"

        if column != "time":
            return self._summarise(column, write)
        search = self._summarise("search_time", lambda s: f" + {write(s)}" if s.any() else "")
        return self._summarise("fit_time", write) + search

    def _lay_out_tests(self, digits: int) -> Table:
        tests = self.table("tests")
        rows = [
            [*pair, *map(str, record), *(_write_digits(each, digits) for each in (p, p_holm))]
            for pair, *record, p, p_holm in tests.itertuples()
        ]
        header = ["Method", "Against", "Wins", "Ties", "Losses", "p", "Holm's p"]
        best = frozenset(
            (i, len(header) - 1) for i, p in enumerate(tests["p_holm"]) if p < self.alpha
        )
        return Table("", header, "<<>>>>>", rows, labels=2, best=best)

    def _report(self) -> list[Section]:
        title = "Mean {} over the folds, ± its standard deviation."
        tables = [
            replace(self._lay_out(name, 3, "±"), title=title.format(name))
            for name in self._score_columns
        ]
        undefined = (
            notes.summarise_undefined(self.frame, self._score_columns[name], name)
            for name in self.further_scores
        )
        said = [
            "\n".join(notes.summarise_failures(self.frame)),
            *undefined,
            notes.summarise_edges(self.frame),
            *notes.summarise_warnings(self.frame),
        ]
        return [*tables, *self._report_tests(), *filter(None, said)]

    def _report_tests(self) -> list[Section]:
        if len(self.scores.columns) < 2:
            return [self.caveat]
        statistic, pvalue = self.friedman
        of_score = f" of {self.scoring}" * bool(self.further_scores)
        friedman = f"Friedman test{of_score}: statistic {statistic:.3g}, p = {pvalue:.3g}."
        if self.caveat:
            return [f"{friedman}\n{self.caveat}"]
        found = [
            f"{first} and {second} differ: p = {p:.3g}."
            for (first, second), p in self.table("tests")["p_holm"].items()
            if p < self.alpha
        ]
        title = f"Wilcoxon tests with Holm's correction, at p < {self.alpha:g}:"
        verdicts = "\n".join(found) or "No pair of methods is shown to differ."
        if self.control is None:
            return [f"{friedman}\n{title}\n{verdicts}"]
        table = replace(self._lay_out_tests(3), title=f"{friedman}\n{title}")
        return [table, verdicts if found else f"No method is shown to differ from {self.control}."]


def _write_digits(value: float, digits: int) -> str:
    """With so many significant digits, and no exponent."""
    if not value:
        return "0"
    return f"{value:.{max(max(digits, 1) - 1 - math.floor(math.log10(value)), 0)}f}"


def _find_mean(values: pd.Series) -> float:
    return float(values.mean(skipna=False))


def _find_spread(values: pd.Series) -> float:
    return float(values.std(ddof=0, skipna=False))


def _find_commonest(values: pd.Series) -> str:
    """Of equals, that of the earliest fold."""
    return str(Counter(values).most_common(1)[0][0])
