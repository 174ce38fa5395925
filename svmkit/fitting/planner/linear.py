"""The routes of a problem with no kernel."""

from dataclasses import dataclass, replace

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.options import Reduce
from svmkit.fitting.planner.descent import descent_route, guide_for
from svmkit.fitting.planner.route import Route, in_turn, lead_with, solve_dual
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import FirstOf, Restarting
from svmkit.solvers.dual import PrimalRefining
from svmkit.solvers.feature_generation import FeatureGeneration
from svmkit.solvers.hard_margin.normalising import Normalising
from svmkit.solvers.hard_margin.separability import Separating
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.merge_rows import Gathering
from svmkit.solvers.reduction import BandCache, BandReduction, ProximalNewton
from svmkit.solvers.step import AFTER_A_MISS, OTHERWISE, When
from svmkit.solvers.subspace import GrowingSubspace
from svmkit.solvers.whole import Whole

FEWEST_REDUCED_ROWS = 400
"""With fewer, a backend solves the whole problem sooner than the guess is made."""
ROWS_PER_FEATURE = 4
"""A band holds two or three rows for each feature, so with fewer than this it saves nothing."""
MOST_REDUCED_FEATURES = 2000
"""The guess factors a d x d matrix in every step."""
FEWEST_WIDE_FEATURES = 500
"""Beyond this, blocks of the dual are quicker than a backend's factorisation of the primal."""
MOST_RETRIED_ENTRIES = 200_000
"""Data up to this size is solved whole in about a second, so that is worth a try after a miss."""
MOST_REFINED_ENTRIES = 10_000_000
"""Refining an answer of the dual on the primal builds the whole primal."""
FEWEST_REDUCED_GENERATED_ROWS, ROWS_PER_GENERATED_FEATURE = 5000, 20
"""The rows of generated features are few already, so only so many are worth a guess each round."""


