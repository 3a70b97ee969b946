"""A recipe is what a file depends on besides the labels. The file is out of date once that changes."""

from contextlib import suppress
from dataclasses import fields
from typing import TypedDict

from slic_cli.errors import ImageError
from slic_cli.options import Writing
from slic_cli.outputs.kinds import Kind
from slic_cli.read.scene import Scene

_DEFAULTS = Writing()
_CHOICES = {one.name: (None, *one.metadata["rule"].choices) for one in fields(Writing)}


class Recipe(TypedDict):
    """`options` holds those that are not at their default, and the truth's digest.

    A file's type also depends on its input, which a rerun does not open. So `formats` lists each choice that gives it.
    """

    formats: list[str | None]
    options: dict[str, str]


def recipe_of(kind: Kind, scene: Scene, writing: Writing, count: int, truth: str | None) -> Recipe:
    extension, formats = kind.extension_for(scene, writing, count), []
    for choice in _CHOICES[kind.format] if kind.format else [None]:
        with suppress(ImageError):
            formats += [choice] * (kind.extension(scene, choice, count) == extension)
    return {"formats": formats, "options": _options(kind, writing, truth)}


def is_current(kind: Kind, recipe: Recipe, writing: Writing, truth: str | None) -> bool:
    asked = kind.format and getattr(writing, kind.format)
    return asked in recipe["formats"] and recipe["options"] == _options(kind, writing, truth)


def _options(kind: Kind, writing: Writing, truth: str | None) -> dict[str, str]:
    chosen = ((name, getattr(writing, name)) for name in kind.options)
    options = {name: str(value).replace(" ", "") for name, value in chosen if value != getattr(_DEFAULTS, name)}
    return options | {"truth": truth} if truth and "votes" in kind.needs else options
