"""Categories and labels that are one value, though each program prints it in its own way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from svmkit.base.types import Array
from svmkit.model.inputs.values import list_values, parse_numbers, spell_values

_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0$")
_TIME = re.compile(
    r"(?:(?P<day>\d{4}-\d\d-\d\d)[ T])?(?P<clock>\d\d:\d\d(?::\d\d)?)(?P<fraction>\.\d+)?"
    r" ?(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?",
    re.ASCII,
)
_WHOLE_DAYS = re.compile(r"^(-?\d+ days) \+?00:00:00$")
# Texts that say no more than their number does, unlike the codes 007 and 1.10.
_PLAIN_NUMBER = re.compile(
    r"true|false|-?(0|[1-9]\d{0,14})(\.\d*[1-9])?|-?\d(\.\d+)?e[+-]\d+", re.ASCII | re.IGNORECASE
)


def spell_category(value: object) -> str:
    """One spelling for a value that a file and a DataFrame may each give in their own way."""
    text = unicodedata.normalize("NFC", str(value).strip())
    return spell_time(_WHOLE_FLOAT.sub(r"\1", text))


def spell_time(text: str) -> str:
    """A time as briefly as ISO 8601 allows, and in UTC if it has a zone. Other text stays."""
    if not (match := _TIME.fullmatch(text)):
        return _WHOLE_DAYS.sub(r"\1", text)
    day, clock, zone = match["day"], match["clock"], match["zone"] or ""
    # It is kept as text, since `datetime` has no nanoseconds.
    fraction = (match["fraction"] or "").rstrip("0").rstrip(".")
    if not day:
        return clock + fraction + zone
    # Such as 2024-02-30, which is no date.
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(f"{day} {clock}{zone.replace('UTC', 'Z')}")
        if zone:
            return f"{moment.astimezone(UTC).replace(tzinfo=None)}{fraction}+00:00"
        return f"{moment}{fraction}".removesuffix(" 00:00:00")
    return text


def find_codes(known: Sequence[str], values: Array) -> Array:
    """Each value's position among the `known` texts, or -1 if it is none or several of them."""
    exact = dict(zip(known, range(len(known)), strict=True))
    if None not in (codes := list(map(exact.get, values))):
        return np.array(codes, dtype=np.intp)
    by_spelling, by_number = defaultdict(list), defaultdict(list)
    spellings = list(map(spell_category, known))
    for k, number in enumerate(parse_numbers(spellings)):
        by_spelling[spellings[k]].append(k)
        if np.isfinite(number):
            by_number[number].append(k)

    def find_code(value: object) -> int:
        if isinstance(value, str) and value in exact:
            return exact[value]
        text = spell_category(value)
        if text in exact:
            return exact[text]
        alike = by_spelling.get(text) or by_number.get(parse_numbers([text])[0], [])
        # A frame has only the number of a file's 007, but as text 7 is another code.
        if isinstance(value, str) and text not in by_spelling:
            alike = [k for k in alike if _are_one_number(text, spellings[k])]
        return alike[0] if len(alike) == 1 else -1

    return np.array(list(map(find_code, values)), dtype=np.intp)


def _are_one_number(text: str, other: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text) and _PLAIN_NUMBER.fullmatch(other))


def spell_labels(values: Array, classes: Array | None) -> Array:
    """Different labels as text. One that stands for one of the `classes` is spelt as that is."""
    texts = [
        text if isinstance(value, str) else spell_time(text)
        for value, text in zip(values, spell_values(values), strict=True)
    ]
    if classes is not None:
        known = classes.astype(str).tolist()
        codes = find_codes(known, values)
        texts = [text if k < 0 else known[k] for text, k in zip(texts, codes, strict=True)]
    return np.array(texts, dtype=str)


def read_like_classes(y: Array, classes: Array) -> Array:
    """A table's own label column, as it would be read for a model with these classes.

    Labels that have nothing to do with the classes stay as they are.
    """
    import pandas as pd

    positions, distinct = pd.Series(y).factorize()
    values = list_values(pd.Series(distinct))
    if classes.dtype.kind == "U":
        labels = spell_labels(values, classes)
    else:
        labels = np.array(parse_numbers(spell_values(values)))
    # Whole numbers are exact as they stand, and those of 64 bits would not be as floats.
    is_read = y.dtype.kind in "biu" and classes.dtype.kind != "U"
    if is_read or np.isin(distinct, classes).all() or not np.isin(labels, classes).any():
        return y
    return np.asarray(labels[positions])
