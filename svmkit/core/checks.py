"""Checks of single arguments, each raising a `DataError` that names the argument."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from svmkit.core.errors import DataError
from svmkit.core.types import Array


def check_number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> None:
    """Require a finite number in (low, high], or in [low, high] if `closed`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (is_number and (low <= value if closed else low < value) and value <= high):
        span = f"{'[' if closed else '('}{low:g}, {high:g}{')' if high == math.inf else ']'}"
        raise DataError(f"{name} must be a finite number in {span}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Iterable[Any]) -> None:
    valid = list(choices)
    if not (isinstance(value, str | bool | np.bool_) and value in valid):
        raise DataError(f"Unknown {name} {value!r}. Valid: {', '.join(map(repr, valid))}.")


def as_floats(name: str, value: Any, *, infinite: bool = False) -> Array:
    """A float64 copy of `value`, with no NaN and, unless allowed, no infinity."""
    try:
        if np.iscomplexobj(value):
            raise TypeError("they are complex")
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold real numbers: {error}.") from error
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        position = ", ".join(map(str, np.argwhere(np.atleast_1d(bad))[0]))
        raise DataError(f"{name}[{position}] is {array[bad].flat[0]}.")
    return array


def use_python_numbers(frozen: Any) -> None:
    """Unwrap a dataclass's NumPy scalars: a float32 parameter would make all arithmetic float32."""
    for name, value in vars(frozen).items():
        if isinstance(value, np.generic):
            object.__setattr__(frozen, name, value.item())
