"""The first guess: Newton's method on smoothed terms, with the width shrunk step by step.

This is a continuation: it follows the smoothed optimum from each width to the next. It starts on a
sample, and moves to the terms near a kink once those are few. Nothing here has to be right: the
guess only decides which terms the backend sees first.
"""

from typing import Generic

import numpy as np

from svmkit.solvers.interface import Context
from svmkit.solvers.reduction.interface import Frame, Guess, P, TermBand, Terms, size_largest_band
from svmkit.solvers.reduction.smoothed_newton import Newton

SHRINK = 4.0
"""Each width is this many times narrower than the one before."""
MOST_LOCAL_ENTRIES = 1e7
"""A sample, and the terms near a kink, are held in memory up to this many entries."""

# When to stop.
_MOST_GUESS_STEPS, _MOST_STEPS_ON_TIES = 150, 12
# A backend quickly solves a band of so many terms for each variable, and so many more.
_TARGET_PER_VARIABLE, _FURTHER_TARGET = 1.5, 20
# At this share of the unit, the width is narrow enough to stop.
_NARROW = 0.1
# At the first share only ties are left in the zone. The second shows that too if the zone has
# stalled, which means that it kept the third share of its terms over two widths.
_TIED, _TIED_IF_STALLED, _STALLED_ZONE = 1e-8, 1e-4, 0.9
# A hard form has no width to go by. It stops after so many stages, or so many without progress.
_MOST_HARD_STAGES, _IDLE_HARD_STAGES = 30, 6

# The budget, in entries of X that are read. A step costs a pass, and besides that a linear system
# or a call of the backend.
_RIDGE_OVERHEAD, _BACKEND_OVERHEAD = 2e5, 5e6
# So many of each cost far less than the plain solve would, so a guess that diverges does no harm.
_BUDGET_PASSES, _BUDGET_OVERHEADS = 2000.0, 30

# Samples. Each is this many times smaller than the terms that it is drawn from.
_SAMPLING = 10
# A pass over terms that it must compute is so expensive that a sample of 270 MB pays.
_MOST_SAMPLED_COMPUTED = 2**25
# To show where the kinks lie, a sample needs so many terms for each variable, and so many more.
_SAMPLED_PER_VARIABLE, _FURTHER_SAMPLED = 8, 300

# Bands. With fewer terms than this, a pass costs less than cutting a band does.
_FEWEST_NARROWED = 3000
# A cut pays if the zone is this many times smaller than the terms. For a band of more than
# MOST_LOCAL_ENTRIES, it must be smaller by the second factor.
_LEAST_NARROWING, _LEAST_LARGE_NARROWING = 6, 16
# A move of this share of a band's width takes hardly a term outside it across a kink.
_SAFE_MOVE = 0.75
# One crossing term for so many variables is left for the rounds to mend. With more, the band grows.
_VARIABLES_PER_CROSSING, _MOST_REGROWTHS = 10, 3
# A step that moves the zone's terms by at most so many widths is usually the last at that width.
_LAST_STEP_WIDTHS = 2.0
# With this share of so many terms in the zone, a cut costs about as much as a pass. So little is
# lost if the step was not the last.
_SMALL_ZONE, _FEWEST_SPARED = 1 / 30, 30_000


