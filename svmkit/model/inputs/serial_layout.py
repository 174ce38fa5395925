"""The layout of LIBSVM's precomputed-kernel files."""

from dataclasses import dataclass

from svmkit.model.inputs.layout import SvmlightLayout


@dataclass(frozen=True)
class SerialLayout(SvmlightLayout):
    """Index 0 holds a row's serial number, and index s its kernel value with the row numbered s.

    `serials` are the numbers of the training rows, and so the indices that become X's columns.
    """

    serials: tuple[int, ...]
