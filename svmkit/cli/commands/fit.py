"""`svmkit fit`."""

from svmkit.backends.registry import get_backend
from svmkit.base.wording import count_noun
from svmkit.cli import options
from svmkit.cli.output import say, saying_warnings
from svmkit.cli.output_files import check_outputs, report_saving
from svmkit.cli.quality import describe_quality
from svmkit.cli.training import get_imputation, read_training
from svmkit.datasets.data import Data
from svmkit.fitting import api
from svmkit.model import FittedModel
from svmkit.risk.formulation import task_of
from svmkit.study.names.formulations import (
    find_formulation_file,
    name_formulation,
    parse_formulation,
)


@options.reads_data("unknown")
def fit(
    source: options.Source,
    formulation: options.FormulationName = "soft-margin",
    backend: options.BackendName = "auto",
    output: options.ModelOutput = None,
    scale: options.Scale = None,
    tol: options.Tolerance = 1e-6,
    time_limit: options.TimeLimit = None,
    balanced: options.Balanced = False,
    probability: options.Probability = False,
    multiclass: options.Multiclass = options.SchemeChoice.ovo,
    jobs: options.Jobs = None,
    *,
    reading: dict[str, object],
) -> None:
    """Fit one certified model, and save it with its columns, encoding and scaling."""
    problem, solver = parse_formulation(formulation), get_backend(backend)
    task = task_of(problem)
    check_outputs([output], source, find_formulation_file(formulation))
    data = read_training(source, [problem], reading)
    with saying_warnings():
        model = api.fit(
            problem,
            data.X,
            None if task == "one-class" else data.targets,
            solver,
            tol=tol,
            time_limit=time_limit,
            sample_weight=data.weight,
            class_weight="balanced" if balanced else None,
            side=data.side,
            groups=data.groups,
            probability=probability,
            scale=scale.value if scale else None,
            impute=get_imputation(reading),
            layout=data.layout,
            multiclass=multiclass.value,
            n_jobs=jobs,
        )
    # Saved first, so that a reader who closes the pipe early does not cost the model.
    if output is not None:
        model.save(output)
    say(_summarise(name_formulation(problem), model, data))
    report_saving(output)


def _summarise(name: str, model: FittedModel, data: Data) -> str:
    route = f" ({', '.join(model.route)})" if model.route else ""
    verdict = "Stationary" if model.certificate.rests_on == "stationarity" else "Certified"
    lines = [
        f"Fitted {name} with {model.backend}{route}.",
        f"{verdict}: objective {model.objective:.10g}, {_describe_evidence(model)}.",
    ]
    figures = [] if model.margin is None else [f"Margin {model.margin:.4g}"]
    if model.support is not None:
        figures.append(count_noun(len(model.support), "support vector"))
    if figures:
        lines.append(f"{', '.join(figures)}.")
    if model.calibration is not None:
        lines.append("Probabilities were calibrated on held-out folds.")
    if data.y is not None and (score := describe_quality(model, data.X, data.y)):
        unweighted = ", unweighted" * (data.weight is not None)
        lines.append(f"{score} on the training rows{unweighted}.")
    return "\n".join(lines)


def _describe_evidence(model: FittedModel) -> str:
    if any(part.certificate.rests_on == "residuals" for part in model.parts):
        return f"worst residual {model.certificate.gap:.1e}; there is no duality bound"
    gap, rests_on = f"{model.certificate.gap:.1e}", model.certificate.rests_on
    if rests_on == "stationarity":
        return f"which one more step would improve by at most {gap}; another model may be better"
    return f"gap {gap}" + " to the solver's own bound" * (rests_on == "solver's bound")
