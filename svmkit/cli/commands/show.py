"""`svmkit show`. Names and labels are quoted, so that none can pass for a line of the report."""

import reprlib
from typing import Annotated

from typer import Option

from svmkit.base.wording import count_noun, quote_all
from svmkit.cli import options, output
from svmkit.cli.commands.summary import CertificateSummary, FunctionSummary, Summary, summarise
from svmkit.model.loading import load
from svmkit.model.scheme import SCHEMES
from svmkit.study.display import Section, Table, as_text

# Ten classes have this many pairs. The tables of more would bury the rest of the report.
_MOST_FUNCTIONS = 45
_MOST_NAMES = 40

_RULES = {
    "Linear": "the class with the largest score",
    "NearestPlane": "the class whose plane is nearest",
    "Thresholds": "the number of thresholds below the score",
    "Ball": "inside or outside a ball, whose centre is w",
    "Quadratic": "a quadratic function, whose linear part is w",
}


def show(
    model_file: options.ModelFile,
    top: Annotated[
        int, Option(min=0, metavar="N", help="How many weights to list for each function.")
    ] = 10,
    as_json: Annotated[bool, Option("--json", help="Print it as JSON.")] = False,
) -> None:
    """Print a model's problem, columns, classes, certificate and largest weights."""
    summary = summarise(load(model_file), top)
    if as_json:
        output.write_json(summary)
        return
    paragraphs = [_describe_problem(summary), _describe_data(summary), _describe_fit(summary)]
    sections: list[Section] = ["\n".join(lines) for lines in paragraphs]
    output.show(
        as_text(sections + _describe_functions(summary), output.measure_width()), plain=True
    )


def _describe_problem(summary: Summary) -> list[str]:
    problem = summary["problem"]
    # A user's own formulation describes itself, perhaps over several lines.
    lines = [f"Problem: {' '.join(problem['formulation'].split())}, for {problem['task']}."]
    if scheme := problem["multiclass"]:
        lines.append(f"Binary models: one for {SCHEMES[scheme].subject}.")
    if kernel := problem["kernel"]:
        lines.append(f"Kernel: {kernel}.")
    if rule := problem["rule"]:
        lines.append(f"Decision: {_RULES.get(rule, rule)}.")
    return lines


def _describe_data(summary: Summary) -> list[str]:
    columns = summary["columns"]
    names = f": {quote_all(columns['features'], _MOST_NAMES)}" if columns["features"] else ""
    lines = [f"Columns: {count_noun(columns['n_features'], 'feature')}{names}."]
    if columns["takes_objects"]:
        lines = ["Columns: none. The model takes a list of objects, such as strings."]
    if categories := columns["categories"]:
        lines.append(f"One-hot: {quote_all(categories, _MOST_NAMES)}.")
    if imputation := columns["imputation"]:
        lines.append(f"Missing values: filled with the training {imputation}.")
    if scaling := columns["scaling"]:
        lines.append(f"Scaling: {scaling}. The figures below refer to the scaled features.")
    if columns["label"] is not None:
        lines.append(f"Label column: {columns['label']!r}.")
    if classes := summary["classes"]:
        lines.append(f"Classes: {quote_all(classes, _MOST_NAMES)}.")
    if method := summary["probabilities"]:
        lines.append(f"Probabilities: calibrated by {method}.")
    return lines


def _describe_fit(summary: Summary) -> list[str]:
    route = f" ({', '.join(summary['route'])})" if summary["route"] else ""
    lines = [
        _describe_certificate(summary["certificate"], bool(summary["problem"]["multiclass"])),
        f"Backend: {summary['backend']}{route}.",
    ]
    if summary["margin"] is not None:
        lines.append(f"Margin: {summary['margin']:.4g}.")
    if summary["support_vectors"] is not None:
        lines.append(f"Support vectors: {summary['support_vectors']:,}.")
    for name, value in summary["values"].items():
        lines.append(f"Value {name!r}: {_Brief().repr(value)}")
    return lines


def _describe_certificate(certificate: CertificateSummary, is_sum: bool) -> str:
    def spell(value: float | None, style: str) -> str:
        return "not finite" if value is None else format(value, style)

    verdict = "passed" if certificate["passed"] else "NOT passed"
    objective, worst = ("Total objective", "worst ") if is_sum else ("Objective", "")
    if certificate["rests_on"] == "residuals":
        evidence = f"no duality bound, {worst}residual {spell(certificate['residual'], '.1e')}"
    elif certificate["rests_on"] == "stationarity":
        evidence = f"no bound, stationary to {spell(certificate['residual'], '.1e')}"
    else:
        bound, gap = spell(certificate["bound"], ".10g"), spell(certificate["gap"], ".1e")
        evidence = f"{certificate['rests_on']} {bound}, {worst}gap {gap}"
    return (
        f"Certificate: {verdict} at a tolerance of {certificate['tol']:g}. "
        f"{objective} {spell(certificate['objective'], '.10g')}, {evidence}."
    )


def _describe_functions(summary: Summary) -> list[Section]:
    functions = summary["functions"]
    if functions[0]["largest_weights"] is None:
        return ["A model with a kernel has no weights by feature."]
    is_named = bool(summary["columns"]["features"])
    sections = [_tabulate_weights(function, is_named) for function in functions[:_MOST_FUNCTIONS]]
    if rest := len(functions) - len(sections):
        sections.append(f"--json also has the other {count_noun(rest, 'function')}.")
    return sections


def _tabulate_weights(function: FunctionSummary, is_named: bool) -> Section:
    subject = " against ".join(map(repr, reversed(function["classes"])))
    title = (
        f"Weights{' for ' if subject else ''}{subject}: {function['nonzero_weights']:,} not 0, "
        f"intercept {function['intercept']:.6g}."
    )
    rows = [
        [f"{entry['weight']:.6g}", repr(entry["feature"]) if is_named else entry["feature"]]
        for entry in function["largest_weights"] or []
    ]
    return Table(title, ["weight", "feature"], "><", rows) if rows else title


class _Brief(reprlib.Repr):
    """The first few entries of nested lists, each with six digits."""

    def repr_float(self, value: float, level: int) -> str:
        return f"{value:.6g}"
