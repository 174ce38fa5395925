"""Help in which a flag shows no value. Typer would print `<bool>` beside it."""

from typing import Any

from typer.core import TyperCommand, TyperGroup


class _BareFlags:
    # Typer keeps the types of contexts and parameters private. `--help` is made only here.
    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class Command(_BareFlags, TyperCommand):
    pass


class Group(_BareFlags, TyperGroup):
    pass
