"""The result of `tune`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from svmkit.base.wording import count_noun
from svmkit.model import FittedModel
from svmkit.risk.formulation import Formulation
from svmkit.study.display import (
    Reported,
    Section,
    Table,
    format_number,
    format_value,
    format_values,
)
from svmkit.study.scoring import name_columns
from svmkit.study.tuning.choice import Edge, describe_edges
from svmkit.study.tuning.search import Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_CELLS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Reported):
    """What `tune` returns. Print it for a report. A cell is one combination of the grid's values.

    Attributes:
        model: The `best` formulation, fitted on all rows. It takes new rows as they come.
        frame: A table with a row for each cell: its parameters, the `cv_mean` and `cv_std` of its
            scores, the `worst_gap` of its fits, and a `status` with its `note`. A further score
            such as f1 adds `cv_mean_f1` and `cv_std_f1`.
        scoring: The name of what the scores measure.
        search: The record of every fit, from which the other members are read.
        further_scores: The names of the scores after the first, which have no part in the choice.

    Examples:
        >>> import svmkit
        >>> from svmkit.formulations import SoftMargin
        >>> X, y = svmkit.datasets.two_blobs()
        >>> result = svmkit.tune(SoftMargin(), X, y, grid={"C": [1, 10]}, cv=2)
        >>> result.best_params, result.best_score, result.fold_scores.shape
        ({'C': 1}, 1.0, (2, 2))
    """

    model: FittedModel
    frame: pd.DataFrame
    scoring: str
    search: Search
    further_scores: tuple[str, ...] = ()

    @property
    def best_index(self) -> int:
        """The row of `frame` with the highest mean; among equals, that of the simplest model."""
        return self.search.best_index

    @property
    def best(self) -> Formulation:
        """The formulation with the parameters of the best cell."""
        return self.search.best.formulation

    @property
    def best_params(self) -> dict[str, object]:
        """The best cell's values, by their names in the grid."""
        return dict(self.search.best.values)

    @property
    def best_score(self) -> float:
        """The best cell's mean score. Chosen for that, the model is likely to do a little worse."""
        return float(self.fold_scores.iloc[self.best_index].to_numpy().mean())

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The scores, with a row for each cell and a column for each fold, from 1."""
        scores = self.search.scores
        return pd.DataFrame(scores, columns=range(1, scores.shape[1] + 1))

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names in the grid."""
        return tuple(dict.fromkeys(name for cell in self.search.cells for name in cell.values))

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The parameters whose best value is the smallest or the largest that was tried."""
        return self.search.edges

    def plot(self, *names: str, ax: "Axes | None" = None) -> "Axes":
        """A curve along one parameter, or a heat map of two. See `svmkit.plots.tuning`."""
        from svmkit.plots import tuning

        return tuning(self, *names, ax=ax)

    def _report(self) -> list[Section]:
        n_cells, n_folds = self.search.scores.shape
        frame, best = self.frame, self.best_index
        scored = frame["cv_mean"].dropna().sort_values(ascending=False, kind="stable")
        further = name_columns("cv_mean", [self.scoring, *self.further_scores])[1:]
        rows = [
            [
                *(format_value(self.search.cells[k].values.get(n, "")) for n in self.parameters),
                *(format_number(frame.at[k, c], ".4f") for c in ("cv_mean", "cv_std", *further)),
            ]
            for k in [best, *scored.index.drop(best)][:_SHOWN_CELLS]
        ]
        title = f"The best of {count_noun(n_cells, 'cell')}, on {count_noun(n_folds, 'fold')}:"
        header = [*self.parameters, "cv mean", "cv sd", *self.further_scores]
        lines = [
            f"Best: {format_values(self.best_params) or self.best}, with a mean {self.scoring} of "
            f"{self.best_score:.4f}.",
            describe_edges(self.edges),
        ]
        if len(failed := frame.index.drop(scored.index)):
            first = format_values(self.search.cells[failed[0]].values)
            lines.append(
                f"No score for {count_noun(len(failed), 'cell')}, such as {first}. "
                f"{frame.at[failed[0], 'note']}"
            )
        if frame.loc[best, further].isna().any():
            lines.append(frame.at[best, "note"])
        table = Table(title, header, ">" * len(header), rows, labels=len(self.parameters))
        return [table, "\n".join(filter(None, lines))]
