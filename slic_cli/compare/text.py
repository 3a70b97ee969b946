"""The comparison as text, within 80 columns."""

from collections.abc import Iterator
from typing import Any

# Each metric's heading, and whether more of it is better. Contour density is neither: recall rises with it.
_METRICS = {
    "explained_variation": ("explained variation", max),
    "compactness": ("compactness", max),
    "size_variation": ("size variation", min),
    "contour_density": ("contour density", None),
    "boundary_recall": ("boundary recall", max),
    "undersegmentation_error": ("undersegmentation error", min),
    "achievable_accuracy": ("achievable accuracy", max),
}
_FAIRNESS = (
    "* best. Means per image: same pixels, one thread, after a warm-up, equivalent m.",
    "skimage-matched is asked for as many superpixels as bring it nearest our count.",
)


def describe_setting(n_segments: int | None, size: float | str | None, compactness: float) -> str:
    width = size if isinstance(size, str | None) else f"{size:g}"
    return f"{f'size {width}' if n_segments is None else f'K = {n_segments}'}, m = {compactness:g}"


def format_table(results: list[dict[str, Any]]) -> Iterator[str]:
    """`results` holds the three methods of each setting in turn."""
    for start in range(0, len(results), 3):
        columns = results[start : start + 3]
        first = columns[0]
        setting = describe_setting(first["n_segments"], first["size"], first["compactness"])
        title = f"{setting}, {first['images']} image{'s' * (first['images'] != 1)}"
        yield _line(title, [f"{column['method']} " for column in columns])
        yield _row("superpixels delivered", [column["superpixels"] for column in columns], ".1f", None)
        yield _row("time (ms)", [1000 * column["seconds"] for column in columns], ".1f", min)
        for name in first["metrics"]:
            heading, best = _METRICS[name]
            yield _row(heading, [column["metrics"][name] for column in columns], ".3f", best)
        yield ""
    yield from _FAIRNESS if results else ()


def _row(heading: str, values: list[float], form: str, best: Any) -> str:
    winner = best and format(best(values), form)
    return _line(f"  {heading}", [f"{value:{form}}{'*' if format(value, form) == winner else ' '}" for value in values])


def _line(heading: str, cells: list[str]) -> str:
    return f"{heading:<37}{cells[0]:>11}{cells[1]:>12}{cells[2]:>18}".rstrip()
