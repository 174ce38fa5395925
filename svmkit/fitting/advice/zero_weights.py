"""Why a model has w = 0, and what can change that."""

from svmkit.model.multiclass import FittedModel
from svmkit.risk.certificate import DualityGap
from svmkit.risk.formulation import Composed
from svmkit.risk.parameters import list_parameters


def zero_advice(formulation: Composed, gap: DualityGap) -> str:
    risk, objective = gap.risk, gap.primal.objective
    if formulation.task == "regression" and not objective:
        has_tube = any(ramp.offset for ramp in risk.ramps)
        remedy = " Lower epsilon to less than half of the range of y, or scale y up." * has_tube
        return f"a constant already fits every row at no loss, so no C changes it.{remedy}"
    if formulation.task == "one-class":
        return "the rows surround the origin. Raise nu, or use an RBF kernel."
    if risk.margin.sets_unit:
        return "the classes overlap in more rows than nu allows inside the margin. Raise nu."
    balance = 'class_weight="balanced" if one class outweighs the other, or '
    remedies = balance * (formulation.task == "classification") + "other features or a kernel"
    if not gap.bound.loss_has_gradient:
        return f"no direction lowers the loss, however weak the penalty is. Try {remedies}."
    names = [name for name in list_parameters(formulation) if name in ("C", "gamma", "loss__C")]
    weight = names[0].replace("__", ".") if names else "the weight of the loss"
    relax = "relax the constraints, " * bool(len(risk.constraints))
    return (
        "no allowed direction lowers the loss by more than it adds to the penalty. "
        f"Raise {weight}, {relax}scale the features up, or try {remedies}."
    )


def zero_note(model: FittedModel, *, named: bool = False) -> str:
    """The note for a model that has w = 0; empty if it has not."""
    parts = model.keyed_parts
    if not (flat := [key for key, part in parts.items() if part.margin == float("inf")]):
        return ""
    of = f" of {model.formulation!r}" if named else ""
    where = f" for {flat}" if model.scheme else ""
    advice = parts[flat[0]].advice
    point = "stationary point" if model.certificate.rests_on == "stationarity" else "optimum"
    return f"The {point}{of}{where} is w = 0, so every row gets the same score" + (
        f": {advice}" if advice else "."
    )
