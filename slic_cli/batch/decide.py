"""What an image needs: the one rule for the planner, the workers and a dry run. Nothing here touches the disk."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from slic_cli.batch import upgrade
from slic_cli.batch.config import RunConfig, label_settings
from slic_cli.batch.records import Files, Made, Record, Sources, kind_of, made_of, sources_of, with_sources
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError, UsageError
from slic_cli.options import Reading
from slic_cli.outputs.kinds import kind_named
from slic_cli.outputs.recipes import is_current
from slic_cli.read.layers import ROLES
from slic_cli.settings import Settings

FileState: TypeAlias = Literal["intact", "edited", "damaged", "missing"]
_DEFAULTS = label_settings(Settings(), Reading())


class Decision(NamedTuple):
    """Write `kinds`, or skip the image if there are none.

    `kept` describes the outputs that stay, which new ones must match. `stored_labels` is the label map to make them
    from; without one, the image is segmented.
    """

    sources: Sources
    reason: str
    kinds: list[str]
    kept: Made | None = None
    stored_labels: str | None = None


def decide(
    previous: Record | None, location: str, sources: Sources, states: Mapping[str, FileState], config: RunConfig
) -> Decision:
    """`states` tells of each file that the previous record lists.

    Raises ImageError if this image must be left alone, and UsageError if the whole command is a mistake.
    """
    if previous is None or (made := made_of(previous)) is None:
        return Decision(sources, "--overwrite" if config.overwrite and previous else "new", config.kinds)
    present = {path: file for path, file in made["files"].items() if states[path] in ("intact", "edited")}
    current: Files = {
        path: (digest, recipe)
        for path, (digest, recipe) in present.items()
        if kind_of(path) not in config.kinds
        or (
            not config.overwrite and is_current(kind_named(kind_of(path)), recipe, config.writing, sources.get("truth"))
        )
    }
    kept = with_sources({**made, "files": current}, sources)
    change = _what_changed(made, sources, config)
    if config.overwrite:
        return Decision(sources, "--overwrite", config.kinds, None if change else kept)

    if present and previous["location"] != location and made["input"] != sources["input"]:
        raise ImageError(
            f"{next(iter(present))} is the result of another input, {previous['location']}: "
            "use --overwrite to replace it, or --root to keep the names apart"
        )
    if change:
        if stranded := sorted({kind_of(path) for path in present}.difference(config.kinds)):
            raise UsageError(
                f"{change}, so its {', '.join(stranded)} in {config.out} would no longer match the labels: "
                "ask for them too, or use --overwrite to remove them"
            )
        return Decision(sources, change, config.kinds)

    missing = [kind for kind in config.kinds if kind not in map(kind_of, current)]
    damaged = [kind_of(path) for path in made["files"] if states[path] == "damaged" and kind_of(path) in missing]
    reason = f"damaged {', '.join(damaged)}" if damaged else f"needs {', '.join(missing)}"
    if not present:
        return Decision(sources, reason, missing)
    if not missing and upgrade.has_facts(made):
        return Decision(sources, previous["reason"], [], kept)
    if not missing:
        return Decision(sources, "it failed last time", config.kinds, {**kept, "files": present})
    labels = next((path for path in made["files"] if kind_of(path) == "labels"), None)
    if labels is not None and states[labels] == "edited":
        raise ImageError(f"{labels} has been edited, and new outputs would not match it: use --overwrite to redo it")
    if labels not in present and made["algorithm"] != ALGORITHM_VERSION:
        raise (UsageError if labels is None else ImageError)(
            f"its outputs in {config.out} were made by another version of the algorithm, and without their label map "
            f"new ones ({', '.join(missing)}) would not match them: use --overwrite to redo them all"
        )
    return Decision(sources, reason, missing, kept, labels if labels in present and upgrade.has_facts(made) else None)


def _what_changed(made: Made, sources: Sources, config: RunConfig) -> str | None:
    """Why labels that were `made` so are not those asked for now, if they are not."""
    before = upgrade.settings_then(made, _DEFAULTS, config.label_settings)
    changes = [
        f"{name} {_shown(before[name])} -> {_shown(value)}"
        for name, value in config.label_settings.items()
        if before[name] != value
    ]
    if changes:
        return "settings changed: " + ", ".join(changes)
    then, names = sources_of(made), ("input", *(name for name, role in ROLES.items() if role.shapes_labels))
    return next((f"the {name} changed" for name in names if then.get(name) != sources.get(name)), None)


def _shown(value: Any) -> str:
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
