"""Copies of frozen dataclasses, for code that makes thousands."""

from typing import TypeVar

T = TypeVar("T")


def vary(record: T, **fields: object) -> T:
    """`dataclasses.replace` in a tenth of the time. It checks nothing, and keeps what is cached."""
    copy = object.__new__(type(record))
    object.__setattr__(copy, "__dict__", record.__dict__ | fields)
    return copy
