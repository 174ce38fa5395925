"""A backend that takes no conic problem."""

from svmkit.backends.base import Backend, Result, Settings
from svmkit.backends.registry import suggest_backends
from svmkit.base.deadline import Deadline
from svmkit.base.errors import UnsupportedProblemError
from svmkit.conic.problem import Problem


class MethodBackend(Backend):
    """A backend with nothing but `methods`, so `fit` takes it and `solve` does not.

    To write one, subclass this and set `name`, `package` and `methods`.

    Args:
        **settings: They are handed to each method.

    Examples:
        >>> from svmkit.backends import Coordinate, MethodBackend
        >>> isinstance(Coordinate(), MethodBackend)
        True
    """

    kinds = frozenset()

    def order(self, problem: Problem) -> list[Backend]:
        raise self._refuse(problem)

    def run(self, problem: Problem, settings: Settings, deadline: Deadline) -> Result:
        raise self._refuse(problem)

    def _refuse(self, problem: Problem) -> UnsupportedProblemError:
        return UnsupportedProblemError(
            f"{self.name} works on the rows of an SVM, and cannot take a general {problem.kind}. "
            + suggest_backends(problem)
        )
