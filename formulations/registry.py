"""Formulations by name: those that `svmkit.formulations` exports."""

import sys

from svmkit.formulations.base import Formulation

_STANDARD = ("hard-margin", "max-t", "slack-lp", "gamma-soft-margin", "soft-margin")


def formulation_classes() -> dict[str, type[Formulation]]:
    return {
        item.name: item
        for item in list(vars(sys.modules["svmkit.formulations"]).values())
        if isinstance(item, type) and issubclass(item, Formulation) and item.name
    }


def standard_formulations() -> list[Formulation]:
    """The five that `compare` runs by default."""
    return [formulation_classes()[name]() for name in _STANDARD]
