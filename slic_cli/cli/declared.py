"""Click options made from the declarations in `settings` and `options`, which also check their values."""

from collections.abc import Callable, Collection
from dataclasses import Field, fields
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from slic_cli import system
from slic_cli.options import PATH, PATHS
from slic_cli.settings import FLAG, Declared, Rule

# Lists, which may be given in several parts.
_REPEATED = ("save", "include", "statistics", "coarser", "mask", "mask_values")

Command = TypeVar("Command", bound=Callable[..., Any])

inputs_argument = click.argument(
    "inputs",
    metavar="INPUT...",
    nargs=-1,
    type=click.Path(readable=False),
    callback=lambda _context, _parameter, inputs: system.expand_wildcards(inputs),
)


def option_name(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def options_of(
    *groups: type[Declared], repeat: Collection[str] = (), without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Add an option for each field. Those not given reach the command as None, False or ()."""

    def decorate(command: Command) -> Command:
        for declared in reversed([one for group in groups for one in fields(group) if one.name not in without]):
            command = _option(declared, multiple=declared.name in (*_REPEATED, *repeat))(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False and value != ()}


def _option(declared: "Field[Any]", *, multiple: bool) -> Callable[[Command], Command]:
    rule: Rule = declared.metadata["rule"]
    names = [*filter(None, [declared.metadata["short"]]), option_name(declared.name)]
    text = declared.metadata["help"]
    if rule is FLAG:
        return click.option(*names, is_flag=True, help=text)
    if (default := declared.metadata["shown"] or declared.default) is not None:
        text += f"  [default: {default}]"

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[CompletionItem]:
        if rule in (PATH, PATHS):
            return [CompletionItem(start, type="file")]
        return [CompletionItem(choice) for choice in rule.choices if choice.startswith(start)]

    return click.option(*names, metavar=rule.metavar, multiple=multiple, help=text, shell_complete=complete)
