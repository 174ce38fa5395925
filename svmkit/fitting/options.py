"""The arguments of `fit` that every step passes on."""

from dataclasses import dataclass, field
from typing import Literal

from svmkit.backends.base import Backend
from svmkit.core.limits import Deadline
from svmkit.fitting.progress import Progress


@dataclass(frozen=True)
class Options:
    backend: Backend
    tol: float
    deadline: Deadline
    reduce: bool | Literal["auto"] = "auto"
    progress: Progress = field(default_factory=Progress)
    audit: bool = False
