"""What every way of fitting one problem offers."""

from typing import Protocol

from svmkit.model.single import Model
from svmkit.solvers.interface import Context
from svmkit.solvers.step import Step


class Way(Protocol):
    def describe(self) -> tuple[Step, str | None]:
        """Its plan, and why it cannot use the start, if it cannot."""

    def fit(self, context: Context) -> Model | None:
        """The best model that it finds, certified or not."""
