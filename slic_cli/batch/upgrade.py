"""All that is known about the results of earlier releases. They stay valid, and an upgrade alone redoes none."""

from collections.abc import Mapping
from typing import Any

from slic_cli.read.find import fingerprint
from slic_cli.read.find.inputs import Input
from slic_cli.read.guard import explained

# Up to release 0.2 a recipe was these values with spaces between, and then any of the form option=value.
_RECIPE_WORDS = {
    "labels": ("format",),
    "mean": ("render",),
    "overlay": ("render", "border_color"),
    "mosaic": ("render", "border_color"),
    "borders": ("lossless",),
    "snapped": ("ignore_class", "truth", "lossless"),
    "features": ("ignore_class", "truth"),
    "graph": ("ignore_class", "truth"),
    "polygons": ("format", "ignore_class", "truth"),
}
_RENDER_FORMATS: dict[str, list[str | None]] = {"png": [None, "png"], "default": [None], "plain": ["png"]}


def made(stored: dict[str, Any]) -> dict[str, Any]:
    """How a record's files were made, as this release says it."""
    files = stored["files"].items()
    return stored | {"files": {path: (digest, _recipe(path, recipe)) for path, (digest, recipe) in files}}


def _recipe(path: str, stored: Any) -> Any:
    if not isinstance(stored, str):
        return stored
    names, words = _RECIPE_WORDS[path.partition("/")[0].partition("-")[0]], stored.split()
    values = dict(zip(names, [*words, "png"], strict=False)) | dict(word.split("=") for word in words[len(names) :])
    options = {name: value for name, value in values.items() if value not in ("None", "(255,255,255)")}
    formats: list[str | None] = [options.pop("format", None)]
    if word := options.pop("render", None) or options.pop("lossless", None):
        formats = _RENDER_FORMATS.get(word, [word])
    return {"formats": formats + ["jpg"] * ("lossless" in names and None in formats), "options": options}


def _is_first_release(made: Mapping[str, Any]) -> bool:
    return bool(made["algorithm"] == 1)


def settings_then(made: Mapping[str, Any], defaults: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """The settings to compare with those `asked` for now. One that did not exist yet counts as its default."""
    before = {**defaults, **made["settings"]}
    if _is_first_release(made) and before["threshold"] == 1 and asked["threshold"] is None:
        before["threshold"] = None  # 1 was the default then
    return before


def has_facts(made: Mapping[str, Any]) -> bool:
    """The first release forgot the facts of the labels when an image failed."""
    return bool(made["facts"].get("shape"))


def digest_for(made: Mapping[str, Any] | None, name: str, file: Input, *, overviews: bool) -> str:
    """Of the input or layer of that name, to compare with the record.

    The first release knew nothing of side-cars, and the second counted every byte of them.
    """
    now = fingerprint.content_digest(file, overviews=overviews)
    then = made and made["algorithm"] < 3 and ":".join(str(made.get(name)).split(":")[:2])
    if not made or not then or then == now or fingerprint.is_one_file(file):
        return now
    with explained():
        if _is_first_release(made) and file.kind in ("file", "member"):
            return str(then) if then == fingerprint.own_digest(file) else now
        every = {one: fingerprint.digest_at(one) for one in fingerprint.files_of(file)}
    return str(then) if then == fingerprint.joined(file, every) else now


def stack_as_stored(stack: Input, record: Mapping[str, Any]) -> Input:
    """Up to release 0.2, bands were sorted in whatever order they were typed."""
    leaves, made = record["resume"].get("leaves", []), record["resume"].get("made")
    if not made or made["algorithm"] > 2 or sorted(leaves) != sorted(stack.leaves):
        return stack
    return stack._replace(parts=tuple(stack.parts[stack.leaves.index(leaf)] for leaf in leaves))


def overlay_may_show_hidden_pixels(made: Mapping[str, Any]) -> bool:
    """The first release kept the values of invalid pixels in it."""
    return _is_first_release(made)


def layer_path(record: Mapping[str, Any], name: str) -> str | list[str] | None:
    """As it was typed. The first release recorded that there was a layer, but not where."""
    return record.get(name) or ("yes" if record["status"] == "done" and record["resume"]["made"].get(name) else None)
