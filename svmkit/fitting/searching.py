"""A formulation that stands for the best of several, as `Tuned` does."""

from typing import Protocol, runtime_checkable

from svmkit.fitting.options import GivenData, Options
from svmkit.model.inputs.preparation import Preparation
from svmkit.risk.formulation import Formulation


@runtime_checkable
class Searching(Protocol):
    """It gets the rows before `preparation`, so that it can learn that within its own folds."""

    def settle(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation]:
        """The formulation to fit, and how its rows are to be prepared."""

    def outline(
        self, given: GivenData, preparation: Preparation, options: Options
    ) -> tuple[Formulation, Preparation, str]:
        """Without solving: a formulation that it might settle on, and what its search does."""
