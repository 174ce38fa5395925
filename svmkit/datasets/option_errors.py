"""Advice that names reading options: as keywords in Python, and as flags on the command line."""

import shlex
from dataclasses import dataclass

from svmkit.base.errors import DataError, Mention, Message, Remedy


@dataclass(frozen=True)
class _Options(Remedy):
    names: tuple[str, ...]


def spell_options(**values: object) -> Remedy:
    """Such as `skip=2, header=True` and `--skip 2 --header`. With `...`, just the name."""
    keywords = (f"{name}={'' if value is ... else repr(value)}" for name, value in values.items())
    flags = (_spell_flag(name.replace("_", "-"), value) for name, value in values.items())
    return _Options(", ".join(keywords), " ".join(flags), tuple(values))


def _spell_flag(name: str, value: object) -> str:
    if value is ... or value is True:
        return f"--{name}"
    if value is False:
        return f"--no-{name}"
    repeated = value if isinstance(value, list) else [value]
    return " ".join(f"--{name} {shlex.quote(str(each))}" for each in repeated)


class OptionError(DataError):
    """An error whose message may have parts from `spell_options`."""

    def __init__(self, *parts: str | Remedy | Mention) -> None:
        super().__init__(Message(*parts))

    @property
    def options(self) -> tuple[str, ...]:
        """The keywords that it names."""
        parts = (part for part in self.message.parts if isinstance(part, _Options))
        return tuple(dict.fromkeys(name for part in parts for name in part.names))
