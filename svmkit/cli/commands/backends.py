"""`svmkit backends`."""

from svmkit.backends.base import Backend
from svmkit.backends.front_end import FrontEnd
from svmkit.backends.registry import backend_names, get_backend
from svmkit.cli.output import measure_width, show
from svmkit.study.display import Table, as_text

_KINDS = ("LP", "QP", "SOCP", "EXP", "POW", "SDP")


def backends() -> None:
    """List the backends and the installed solvers behind them, with what each takes."""
    rows, solver_rows, notes = [], [], []
    for name in backend_names():
        try:
            backend = get_backend(name)
            backend.import_library()
            solver = backend.solver if isinstance(backend, FrontEnd) else ""
            rows.append([name, backend.version, *_describe_kinds(backend), solver])
            if isinstance(backend, FrontEnd):
                for named in sorted(backend.installed()):
                    solver_rows.append(_describe_solver(type(backend)(named)))
        # One broken plug-in must not hide the others.
        except Exception as error:
            notes.append(f"{name} cannot be loaded: {type(error).__name__}: {error}")
    notes += [
        "SOCP, EXP, POW, SDP: second-order, exponential, power and semidefinite cones.",
        "-: svmkit's own solver takes an SVM's rows, and no general problem.",
        "bridged: second-order cones are solved as a short series of QPs.",
        "dense: the solver is handed dense matrices, so it suits small problems.",
        "ridge: it needs a positive definite P, so svmkit adds a little to the diagonal.",
    ]
    align = "<" * (len(_KINDS) + 3)
    tables = [
        Table("", ["backend", "version", *_KINDS, "default solver"], align, rows),
        Table("", ["named solver", *_KINDS, "notes"], align[1:], solver_rows),
    ]
    show(as_text([*tables, "\n".join(notes)], measure_width(piped=80)))


def _describe_kinds(backend: Backend) -> list[str]:
    if not backend.kinds:
        return ["-"] * len(_KINDS)
    cells = {kind: "yes" if kind in backend.kinds else "no" for kind in _KINDS}
    if "QP" in backend.kinds and "SOCP" not in backend.kinds:
        cells["SOCP"] = "bridged"
    return list(cells.values())


def _describe_solver(backend: FrontEnd) -> list[str]:
    traits = {"dense": backend.is_dense, "ridge": backend.needs_definite}
    traits["integers"] = bool(backend.integer_kinds)
    notes = ", ".join(word for word, holds in traits.items() if holds)
    return [backend.name, *_describe_kinds(backend), notes]
