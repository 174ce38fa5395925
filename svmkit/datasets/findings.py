"""What was done to a table's rows, counted over all its runs so that it is said once."""

from dataclasses import dataclass, field

from svmkit.base.types import Array
from svmkit.base.wording import count_noun, quote_all
from svmkit.datasets.data import RoutineNote

_MOST_SHOWN = 12


@dataclass
class Occurrences:
    """How many there were, and the numbers of the first few."""

    count: int = 0
    first: list[int] = field(default_factory=list)

    def add(self, numbers: Array) -> None:
        self.count += len(numbers)
        self.first += numbers[: _MOST_SHOWN - len(self.first)].tolist()

    def __str__(self) -> str:
        rest = self.count - len(self.first)
        return quote_all(self.first) + f" and {rest:,} more" * bool(rest)


@dataclass
class Findings:
    """`spanning` and `empty` have numbers of lines, and the others of rows.

    `examples` has a new category of each column that had any.
    """

    spanning: Occurrences = field(default_factory=Occurrences)
    empty: Occurrences = field(default_factory=Occurrences)
    dropped: Occurrences = field(default_factory=Occurrences)
    filled: Occurrences = field(default_factory=Occurrences)
    unknown: Occurrences = field(default_factory=Occurrences)
    examples: dict[str, str] = field(default_factory=dict)

    def write_notes(self) -> list[str]:
        notes = []
        if count := self.spanning.count:
            notes.append(
                f"A quoted cell runs over several lines in {count_noun(count, 'row')}, first from "
                f"line {self.spanning.first[0]}. If that is a stray quote, it has swallowed rows."
            )
        if count := self.empty.count:
            notes.append(
                f"Skipped {count_noun(count, 'line')} with nothing in any cell: {self.empty}. To "
                "make a row of such a line, write NA in one of its cells."
            )
        if count := self.dropped.count:
            rows = count_noun(count, "row")
            notes.append(RoutineNote(f"Dropped {rows} with a missing value: {self.dropped}."))
        if count := self.filled.count:
            rows = count_noun(count, "row")
            notes.append(RoutineNote(f"Imputed missing values in {rows}: {self.filled}."))
        if count := self.unknown.count:
            examples = (f"{value!r:.60} in {name!r}" for name, value in self.examples.items())
            notes.append(
                f"Ignored an unknown category in {count_noun(count, 'row')}, such as "
                f"{', '.join(examples)}: {self.unknown}."
            )
        return notes
