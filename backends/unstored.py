"""What stands for the kernel matrix of a `Batch` whose problems have too many rows to store it."""

from dataclasses import dataclass

from svmkit.base.types import Array
from svmkit.kernels.matrix.gram import Gram


@dataclass(frozen=True)
class UnstoredMatrix:
    """The certificate reads only the diagonal. A method computes the rows it needs from `gram`."""

    gram: Gram

    def diagonal(self) -> Array:
        return self.gram.diagonal
