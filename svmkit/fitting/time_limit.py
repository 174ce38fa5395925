"""The time limit, for the stages of a fit that lie before and after its solves."""

from collections.abc import Iterator
from contextlib import contextmanager

from svmkit.base.deadline import Deadline, OutOfTime
from svmkit.base.errors import Message, NotCertifiedError, Remedy
from svmkit.model import Model, MulticlassModel


@contextmanager
def stopping_at(
    deadline: Deadline, stage: str, model: Model | MulticlassModel | None = None
) -> Iterator[None]:
    """Enforce the deadline. If it comes first, the error names the stage and holds the model."""
    try:
        with deadline.enforced():
            yield
    except OutOfTime:
        if deadline.time_limit is None:
            # The caller has stopped waiting.
            raise
        ran_out = f"of {deadline.time_limit:g} s ran out while {stage}; raise it."
        remedy = Remedy(f"The time_limit {ran_out}", f"The --time-limit {ran_out}")
        raise NotCertifiedError(Message(remedy), model) from None
