"""Refuse, for every command, the options that the parser would read as something other than what was meant."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup, TyperOption


class StrictGroup(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        _check(ctx, name, command, rest)
        return name, command, rest


def _check(parent: Any, name: str | None, command: Any, arguments: list[str]) -> None:
    context = command.context_class(command, parent, name)
    values, rest, given = command.make_parser(context).parse_args(list(arguments))
    option_names = {each for option in command.get_params(context) for each in option.opts if each.startswith("-")}
    for option, uses in Counter(each for each in given if isinstance(each, TyperOption) and not each.is_flag).items():
        if uses > 1 and not option.multiple:
            context.fail(f"{option.opts[0]} takes one value, and was given {uses} times.")
        for value in values[option.name] if option.multiple else [values[option.name]]:
            # An unset shell variable leaves an empty value, or lets the option take the next one as its value.
            if not value.strip() or value.partition("=")[0] in option_names:
                context.fail(f"{option.opts[0]} has no value.")
    if isinstance(command, TyperGroup) and rest:
        _check(context, *command.resolve_command(context, rest))
