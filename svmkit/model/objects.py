"""The tables of objects that the kernels of decision functions hold."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from svmkit.data.given.objects import number_rows
from svmkit.kernels.on_objects import OnObjects
from svmkit.model.functions import Function, KernelFunction


def keep_landmark_objects(function: Function) -> Function:
    """The function without the training objects that it does not use."""
    if not (isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)):
        return function
    objects = tuple(function.kernel.look_up(function.landmarks))
    kernel = replace(function.kernel, objects=objects)
    return replace(function.with_landmarks(number_rows(0, len(objects))), kernel=kernel)


def share_objects(functions: Sequence[Function]) -> Sequence[Function]:
    """The binary functions of one model on one table, so that a common landmark has one number."""
    numbers: dict[Hashable, int] = {}
    table: list[object] = []

    def find_number(item: object) -> int:
        # Strings from a model file are equal without being the same.
        key = item if isinstance(item, str) else id(item)
        if key not in numbers:
            numbers[key] = len(table)
            table.append(item)
        return numbers[key]

    renumbered = []
    for function in functions:
        if not (isinstance(function, KernelFunction) and isinstance(function.kernel, OnObjects)):
            return functions
        kernel = function.kernel
        found = [find_number(item) for item in kernel.look_up(function.landmarks)]
        renumbered.append(function.with_landmarks(np.array(found, dtype=np.float64)[:, None]))
    shared = replace(kernel, objects=tuple(table))
    return [replace(function, kernel=shared) for function in renumbered]
