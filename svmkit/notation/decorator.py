"""`from_cvxpy`: a function that returns a cvxpy problem, as a class of formulations."""

from collections.abc import Callable, Iterable
from dataclasses import field, make_dataclass
from functools import lru_cache, partial
from inspect import Parameter, signature
from typing import Literal, TypeAlias, get_args, overload

from svmkit.base.checks import check_choice
from svmkit.base.errors import DataError
from svmkit.notation.formulation import FROM_SIDE, GIVEN, CvxpyFormulation
from svmkit.notation.local import LocalFormulation

Function: TypeAlias = Callable[..., object]
Maker: TypeAlias = Callable[..., CvxpyFormulation]
"""A class of formulations, whose parameters only its function knows."""
NotationTask = Literal["classification", "regression", "one-class", "multiclass"]


@overload
def from_cvxpy(
    function: Function,
    *,
    task: NotationTask = ...,
    points: Iterable[str] | str = ...,
    local: bool = ...,
) -> Maker: ...
@overload
def from_cvxpy(
    *, task: NotationTask = ..., points: Iterable[str] | str = ..., local: bool = ...
) -> Callable[[Function], Maker]: ...
def from_cvxpy(
    function: Function | None = None,
    *,
    task: NotationTask = "classification",
    points: Iterable[str] | str = (),
    local: bool = False,
) -> Maker | Callable[[Function], Maker]:
    """Turn a function that states an SVM in cvxpy into a formulation. Use it as a decorator.

    The function begins with the arguments `X, y, w, b`, and returns a `cvxpy.Problem`. X has shape
    (n, d) and y has shape (n,). svmkit supplies the variables w and b, and the model is w·x + b. To
    decide in another way, return a pair: the problem, and one of `svmkit.rules` or a function from
    rows to scores.

    Arguments with defaults are the formulation's parameters, beside `kernel` and `intercept`.
    `sample_weight`, and each name in the `side` of a fit, is passed if the function takes it.

    Args:
        function: The function. Leave it out to give the decorator keywords.
        task: With "classification", y is ±1. With "regression" it holds the targets, and with
            "one-class" ones. With "multiclass", y is 0 to K - 1, w is d x K, and b has K entries.
        points: The names of the parameters or side data that hold rows of features, such as
            unlabelled ones. They are imputed and mapped to a kernel's features, as X is. The
            formulation then takes `raw_points`, which a fit with `scale` needs: True if the points
            are to be scaled as X is, and False if they are scaled already.
        local: Whether the objective may break cvxpy's rules of convexity. The model is then a
            stationary point, which need not be the optimum. The constraints must be convex.

    Returns:
        A class of formulations. Call it with the parameters, and pass the result to `fit`.

    Raises:
        DataError: If the task or a name in `points` is unknown, or the function's arguments do not
            fit this description.

    Examples:
        >>> import svmkit
        >>> import cvxpy as cp
        >>> @svmkit.from_cvxpy
        ... def Soft(X, y, w, b, C=1.0):
        ...     errors = cp.pos(1 - cp.multiply(y, X @ w + b))
        ...     return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(errors)))
        >>> svmkit.fit(Soft(C=10), [[0], [4]], [0, 1]).w.round(3)
        array([0.5])
    """
    check_choice("task", task, get_args(NotationTask))
    check_choice("local", local, (True, False))
    if function is None:
        return partial(from_cvxpy, task=task, points=points, local=local)
    if not callable(function):
        raise DataError(f"from_cvxpy takes a function, not {function!r:.80}. Pass task by name.")
    names = (points,) if isinstance(points, str) else tuple(points)
    return _make_class(function, task, names, local)


@lru_cache
def _make_class(
    function: Function, task: NotationTask, points: tuple[str, ...], local: bool = False
) -> type[CvxpyFormulation]:
    """Cached, so that a formulation equals its own copy from a pickle."""
    name = getattr(function, "__name__", type(function).__name__)
    base = LocalFormulation if local else CvxpyFormulation
    parameters = _list_parameters(function, name, base)
    for each in points:
        check_choice(f"parameter of {name} in points", each, [p.name for p in parameters])
    members = {
        "function": staticmethod(function),
        "task": "classification" if task == "multiclass" else task,
        "is_joint": task == "multiclass",
        "remake": staticmethod(partial(_make_class, function, task, points, local)),
        "point_names": points,
        "side_names": tuple(each.name for each in parameters),
        "__doc__": function.__doc__ or name,
    }
    own = [(each.name, object, _as_field(each)) for each in parameters]
    if points:
        own.append(("raw_points", object, field(default=None, kw_only=True)))
    kind = make_dataclass(
        name,
        own,
        bases=(base,),
        namespace=members,
        frozen=True,
        eq=False,
        repr=False,
    )
    # Under the function's own name, pickle finds the class where the decorator has put it.
    kind.__module__, kind.__qualname__ = (
        function.__module__,
        getattr(function, "__qualname__", name),
    )
    return kind


def _list_parameters(function: Function, name: str, base: type) -> list[Parameter]:
    """The arguments that the formulation holds."""
    arguments = list(signature(function).parameters.values())
    given, others = arguments[: len(GIVEN)], arguments[len(GIVEN) :]
    by_position = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    is_misordered = any(
        p.name in GIVEN and p.name != due for p, due in zip(given, GIVEN, strict=False)
    )
    if (
        len(given) < len(GIVEN)
        or is_misordered
        or any(p.kind not in by_position or p.default is not p.empty for p in given)
    ):
        raise DataError(
            f"The arguments of {name} must begin with X, y, w, b, even if it does not use them "
            f"all. It has {signature(function)}."
        )
    for each in others:
        if each.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
            raise DataError(f"{name} must name each of its parameters, which {each} does not.")
        is_taken = each.name != "intercept" and hasattr(base, each.name)
        if is_taken or "__" in each.name:
            raise DataError(
                f"{name} cannot have a parameter named {each.name!r}, which means something else "
                "to every formulation. Rename it."
            )
    return [each for each in others if each.name != "sample_weight"]


def _as_field(parameter: Parameter) -> object:
    """A factory, since a dataclass refuses a list or an array as a plain default."""
    is_open = parameter.default is parameter.empty
    default = FROM_SIDE if is_open else parameter.default
    is_keyword = is_open or parameter.kind == parameter.KEYWORD_ONLY
    if type(default).__hash__ is None:
        return field(default_factory=lambda: default, kw_only=is_keyword)
    return field(default=default, kw_only=is_keyword)