@dataclass(frozen=True)
class LinearPlanner:
    backend: Backend
    reduce: Reduce
    bands: BandCache

    def routes(self, problem: RiskProblem, as_dual: bool) -> list[Route]:
        """A method of the backend's own where it should win, and then those of a conic solver."""
        obstacle = self.find_obstacle(problem)
        routes = self._conic_routes(problem, as_dual, obstacle)
        descent = self._descent(problem, as_dual, is_wide=obstacle is not None)
        return routes if descent is None else lead_with(descent, routes)

    def begins_with_descent(self, problem: RiskProblem, as_dual: bool) -> bool:
        """As the first route, or as the guide of generated features. It keeps one core busy."""
        is_wide = self.find_obstacle(problem) is not None
        if self._descent(problem, as_dual, is_wide=is_wide) is not None:
            return True
        if as_dual or not is_wide or self.generated(problem) is None:
            return False
        return guide_for(self.backend, problem) is not None

    def _descent(self, problem: RiskProblem, as_dual: bool, *, is_wide: bool) -> Route | None:
        is_free = not as_dual and (self.reduce == "auto" or (self.reduce and is_wide))
        if not (problem.data.is_local and (is_free or not self.backend.kinds)):
            return None
        return descent_route(self.backend, problem, is_wide)

    def _conic_routes(
        self, problem: RiskProblem, as_dual: bool, obstacle: str | None
    ) -> list[Route]:
        data = problem.data
        obstacle = "the formulation asks for its dual" if as_dual else obstacle
        if obstacle is None:
            is_retried = data.is_local and data.entries <= MOST_RETRIED_ENTRIES
            return in_turn(self.reduced(problem), *[self.whole(problem)] * is_retried)
        if not data.is_local:
            raise UnsupportedProblemError(
                f"Distributed data is fitted by row reduction, which cannot run here: {obstacle}. "
                "Call .compute() on the data if it fits in memory."
            )
        dual = solve_dual(self.backend, problem)
        if as_dual:
            assert dual is not None
            if data.d <= FEWEST_WIDE_FEATURES and data.entries < MOST_REFINED_ENTRIES:
                dual = PrimalRefining(dual)
            return [Route(Gathering(dual), obstacle)]
        if self.reduce and data.d > FEWEST_WIDE_FEATURES and dual:
            reason = f"there are more than {FEWEST_WIDE_FEATURES} features, and {obstacle}"
            return in_turn(Route(Gathering(dual), reason), self.whole(problem))
        if route := self.generated(problem):
            return in_turn(route, self.whole(problem))
        if self.reduce and (route := self.subspace(problem)):
            return in_turn(replace(route, inner=Gathering(route.inner)), self.whole(problem))
        return [self.whole(problem, obstacle)]

    def subspace(self, problem: RiskProblem) -> Route | None:
        """The route of a loss whose dual is no QP, where w has too many entries for Newton."""
        solver = GrowingSubspace(ProximalNewton(self.backend))
        if problem.risk.is_quadratic or solver.refuses(problem):
            return None
        return Route(solver, "w has many entries, and the dual is no QP")

    def generated(self, problem: RiskProblem) -> Route | None:
        """The route of a penalty that leaves most weights at 0."""
        if not (self.reduce and problem.data.d > FEWEST_WIDE_FEATURES):
            return None
        routes = [Route(self.direct(problem, "Solve on those features and rows"), when=OTHERWISE)]
        if FeatureGeneration(routes[0]).refuses(problem):
            return None
        may_pay = problem.data.n >= FEWEST_REDUCED_GENERATED_ROWS or not problem.risk.is_quadratic
        if may_pay and not self._reduction(problem).refuses(problem):
            test = f"over {ROWS_PER_GENERATED_FEATURE} rows are left for each feature"
            if not problem.risk.is_quadratic:
                test = f"at most {MOST_REDUCED_FEATURES:,} features are in use"
            reduction = self.reduced(problem).inner
            routes.insert(0, Route(reduction, when=When(test), holds=_reduction_pays_on_part))
        solver = FeatureGeneration(FirstOf(tuple(routes)), guide_for(self.backend, problem))
        reason = f"there are more than {FEWEST_WIDE_FEATURES} features, and the penalty keeps few"
        return Route(Gathering(Restarting(solver)), reason)

    def find_obstacle(self, problem: RiskProblem) -> str | None:
        """Why row reduction is not the route, or None if it is."""
        data = problem.data
        if not self.reduce:
            return "reduce=False turns row reduction off"
        if data.d > MOST_REDUCED_FEATURES:
            return f"row reduction takes at most {MOST_REDUCED_FEATURES:,} features"
        if self._reduction(problem).refuses(problem):
            return "row reduction takes no loss that mixes kinks, curves and hard constraints"
        # A curve costs the whole problem a cone for each row, and Newton's steps need none.
        is_wanted = self.reduce != "auto" or not problem.risk.is_quadratic
        is_forced = is_wanted and data.d <= max(data.n, FEWEST_WIDE_FEATURES)
        if _reduction_pays(problem) or is_forced or not data.is_local:
            return None
        if self.reduce != "auto":
            return "row reduction cannot help with more features than rows"
        return (
            f"row reduction pays only from {FEWEST_REDUCED_ROWS} rows and {ROWS_PER_FEATURE} for "
            "each feature"
        )

    def _reduction(self, problem: RiskProblem) -> RiskSolver:
        if problem.risk.is_smooth:
            return ProximalNewton(self.backend)
        return BandReduction(self.direct(problem, "Solve the band"), self.backend, self.bands)

    def reduced(self, problem: RiskProblem) -> Route:
        if problem.embedded and not problem.data.is_local:
            reason = "the features are not held in memory, and this computes them in a few passes"
        elif not problem.data.is_local:
            reason = "the rows are distributed, and this reads them in a few passes"
        elif _reduction_pays(problem):
            reason = (
                f"there are at least {FEWEST_REDUCED_ROWS} rows and {ROWS_PER_FEATURE} for each "
                f"feature, and at most {MOST_REDUCED_FEATURES:,} features"
            )
        elif self.reduce == "auto":
            reason = "the whole problem would need a cone for each row"
        else:
            reason = "reduce=True asks for it"
        return Route(Restarting(self._reduction(problem)), reason)

    def whole(self, problem: RiskProblem, reason: str = "") -> Route:
        first, *others = self._list_direct(problem, "Solve the problem on all rows at once")
        solver = FirstOf((first, *others), "Keep all the rows") if others else first
        return Route(Gathering(solver), reason)

    def direct(self, problem: RiskProblem, action: str = "") -> RiskSolver:
        """A backend on rows in memory, be they all the rows or a band."""
        return FirstOf(tuple(self._list_direct(problem, action)), action)

    def _list_direct(self, problem: RiskProblem, action: str) -> list[RiskSolver]:
        remedy = "Use fewer rows or features." if self.reduce else 'Use reduce="auto".'
        solver: RiskSolver = Whole(self.backend, remedy, action)
        if problem.risk.has_hard_ramp:
            solver = Separating(solver)
        if (normalising := Normalising(solver)).refuses(problem):
            return [solver]
        reason = "a very thin margin looks infeasible to a solver"
        return [solver, Route(normalising, reason, AFTER_A_MISS)]


def _reduction_pays_on_part(part: RiskProblem) -> bool:
    n, d = part.data.n, part.data.d
    least = max(FEWEST_REDUCED_GENERATED_ROWS, ROWS_PER_GENERATED_FEATURE * d)
    return (n >= least or not part.risk.is_quadratic) and d <= MOST_REDUCED_FEATURES


def _reduction_pays(problem: RiskProblem) -> bool:
    return problem.data.n >= max(FEWEST_REDUCED_ROWS, ROWS_PER_FEATURE * problem.data.d)
