"""A formulation on its best few features: a search over subsets, each of which is a convex fit."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, runtime_checkable

import numpy as np

from svmkit.base.errors import UnsupportedProblemError
from svmkit.base.linalg.matrices import as_dense
from svmkit.base.memory import require_memory
from svmkit.base.types import Array
from svmkit.data.chunks import LocalData
from svmkit.data.given.features import subtract_centre
from svmkit.data.rows import Rows
from svmkit.fitting.convex_fits import ConvexFits
from svmkit.fitting.options import Options
from svmkit.fitting.workspace import Workspace
from svmkit.model.single import Model
from svmkit.risk.certificate.acceptance import Verdict
from svmkit.risk.formulation import Composed
from svmkit.risk.iterate import RiskIterate, Stored
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step
from svmkit.solvers.subsets.search import GAP_SHARE, Fitted, SubsetSearch

_ROUTE = "subset search"
# The search holds X dense, and a fit on scaled columns copies it.
_BYTES_PER_ENTRY = 24.0


@runtime_checkable
class ChoosesFeatures(Protocol):
    @property
    def on_subset(self) -> Composed:
        """A C-SVM."""

    def count_chosen(self, d: int) -> int:
        """How many of d features it may use."""


@dataclass(frozen=True)
class OnBestSubset:
    formulation: ChoosesFeatures
    workspace: Workspace
    options: Options

    def describe(self) -> tuple[Step, str | None]:
        fits, problem, rows, k = self._prepare()
        action = (
            f"Search over the subsets of {k:,} features, by branch and bound. svmkit proves the "
            "bounds itself, and fits each promising subset by these steps"
        )
        inner = fits.describe(problem.on_features(replace(rows, X=rows.X[:, :k])))
        return Step(_ROUTE, action, branches=(inner,)), "the search takes none"

    def fit(self, context: Context) -> Model | None:
        with context.deadline.enforced():
            fits, problem, rows, k = self._prepare()
            cap, intercept = problem.risk.caps(rows)[0], problem.risk.intercept
            fit = partial(_fit_columns, fits, problem, rows, context)
            search = SubsetSearch(rows.X, rows.y, cap, intercept, fit, context)
            search.run(k)
        if search.best is None:
            return None
        model = fits.assemble(problem, search.best.answer, context)
        return replace(
            model,
            formulation=self.formulation,  # type: ignore[arg-type]
            certificate=replace(model.certificate, bound=min(search.bound, model.objective)),
            route=(_ROUTE, *model.route),
            tradeoff=None,
            advice=model.advice and "no subset of this size lowers the loss enough. Raise k or C.",
        )

    def _prepare(self) -> tuple[ConvexFits, RiskProblem, Rows, int]:
        data, name = self.workspace.training_set.data, type(self.formulation).__name__
        k = self.formulation.count_chosen(data.d)
        if not data.is_local:
            raise UnsupportedProblemError(
                f"{name} needs all the rows in memory. Call .compute() on the data."
            )
        require_memory(
            _BYTES_PER_ENTRY * data.n * data.d,
            f"{name} on {data.n:,} rows of {data.d:,} features",
            "Use fewer features, or L1SoftMargin.",
        )
        fits = ConvexFits(self.formulation.on_subset, self.workspace, self.options)
        problem = fits.state()
        assert isinstance(problem.data, LocalData)
        X = np.ascontiguousarray(as_dense(subtract_centre(problem.data.X, problem.data.centre)))
        return fits, problem, replace(problem.data.source, X=X), k


def _fit_columns(
    fits: ConvexFits, problem: RiskProblem, rows: Rows, context: Context, scales: Array
) -> Fitted[Verdict] | None:
    """Its verdict has w on all the columns."""
    columns = np.flatnonzero(scales)
    narrow = problem.on_features(replace(rows, X=rows.X[:, columns] * scales[columns]))
    if (verdict := fits.solve(narrow, context, GAP_SHARE * context.tol / 2)) is None:
        return None
    found, w = verdict.candidate, np.zeros(len(scales))
    assert found.iterate.alpha is not None
    alpha, point = narrow.data.column(found.iterate.alpha), found.iterate.point
    w[columns] = scales[columns] * point.w
    widened = replace(found, iterate=RiskIterate(point._replace(w=w), alpha=Stored(alpha)))
    objective, bound = found.evidence.primal.objective, found.evidence.bound.value
    return Fitted(objective, bound, alpha, point.b, replace(verdict, candidate=widened))
