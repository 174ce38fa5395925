"""What a cell holds: a number, a gap or text. Files and data frames are read by the same rules.

`float` alone takes more for a number than a person would, such as 1_000.
"""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from svmkit.base.types import Array, Tabular

GAP, TEXT = math.nan, math.inf
"""What stands for an empty cell, and for a cell that is no finite number, among the numbers."""

GAP_WORDS = ("NA", "NaN", "nan", "NAN", "-nan")
"""Besides an empty cell, these stand for a missing value."""
_TRUTH_VALUES = {
    "".join(letters): value
    for word, value in (("true", 1.0), ("false", 0.0))
    for letters in product(*zip(word, word.upper(), strict=True))
}
_NUMBER_CHARACTERS = "0123456789+-eE"


class Factors(NamedTuple):
    """A column whose row i holds `values[codes[i]]`, so that each value is looked at only once."""

    values: Array
    codes: Array


def factorize(values: Sequence[object] | Array) -> Factors:
    """With the values in the order in which they first occur."""
    seen: dict[object, int] = {}
    try:
        codes = np.array([seen.setdefault(value, len(seen)) for value in values], dtype=np.intp)
    except TypeError:
        # A list or a record can only be told from another by its text.
        return factorize(spell_values(values))
    return Factors(np.fromiter(seen, dtype=object, count=len(seen)), codes)


def parse_numbers(cells: list[str], decimal: str = ".", missing: Iterable[str] = ()) -> list[float]:
    """Each cell's number, or GAP or TEXT. `missing` has more gap marks."""
    words = _TRUTH_VALUES | dict.fromkeys(["", *GAP_WORDS, *missing], GAP)
    characters = _NUMBER_CHARACTERS + decimal

    def parse(cell: str) -> float:
        # Some locales write the typographic minus sign.
        cell = cell.replace("−", "-")
        if cell.strip(characters):
            return TEXT
        try:
            return float(cell.replace(decimal, "."))
        except ValueError:
            return TEXT

    return [words[cell] if cell in words else parse(cell) for cell in cells]


def read_numbers(column: Tabular, missing: Sequence[str] = ()) -> Array:
    """`parse_numbers` for a pandas Series of any type."""
    if column.dtype.kind not in "biuf":
        texts = spell_values(list_values(column))
        return mark_gaps(np.array(parse_numbers(texts, missing=missing)), missing)
    numbers = column.to_numpy(dtype=np.float64, na_value=GAP)
    # A mark such as -999.9 is another number in 32 bits.
    if missing and find_short_float(column.dtype):
        as_printed = np.array(parse_numbers(spell_values(list_values(column))))
        return np.where(np.isnan(mark_gaps(as_printed, missing)), GAP, numbers)
    return mark_gaps(numbers, missing)


def mark_gaps(numbers: Array, missing: Sequence[str], decimal: str = ".") -> Array:
    """A mark that is a number, such as -999, makes a gap of that number however it is spelt."""
    if not missing:
        return numbers
    parsed = parse_numbers([mark for mark in missing if mark not in _TRUTH_VALUES], decimal)
    marks = list(filter(math.isfinite, parsed))
    return np.where(np.isin(numbers, marks), GAP, numbers) if marks else numbers


def list_values(column: Tabular) -> Array:
    """A pandas Series as Python's objects, with "" for every kind of null.

    A float32 becomes the number that it is printed as: 0.1, and not 0.10000000149.
    """
    if short := find_short_float(column.dtype):
        distinct, positions = np.unique(column.to_numpy(short, na_value=GAP), return_inverse=True)
        values: Array = distinct.astype(str).astype(np.float64)[positions].astype(object)
    else:
        values = np.fromiter(column.tolist(), dtype=object, count=len(column))
    values[column.isna().to_numpy()] = ""
    return values


def find_short_float(dtype: Tabular) -> str | None:
    """The NumPy type for a pandas type whose values are floats of fewer than 64 bits."""
    dtype = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
    return f"f{dtype.itemsize}" if dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8 else None


def spell_values(values: Iterable[object]) -> list[str]:
    """The values as they would be read from a text file."""
    return [unicodedata.normalize("NFC", str(value).strip()) for value in values]
