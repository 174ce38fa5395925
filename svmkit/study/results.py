"""The result of a comparison."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from svmkit.base.atomic import FilePath
from svmkit.base.errors import Message
from svmkit.base.linalg.matrices import scale_matrix
from svmkit.base.solver_work import RESCUE_GAP, RESCUED
from svmkit.base.types import Array, Matrix
from svmkit.kernels.geometry import share_columns, squared_lengths
from svmkit.model import FittedModel, Model
from svmkit.model.scheme import OneVsOne
from svmkit.rules import Linear
from svmkit.study.baselines import BASELINE_BACKEND, BaselineModel
from svmkit.study.display import Reported, Section
from svmkit.study.report import tabulate_solvers, write_report
from svmkit.study.tables import write_csv, write_latex, write_markdown
from svmkit.study.trials import NOT_SEPARABLE, OPTIMAL, STATIONARY

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Reported):
    """What `compare` returns. Print it for a report.

    Attributes:
        frame: A table with a row for each `formulation` and `backend`. It has the fit's `status`,
            `objective`, `gap`, `margin`, `n_support`, training `accuracy` or `r2`, `time`, `route`,
            what its certificate `rests_on`, and a `note`. The solver's own work is in `solver_gap`,
            `iterations`, `solver_time` and `solver_status`. `angle` is in degrees, from the
            hyperplane of the first certified row. `cv` adds `cv_mean` and `cv_std`, and `test` adds
            `test_score`. `raw` and `refine=False` add the objective's relative `distance` from the
            best certified optimum. `search_time` is the part of `time` that tuning took. A further
            score such as f1 adds `cv_mean_f1`, `cv_std_f1` and `test_score_f1`.
        models: The fitted models, by the pair of names (formulation, backend).
        scoring: The name of what `cv_mean`, `cv_std` and `test_score` measure.
        tol: The gap that the fits were held to.
        notes: The column `note`, in the form that can be worded for the command line.
        raw: Whether each solver was called just once, with no help from svmkit.
        further_scores: The names of the scores after the first.

    Examples:
        >>> import svmkit
        >>> X, y = [[0], [4]], [0, 1]
        >>> result = svmkit.compare(X, y, ["soft-margin"], ["clarabel", "cvxopt"])
        >>> result.agreement["agree"].tolist()
        [True]
        >>> result.models["soft-margin", "cvxopt"].w.round(3)
        array([0.5])
    """

    frame: pd.DataFrame
    # The method decides which kind of model it is, and callers should not have to cast.
    models: dict[tuple[str, str], Any]
    scoring: str
    tol: float
    notes: tuple[Message, ...] = ()
    raw: bool = False
    further_scores: tuple[str, ...] = ()

    @property
    def agreement(self) -> pd.DataFrame:
        """How closely the backends agree, with one row for each formulation.

        `spread` is the relative range of the objectives, and `angle` the widest between two
        backends' hyperplanes. `agree` holds if at least one backend reached a verdict, all that did
        reached the same, and the spread is within what their certificates allow. A fit is `rescued`
        if the solver's point was so far off that the answer is svmkit's own. Such a fit is counted,
        and has no part in the rest. If some fits are `stationary`, a further column counts them.
        Backends may reach different stationary points, which is no disagreement.
        """
        rows = {}
        solved = self.frame[self.frame["backend"] != BASELINE_BACKEND]
        for name, group in solved.groupby("formulation", sort=False):
            # A proof of "not separable" can be rescued too.
            is_svmkits = (group["status"] == NOT_SEPARABLE) & (group["solver_gap"] > RESCUE_GAP)
            status = group["status"].mask(is_svmkits, RESCUED)
            solvers = group["backend"][status.isin([OPTIMAL, STATIONARY])]
            models = [self.models[name, backend] for backend in solvers]
            objectives = np.array([model.objective for model in models])
            spread = np.ptp(objectives) / (np.abs(objectives).max() or 1.0) if models else math.nan
            angles = [measure_angle(*pair) for pair in combinations(models, 2)]
            verdicts = set(status) & {OPTIMAL, STATIONARY, NOT_SEPARABLE}
            rows[name] = {
                "backends": len(group),
                "certified": len(models),
                "stationary": int((status == STATIONARY).sum()),
                "rescued": int((status == RESCUED).sum()),
                "not_separable": int((status == NOT_SEPARABLE).sum()),
                "spread": spread,
                "angle": max(angles, default=math.nan),
                "agree": len(verdicts) == 1
                and (STATIONARY in verdicts or not spread > 2 * self.tol),
            }
        columns = ["backends", "certified", "rescued", "not_separable", "spread", "angle", "agree"]
        columns += ["stationary"] * any(row["stationary"] for row in rows.values())
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis(
            "formulation"
        )

    @property
    def angles(self) -> pd.DataFrame:
        """The degrees between formulations' hyperplanes, each from its first certified backend."""
        first: dict[str, FittedModel] = {}
        for (name, _), model in self.models.items():
            if not isinstance(model, BaselineModel):
                first.setdefault(name, model)
        angles = [[measure_angle(a, b) for b in first.values()] for a in first.values()]
        return pd.DataFrame(angles, index=list(first), columns=list(first))

    def records(self) -> list[dict[str, str | float | None]]:
        """The rows as values that strict JSON allows: None for one that is absent or infinite."""
        return [
            {
                key: None if isinstance(value, float) and not math.isfinite(value) else value
                for key, value in row.items()
            }
            for row in self.frame.to_dict("records")
        ]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the comparison, on `ax` or in a new figure. See `svmkit.plots.comparison`."""
        from svmkit.plots import comparison

        return comparison(self.frame, ax=ax, scoring=self.scoring)

    def to_latex(self, path: FilePath | None = None) -> str:
        """The table of solvers as LaTeX for booktabs, which is also written to `path` if given."""
        return write_latex(tabulate_solvers(self.frame, self._scores, raw=self.raw), path)

    def to_markdown(self, path: FilePath | None = None) -> str:
        """The table of `to_latex` in Markdown."""
        return write_markdown(tabulate_solvers(self.frame, self._scores, raw=self.raw), path)

    def to_csv(self, path: FilePath | None = None) -> str:
        """All of `frame` as CSV text, with no name left for a spreadsheet to run as a formula."""
        return write_csv(self.frame, path)

    @property
    def _scores(self) -> tuple[str, ...]:
        return self.scoring, *self.further_scores

    def _report(self) -> list[Section]:
        return write_report(self.frame, self.agreement, self._scores, self.tol, raw=self.raw)


def measure_angle(first: object, second: object) -> float:
    """Degrees between two models' w; of multiclass models, the widest.

    NaN if either has no w, or if the two do not mean the same by it.
    """
    (kind, u), (other, v) = _list_normals(first), _list_normals(second)
    if kind != other or u.shape != v.shape or not all(_measure_rows(w).all() for w in (u, v)):
        return math.nan
    u, v = (scale_matrix(w, 1 / _measure_rows(w)) for w in share_columns(u, v))
    # arccos would lose half the digits of a small angle.
    halves = np.arctan2(_measure_rows(u - v), _measure_rows(u + v))
    return math.degrees(2 * halves.max())


def _measure_rows(M: Matrix) -> Array:
    return np.sqrt(squared_lengths(M))


def _list_normals(model: object) -> tuple[str, Matrix]:
    """What the model's hyperplanes divide, and a row for the normal of each."""
    w = getattr(model, "sparse_w", sp.csr_array((1, 1)))
    if isinstance(model, FittedModel) and model.scheme:
        return model.scheme.name, w
    if not isinstance(model, Model) or model.rule is None:
        return "ovo", w
    if not isinstance(model.rule, Linear):
        return type(model.rule).__name__, w
    # With a score for each class, two classes meet where their scores are equal.
    first, second = OneVsOne(w.shape[0]).sides
    return "ovo", w if w.shape[0] == 1 else w[second] - w[first]
