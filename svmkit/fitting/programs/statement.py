"""A formulation with its labels and side data, which can state its program on any features."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from svmkit.backends.base import GLOBAL_STATE
from svmkit.base.linalg.matrices import space_evenly
from svmkit.base.types import Array, Matrix
from svmkit.data.given.side import take_side
from svmkit.fitting.programs.implied_rule import with_implied_rule
from svmkit.risk.program import Examples, Program, Programmed


@dataclass(frozen=True)
class Statement:
    """Features have a row for each example, and then the rows `spans` for each set of points."""

    formulation: Programmed
    examples: Examples
    spans: Mapping[str, slice] = field(default_factory=dict)

    def on(self, rows: Matrix) -> tuple[Programmed, Examples]:
        points = {name: rows[span] for name, span in self.spans.items()}
        formulation, side = self.formulation, self.examples.side
        if points:
            formulation, side = formulation.with_points(points, side)
            rows = rows[: len(self.examples.y)]
        return formulation, self.examples._replace(X=rows, side=side)

    def state(self, rows: Matrix) -> Program:
        """The program serves to judge, and not to be read."""
        formulation, examples = self.on(rows)
        # cvxpy numbers its objects from an unguarded global counter.
        with GLOBAL_STATE:
            return formulation.state(examples)

    def state_with_rule(self, rows: Matrix, *, checks: bool = False) -> Program:
        """If it `checks`, it raises unless a kernel has a meaning."""
        formulation, examples = self.on(rows)
        if checks:
            with GLOBAL_STATE:
                formulation.check_kernel(examples)
        program = self.state(rows)
        return with_implied_rule(formulation, program, examples) if program.lacks_rule else program

    def take(self, taken: Array, most_points: int) -> tuple["Statement", Array]:
        """On these examples and a few of the points; and the rows of features that it needs."""
        given, parts, spans = self.examples, [taken], {}
        for name, span in self.spans.items():
            own = taken if name in given.side else space_evenly(span.stop - span.start, most_points)
            start = sum(map(len, parts))
            spans[name] = slice(start, start + len(own))
            parts.append(span.start + own)
        side = take_side(given.side, taken)
        examples = given._replace(y=given.y[taken], weight=given.weight[taken], side=side)
        return Statement(self.formulation, examples, spans), np.concatenate(parts)