class Continuation(Generic[P]):
    """The schedule of Newton's method: on which terms, and at which widths."""

    def __init__(
        self, frame: Frame[P], terms: Terms[P], context: Context, n_kinks: int | None = None
    ) -> None:
        """`n_kinks` terms are expected at a kink. By default that is one for each variable."""
        self.frame, self.terms, self.context, self.d = frame, terms, context, frame.d
        self.target = int(_TARGET_PER_VARIABLE * (n_kinks or self.d)) + _FURTHER_TARGET
        """The continuation ends once the zone holds so few terms."""
        self.band: TermBand[P] | None = None
        """The terms near a kink that took over from all terms."""
        self.none_crossed = False
        """Whether every term that `band` merged is still on its piece at the guess."""
        self.newton: Newton[P] | None = None
        """The latest continuation's state, which holds the derivatives near the guess."""
        self._overhead = _BACKEND_OVERHEAD if frame.needs_backend else _RIDGE_OVERHEAD
        self._budget = _BUDGET_PASSES * terms.n * self.d + _BUDGET_OVERHEADS * self._overhead
        if frame.is_smooth:
            # Here the continuation is no mere guess: it has to end near the optimum.
            self._budget = np.inf

    def from_nothing(self) -> Guess[P]:
        with np.errstate(all="ignore"):
            rough = self._on_sample(self.terms, Guess(self.frame.origin, self.frame.first_width))
            return self._unless_diverged(self._follow(self.terms, rough, self.target))

    def _unless_diverged(self, guess: Guess[P]) -> Guess[P]:
        """The guess, or the origin in place of one that has diverged."""
        if np.isfinite(self.frame.flatten(guess.point)).all():
            return guess
        self.band, self.newton = None, None
        return Guess(self.frame.origin, self.frame.unit)

    def _price_step(self, terms: Terms[P]) -> float:
        return terms.n * self.d + self._overhead

    def _on_sample(self, terms: Terms[P], start: Guess[P]) -> Guess[P]:
        """A rough guess from a tenth of the terms, which starts in turn from a tenth of those."""
        entries = _MOST_SAMPLED_COMPUTED if terms.is_computed else MOST_LOCAL_ENTRIES / 4
        size = int(min(terms.n / _SAMPLING, entries / self.d))
        if size < _SAMPLED_PER_VARIABLE * self.d + _FURTHER_SAMPLED:
            return start
        part = terms.sample(size)
        # With fewer terms than this in the zone, sampling error would exceed the zone's width.
        enough = self.target if self.frame.is_hard else int(np.sqrt(self.d * size))
        return self._follow(part, self._on_sample(part, start), enough, is_rough=True)

    def _follow(
        self, terms: Terms[P], start: Guess[P], target: int, *, is_rough: bool = False
    ) -> Guess[P]:
        """Shrink the width until at most `target` terms are in the zone, or only ties are left."""
        frame, context = self.frame, self.context
        newton = Newton(frame, terms, start.point, start.width)
        self.newton = newton
        counts: list[int] = []
        may_narrow = not (is_rough or frame.is_smooth)
        for _ in range(_MOST_GUESS_STEPS):
            self._budget -= self._price_step(terms)
            if context.deadline.passed or self._budget < 0:
                break
            point, width, count = newton.point, newton.width, newton.derivatives.count
            context.progress.update(
                f"Finding the margin: {count:,} of {terms.n:,} rows are near it"
            )
            step, decrement = newton.step(width)
            if decrement > newton.tolerance:
                cuts_band = may_narrow and self._may_end_on_band(newton, decrement)
                newton.advance(step, width, cuts_band=cuts_band)
                continue

            # Converged at this width: stop, or shrink it.
            counts.append(count)
            is_narrow = is_rough or frame.is_hard or width < _NARROW * self.frame.unit_at(point)
            is_done = (is_narrow and count <= target) or self._only_ties_are_left(
                point, width, counts
            )
            if width <= frame.narrowest_bend or (is_done and (is_rough or not frame.is_smooth)):
                guess = Guess(point.move(step) if count > self.d else point, width, count)
                return guess if is_rough else self._with_accurate_ties(terms, guess)
            narrower = max(width / SHRINK, frame.narrowest_bend)
            step = newton.step(narrower)[0]
            if may_narrow and self._is_worth_narrowing(terms, count):
                band, may_narrow = newton.band or terms.cut_band(point, width), False
                if found := self._on_band(band, Guess(point.move(step), narrower)):
                    return found
            newton.advance(step, narrower)
        return Guess(newton.point, newton.width, newton.derivatives.count)

    def _on_band(
        self,
        band: TermBand[P],
        start: Guess[P],
        *,
        regrowths: int = _MOST_REGROWTHS,
        is_settled: bool = False,
    ) -> Guess[P] | None:
        """Go on with the terms near a kink, the others merged. None if too many then cross.

        `is_settled` says that no term had crossed at `start`.
        """
        for regrowths_left in reversed(range(regrowths + 1)):
            if not band.terms.n:
                # Every loss is 0, and no term is near a kink.
                break
            guess = self._follow(band.terms, start, self.target)
            is_near = band.movement(band.point, guess.point) < _SAFE_MOVE or (
                is_settled and band.movement(start.point, guess.point) < _SAFE_MOVE / 2
            )
            crossed = np.empty(0) if is_near else band.find_crossings(guess.point)
            if len(crossed) <= self.d / _VARIABLES_PER_CROSSING:
                self.band, self.none_crossed = band, not len(crossed)
                return guess
            if not regrowths_left or self._budget < 0:
                break
            band = band.grown(crossed)
            start = Guess(guess.point, np.sqrt(guess.width * start.width))
        self.band, self.none_crossed = None, False
        return None

    def _with_accurate_ties(self, terms: Terms[P], guess: Guess[P]) -> Guess[P]:
        """Ties beyond the band's size are merged by their shares, which must then be accurate."""
        frame, width, context = self.frame, guess.width, self.context
        if guess.count <= size_largest_band(self.d) or frame.is_smooth or frame.is_hard:
            return guess
        newton = Newton(frame, terms, guess.point, width, exact=True)
        for _ in range(_MOST_STEPS_ON_TIES):
            step, decrement = newton.step(width)
            within_one_term = newton.derivatives.stiffness * (width / guess.count) ** 2
            if decrement <= within_one_term or context.deadline.passed:
                break
            newton.advance(step, width)
        return Guess(newton.point, width, guess.count)

    def _only_ties_are_left(self, point: P, width: float, counts: list[int]) -> bool:
        """`counts` has the size of the zone at each width so far."""
        if self.frame.is_hard:
            idle = _IDLE_HARD_STAGES
            is_idle = len(counts) > idle and counts[-1] >= counts[-1 - idle]
            return is_idle or len(counts) > _MOST_HARD_STAGES
        has_stalled = len(counts) > 2 and counts[-1] > _STALLED_ZONE * counts[-3]
        return width < (_TIED_IF_STALLED if has_stalled else _TIED) * self.frame.unit_at(point)

    def _may_end_on_band(self, newton: Newton[P], decrement: float) -> bool:
        """Whether a step is likely to be the last at its width, and the band there is small."""
        terms, derivatives = newton.terms, newton.derivatives
        is_short = decrement <= derivatives.stiffness * (_LAST_STEP_WIDTHS * newton.width) ** 2
        is_small = derivatives.count <= _SMALL_ZONE * terms.n and terms.n >= _FEWEST_SPARED
        is_worth_it = is_small and self._is_worth_narrowing(terms, derivatives.count)
        return terms.has_exact_bands and is_short and is_worth_it

    def _is_worth_narrowing(self, terms: Terms[P], count: int) -> bool:
        if self.frame.is_hard or terms.n <= _FEWEST_NARROWED:
            return False
        # A band is twice as wide as the zone.
        if 2 * count * self.d <= MOST_LOCAL_ENTRIES:
            return count < terms.n / _LEAST_NARROWING
        return terms.is_local and count < terms.n / _LEAST_LARGE_NARROWING
