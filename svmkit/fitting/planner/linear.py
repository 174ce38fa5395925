"""The routes of a problem with no kernel."""

from dataclasses import dataclass, replace
from functools import partial

from svmkit.backends.base import Backend
from svmkit.base.errors import UnsupportedProblemError
from svmkit.fitting.options import Reduce
from svmkit.fitting.planner.descent import descent_route, guide_for
from svmkit.fitting.planner.dual import dual_route, has_dual
from svmkit.fitting.planner.plan import Step
from svmkit.fitting.planner.route import Route, example_of, first_of, when
from svmkit.risk.losses import SquaredHinge
from svmkit.risk.problem import RiskProblem
from svmkit.solvers.combinators import Only, Restarting
from svmkit.solvers.dual import PrimalRefining
from svmkit.solvers.feature_generation import FeatureGeneration
from svmkit.solvers.hard_margin.normalising import Normalising
from svmkit.solvers.hard_margin.separability import Separating
from svmkit.solvers.interface import RiskSolver
from svmkit.solvers.kernel.merge_rows import Gathering
from svmkit.solvers.reduction import BandCache, BandReduction, ProximalNewton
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
        if (descent := self._descent(problem, as_dual, is_wide=obstacle is not None)) is None:
            return routes
        return [descent, when("If that is not certified", routes[0]), *routes[1:]]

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
            routes = [self.reduced(problem)]
            if data.is_local and data.entries <= MOST_RETRIED_ENTRIES:
                routes.append(when("If that is not certified", self.whole(problem, "")))
            return routes
        if not data.is_local:
            raise UnsupportedProblemError(
                f"Distributed data is fitted by row reduction, which cannot run here: {obstacle}. "
                "Call .compute() on the data if it fits in memory."
            )
        if as_dual:
            solver, step = dual_route(self.backend, problem, obstacle)
            if data.d <= FEWEST_WIDE_FEATURES and data.entries < MOST_REFINED_ENTRIES:
                solver = PrimalRefining(solver)
            return [Route(Gathering(solver), step)]
        if self.reduce and data.d > FEWEST_WIDE_FEATURES and has_dual(self.backend, problem):
            reason = f"there are more than {FEWEST_WIDE_FEATURES} features, and {obstacle}"
            solver, step = dual_route(self.backend, problem, reason)
            fallback = when("If that is not certified", self.whole(problem, ""))
            return [Route(Gathering(solver), step), fallback]
        if route := self.generated(problem):
            return [route, when("If that is not certified", self.whole(problem, ""))]
        if self.reduce and (route := self.subspace(problem)):
            fallback = when("If that is not certified", self.whole(problem, ""))
            return [Route(Gathering(route.solver), route.step), fallback]
        return [self.whole(problem, obstacle)]

    def subspace(self, problem: RiskProblem) -> Route | None:
        """The route of a loss whose dual is no QP, where w has too many entries for Newton."""
        solver = GrowingSubspace(ProximalNewton(self.backend))
        if problem.risk.is_quadratic or solver.refuses(problem):
            return None
        action = "Fit in a few directions, add the loss's pull as another, and repeat"
        rounds = replace(self.reduced(problem).step, reason="", uses_start=False)
        reason = "w has many entries, and the dual is no QP"
        return Route(solver, Step("subspace", action, reason, branches=(rounds,)))

    def generated(self, problem: RiskProblem) -> Route | None:
        """The route of a penalty that leaves most weights at 0."""
        if not (self.reduce and problem.data.d > FEWEST_WIDE_FEATURES):
            return None
        routes = [when("Otherwise", self.direct(problem, "Solve on those features and rows"))]
        if FeatureGeneration(routes[0].solver).refuses(problem):
            return None
        may_pay = problem.data.n >= FEWEST_REDUCED_GENERATED_ROWS or not problem.risk.is_quadratic
        if may_pay and not self._reduction(problem).refuses(problem):
            condition = f"over {ROWS_PER_GENERATED_FEATURE} rows are left for each feature"
            if not problem.risk.is_quadratic:
                condition = f"at most {MOST_REDUCED_FEATURES:,} features are in use"
            solver, step = self.reduced(problem)
            step = replace(step, reason="", when=f"If {condition}", uses_start=False)
            routes.insert(0, Route(Only(condition, _reduction_pays_on_part, solver), step))
        inner, step = first_of(routes, "")
        guide = guide_for(self.backend, problem)
        first = "the features that descent finds for a smoothed loss" if guide else "a few features"
        action = (
            f"Start from {first}, and leave out the rows where the loss is flat. Check each answer "
            "on all features and rows, and add those that it needs"
        )
        reason = f"there are more than {FEWEST_WIDE_FEATURES} features, and the penalty keeps few"
        step = Step("generated", action, reason, branches=step.branches, uses_start=True)
        return Route(Gathering(Restarting(FeatureGeneration(inner, guide))), step)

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
        return BandReduction(self.direct(problem, "").solver, self.backend, self.bands)

    def reduced(self, problem: RiskProblem) -> Route:
        if not problem.data.is_local:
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
        if problem.risk.is_smooth:
            action = "Sum the rows into a quadratic model of the loss, solve it, and repeat"
            # Whatever the loss is, the backend sees a quadratic in its place.
            model = replace(problem.risk, loss=SquaredHinge())
            step = Step("reduced", action, reason, example=partial(example_of, model))
        else:
            action = (
                "Guess the margin, keep the band of rows near it and merge the others. Check each "
                "answer on all rows, and grow the band until none crosses"
            )
            branches = self.direct(problem, "Solve the band").step.branches
            step = Step("reduced", action, reason, branches=branches)
        return Route(Restarting(self._reduction(problem)), replace(step, uses_start=True))

    def whole(self, problem: RiskProblem, reason: str) -> Route:
        solver, step = self.direct(problem, "Solve the problem on all rows at once")
        first, *others = step.branches
        step = replace(step, action="Keep all the rows") if others else first
        return Route(Gathering(solver), replace(step, reason=reason))

    def direct(self, problem: RiskProblem, action: str) -> Route:
        """A backend on rows in memory, be they all the rows or a band."""
        remedy = "Use fewer rows or features." if self.reduce else 'Use reduce="auto".'
        solver: RiskSolver = Whole(self.backend, remedy)
        if problem.risk.must_separate:
            solver = Separating(solver)
        routes = [Route(solver, Step("", action, example=partial(example_of, problem.risk)))]
        if Normalising(solver).refuses(problem) is None:
            step = Step(
                "normalised",
                "Solve it in the variables of max-t",
                "a very thin margin looks infeasible to a solver",
                "If that is not certified",
                example=partial(example_of, Normalising.restate(problem.risk)),
            )
            routes.append(Route(Normalising(solver), step))
        return first_of(routes, action)


def _reduction_pays_on_part(part: RiskProblem) -> bool:
    n, d = part.data.n, part.data.d
    least = max(FEWEST_REDUCED_GENERATED_ROWS, ROWS_PER_GENERATED_FEATURE * d)
    return (n >= least or not part.risk.is_quadratic) and d <= MOST_REDUCED_FEATURES


def _reduction_pays(problem: RiskProblem) -> bool:
    return problem.data.n >= max(FEWEST_REDUCED_ROWS, ROWS_PER_FEATURE * problem.data.d)
