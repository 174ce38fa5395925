"""Counts and lists of values, as messages give them."""

from collections.abc import Iterable, Sequence


def count_noun(n: int, noun: str) -> str:
    """Such as "1 row" and "1,000 rows"."""
    return f"{n:,} {noun}{'s' * (n != 1)}"


def quote_all(values: Iterable[object], most: int = 12) -> str:
    """Values for a message, cut short if there are many."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(f"{value!r:.60}" for value in values[:most]) + rest


def name_classes(labels: Sequence[object]) -> str:
    """The start of a sentence on what these classes have."""
    names = quote_all(labels)
    return f"Class {names} has" if len(labels) == 1 else f"Classes {names} each have"
