"""What sets a structured problem apart, so that a method can declare which problems it takes."""

from collections.abc import Collection
from enum import Enum

from svmkit.risk.problem import RiskProblem


class Trait(Enum):
    """One thing that a method has to cope with. Its value says so in a sentence.

    A problem with no trait has labelled rows, no kernel, no intercept and the penalty ½‖w‖². Every
    loss has at least one of `KINK`, `PARABOLA`, `CURVE` and `HARD`.

    Attributes:
        KERNEL: w lies in the feature space of a kernel.
        OTHER_PENALTY: The penalty depends on more than ‖w‖₂, as the L1 norm does.
        NORM_PENALTY: It depends only on ‖w‖₂, but is not ½‖w‖².
        COUPLED_PENALTY: It is not a sum over the features.
        BALL: It holds w to a ball whose size matters.
        KINK: The loss has a corner, as the hinge has.
        PARABOLA: It has a part that is a parabola.
        CURVE: It has a part that is neither straight nor a parabola, as the logistic loss has.
        HARD: It allows no error.
        SEVERAL_RAMPS: It has several ramps, and so each row has several multipliers.
        TARGETS: The rows have real targets, and no labels.
        INTERCEPT: b is free, so the multipliers must balance.
        FREE_LEVEL: The margin is a variable, so the multipliers must have a given sum.
        MOVING_LEVEL: The margin depends on w.
        CONSTRAINTS: There are constraints on w.
        COUPLED_CONSTRAINTS: Some of them are not bounds on one weight.

    Examples:
        >>> from svmkit.backends import Trait
        >>> Trait.KINK.value
        'The loss has a kink.'
    """

    KERNEL = "The problem has a kernel."
    OTHER_PENALTY = "The penalty is not one on ‖w‖₂."
    KINK = "The loss has a kink."
    HARD = "The loss allows no error."
    NORM_PENALTY = "The penalty is not ½‖w‖²."
    COUPLED_PENALTY = "The penalty is not a sum over the features."
    BALL = "The penalty holds w to a ball."
    PARABOLA = "The loss has a part that is a parabola."
    CURVE = "The dual of this loss is no QP."
    SEVERAL_RAMPS = "The loss has several ramps."
    TARGETS = "The rows have real targets."
    INTERCEPT = "The problem has an intercept."
    FREE_LEVEL = "The margin is a variable."
    MOVING_LEVEL = "The margin depends on w."
    CONSTRAINTS = "There are constraints on w."
    COUPLED_CONSTRAINTS = "A constraint is not a bound on one weight."


OF_A_QP_DUAL = frozenset(Trait) - {
    Trait.OTHER_PENALTY,
    Trait.CURVE,
    Trait.MOVING_LEVEL,
    Trait.CONSTRAINTS,
    Trait.COUPLED_CONSTRAINTS,
}
"""The traits that leave the dual a QP in the rows' multipliers, for some multiple of ½‖w‖²."""


def list_traits(problem: RiskProblem) -> list[Trait]:
    """In the order of `Trait`. The rows are not read."""
    risk, penalty = problem.risk, problem.risk.penalty
    ridges = {penalty.ridge(length) for length in (1.0, 2.0)}
    soft = [ramp for ramp in risk.ramps if ramp.softness]
    holds = {
        Trait.KERNEL: problem.kernel is not None,
        Trait.OTHER_PENALTY: not all(ridges),
        Trait.NORM_PENALTY: all(ridges) and ridges != {1.0},
        Trait.COUPLED_PENALTY: penalty.split() is None,
        Trait.BALL: risk.has_firm_ball,
        Trait.KINK: any(not (ramp.softness or ramp.is_hard) for ramp in risk.ramps),
        Trait.PARABOLA: any(ramp.is_quadratic for ramp in soft),
        Trait.CURVE: not risk.is_quadratic,
        Trait.HARD: risk.has_hard_ramp,
        Trait.SEVERAL_RAMPS: len(risk.ramps) > 1,
        Trait.TARGETS: not problem.data.signed,
        Trait.INTERCEPT: risk.intercept,
        Trait.FREE_LEVEL: bool(risk.margin.reward),
        Trait.MOVING_LEVEL: risk.margin.depends_on_w,
        Trait.CONSTRAINTS: bool(len(risk.constraints)),
        Trait.COUPLED_CONSTRAINTS: bool(risk.constraints.is_sum.any()),
    }
    return [trait for trait in Trait if holds[trait]]


def find_refusal(problem: RiskProblem, taken: Collection[Trait]) -> str | None:
    """The first of the problem's traits that is not taken, as a sentence; None if all are."""
    return next((trait.value for trait in list_traits(problem) if trait not in taken), None)
