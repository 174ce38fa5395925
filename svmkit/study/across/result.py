"""The result of `compare_datasets`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import pandas as pd

from svmkit.base.atomic import FilePath, open_atomically
from svmkit.base.spreadsheets import as_cell
from svmkit.base.wording import count_noun
from svmkit.study.across import statistics, tables
from svmkit.study.display import Reported, Section, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Study(Reported):
    """What `compare_datasets` returns. Print it for a report.

    A method that failed on any fold of a data set has no mean score there, and ranks last.

    Attributes:
        frame: A table with a row for each `dataset`, `method` and `fold`. It has the `score`,
            `status` and `time`, the parameters that were `chosen` by tuning, and a `note`.
        scoring: The name of what the scores measure.
        alpha: The p-value below which two methods count as different.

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

    @property
    def scores(self) -> pd.DataFrame:
        """The mean over the folds, with data sets as rows and methods as columns."""
        return self._summarise("mean")

    @property
    def spreads(self) -> pd.DataFrame:
        """The standard deviation over the folds, as `cv_std` is in `compare`."""
        return self._summarise("std", ddof=0)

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
        """Holm-corrected p-values of Wilcoxon's signed-rank test, for methods by methods."""
        return statistics.run_wilcoxon(self.scores)

    @property
    def caveat(self) -> str:
        """Why no outcome could have shown a difference, or "" if one could."""
        n, k = self.scores.shape
        if k < 2:
            return "With one method there is nothing to test."
        if n >= (needed := statistics.count_needed_datasets(k, self.alpha)):
            return ""
        return (
            f"Too few data sets: with {n}, no outcome could reach p < {self.alpha:g} after Holm's "
            f"correction. {k} methods need at least {needed}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the ranks with `svmkit.plots.critical_difference`; with a `caveat`, without bars."""
        from svmkit.plots import critical_difference

        pvalues = None if self.caveat else self.pairwise
        return critical_difference(self.ranks, pvalues, alpha=self.alpha, note=self.caveat, ax=ax)

    def to_latex(
        self, path: FilePath | None = None, *, digits: int = 3, spread: bool = True
    ) -> str:
        """Write the scores as a LaTeX table for booktabs, with the best of each row in bold.

        Args:
            path: A file to write the table to, or None.
            digits: The number of decimals.
            spread: Whether each score is followed by ± its standard deviation.

        Returns:
            The table's text.
        """
        return _save(tables.as_latex(self._write_cells(tables.LATEX, digits, spread)), path)

    def to_markdown(
        self, path: FilePath | None = None, *, digits: int = 3, spread: bool = True
    ) -> str:
        """The table of `to_latex`, from the same arguments, in Markdown."""
        return _save(tables.as_markdown(self._write_cells(tables.MARKDOWN, digits, spread)), path)

    def to_csv(self, path: FilePath | None = None) -> str:
        """`scores` with all its digits as CSV text, which is also written to `path` if given.

        No name is left for a spreadsheet to run as a formula.
        """
        table = self.scores.rename(index=as_cell, columns=as_cell)
        # Under this line ending a carriage return in a name is quoted too.
        return _save(table.to_csv(na_rep=tables.FAILED, lineterminator="\r\n"), path)

    def _summarise(self, statistic: str, **settings: int) -> pd.DataFrame:
        frame = self.frame
        groups = frame.groupby(["dataset", "method"])["score"]
        values = groups.agg(statistic, **settings).where(groups.count() == groups.size())
        order = {"index": frame["dataset"].unique(), "columns": frame["method"].unique()}
        return values.unstack().reindex(**order)

    def _write_cells(self, style: tables.Style, digits: int, spread: bool) -> list[list[str]]:
        return tables.write_cells(self.scores, self.spreads if spread else None, style, digits)

    def _report(self) -> list[Section]:
        header, *rows = self._write_cells(tables.PLAIN, 3, True)
        title = f"Mean {self.scoring} over the folds, ± its standard deviation."
        table = Table(title, header, "<" + ">" * (len(header) - 1), rows)
        return [table, self._report_tests(), *self._report_failures()]

    def _report_tests(self) -> str:
        if len(methods := self.scores.columns) < 2:
            return self.caveat
        statistic, pvalue = self.friedman
        lines = [f"Friedman test: statistic {statistic:.3g}, p = {pvalue:.3g}."]
        if self.caveat:
            return "\n".join([*lines, self.caveat])
        found = [
            f"{first} and {second} differ: p = {p:.3g}."
            for first, second in combinations(methods, 2)
            if (p := self.pairwise.at[first, second]) < self.alpha
        ]
        lines.append(f"Wilcoxon tests with Holm's correction, at p < {self.alpha:g}:")
        return "\n".join(lines + (found or ["No pair of methods is shown to differ."]))

    def _report_failures(self) -> list[str]:
        lines = [
            f"{method} failed on {count_noun(len(folds), 'fold')} of {dataset}, and ranks last "
            f"there. {folds['note'].iloc[0]}"
            for (dataset, method), folds in self.failures.groupby(["dataset", "method"], sort=False)
        ]
        return ["\n".join(lines)] if lines else []


def _save(text: str, path: FilePath | None) -> str:
    if path is not None:
        with open_atomically(path) as stream:
            stream.write(text.encode())
    return text
