"""Checks of single arguments, each raising a `DataError` that names the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np

from svmkit.base.arrays import as_array, check_real
from svmkit.base.errors import DataError
from svmkit.base.types import Array


class RowError(DataError):
    """A fault in one row, whose number stands between `before` and `after` in the message."""

    def __init__(self, before: str, row: int, after: str) -> None:
        super().__init__(f"{before}{row}{after}")
        self.before, self.row, self.after = before, int(row), after

    def __reduce__(self) -> tuple[type, tuple[str, int, str]]:
        return type(self), (self.before, self.row, self.after)

    def counted_from(self, start: int) -> "RowError":
        """The same error, where the rows that were checked begin at row `start` of the data."""
        return RowError(self.before, start + self.row, self.after)


def check_number(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> None:
    """Require a finite number in (low, high], or in [low, high] if `closed`."""
    # The first two kinds are the usual ones, and far quicker to test for than the third.
    is_real = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    number = float(value) if is_real else math.nan  # type: ignore[arg-type]
    if not (math.isfinite(number) and low <= number <= high and (closed or number != low)):
        span = f"{'[' if closed else '('}{low:g}, {high:g}{')' if high == math.inf else ']'}"
        raise DataError(f"{name} must be a finite number in {span}, not {value!r}.")


def check_whole_number(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    valid = list(choices)
    if not (isinstance(value, str | bool | np.bool_) and value in valid):
        listed = ", ".join(map(repr, valid)) or "none"
        raise DataError(f"Unknown {name} {value!r}. Valid: {listed}.")


def as_floats(name: str, value: object, *, infinite: bool = False) -> Array:
    """A float64 copy of `value`, with nothing masked, no NaN and, unless allowed, no infinity."""
    try:
        given = as_array(value)
    except ValueError as error:
        raise DataError(f"{name} must hold real numbers: {error}.") from error
    check_real(name, given)
    if np.ma.is_masked(given):
        raise _entry_error(name, np.ma.getmaskarray(given), "masked. Fill in a value")
    try:
        array = np.array(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{name} must hold real numbers: {error}.") from error
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        raise _entry_error(name, bad, str(array[bad].flat[0]))
    return array


def _entry_error(name: str, bad: Array, what: str) -> RowError:
    row, *rest = np.argwhere(np.atleast_1d(bad))[0]
    return RowError(f"{name}[", row, "".join(f", {k}" for k in rest) + f"] is {what}.")


def use_python_numbers(frozen: object) -> None:
    """Unwrap a dataclass's NumPy scalars: a float32 parameter would make all arithmetic float32."""
    for name, value in vars(frozen).items():
        if isinstance(value, np.generic):
            object.__setattr__(frozen, name, value.item())
