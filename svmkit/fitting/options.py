"""The arguments of `fit`: its data as given, and those that say how to solve, checked."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal, NamedTuple, TypedDict

from svmkit.backends.base import Backend
from svmkit.backends.registry import get_backend
from svmkit.base.checks import check_choice, check_number
from svmkit.base.deadline import Deadline
from svmkit.base.errors import DataError
from svmkit.base.progress import Progress
from svmkit.base.types import ClassWeight, Features, Targets
from svmkit.data.given.side import SideLike
from svmkit.model.scheme import SCHEMES
from svmkit.model.scheme import SchemeName as SchemeName
from svmkit.solvers.interface import Context

Reduce = bool | Literal["auto"]


class GivenData(NamedTuple):
    """The data of a fit, as the caller gave it."""

    X: Features
    y: Targets | None = None
    sample_weight: Targets | None = None
    class_weight: ClassWeight = None
    side: SideLike = None
    groups: Targets | None = None


class Keywords(TypedDict, total=False):
    """The keywords of `Options.checked`, for the functions that pass them on."""

    tol: float
    time_limit: float | None
    reduce: Reduce
    multiclass: SchemeName
    n_jobs: int | None
    progress: bool | None
    audit: bool
    refine: bool
    raw: bool


@dataclass(frozen=True)
class Options:
    backend: Backend
    tol: float = 1e-6
    deadline: Deadline = field(default_factory=Deadline)
    reduce: Reduce = "auto"
    multiclass: SchemeName = "ovo"
    n_jobs: int | None = None
    progress: Progress = field(default_factory=Progress)
    audit: bool = False
    refine: bool = True
    raw: bool = False
    sums_rows: bool = False

    @staticmethod
    def checked(
        backend: str | Backend,
        *,
        tol: float = 1e-6,
        time_limit: float | None = None,
        reduce: Reduce = "auto",
        multiclass: SchemeName = "ovo",
        n_jobs: int | None = None,
        progress: bool | None = None,
        audit: bool = False,
        refine: bool = True,
        raw: bool = False,
    ) -> "Options":
        """From the arguments of `fit`. The time limit starts now."""
        check_number("tol", tol, high=1.0)
        check_choice("reduce", reduce, ("auto", True, False))
        check_choice("multiclass", multiclass, SCHEMES)
        check_choice("refine", refine, (True, False))
        check_choice("raw", raw, (True, False))
        if raw and reduce and reduce != "auto":
            raise DataError("raw=True solves the problem as stated, so it excludes reduce=True.")
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise DataError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
        solver, deadline = get_backend(backend), Deadline(time_limit)
        return Options(
            solver,
            float(tol),
            deadline,
            reduce,
            multiclass,
            n_jobs,
            Progress(progress),
            audit,
            refine=refine and not raw,
            raw=raw,
        )

    def new_context(self) -> Context:
        sums_rows = self.sums_rows and self.refine
        return Context(self.tol, self.deadline, self.progress, self.audit, self.refine, sums_rows)
