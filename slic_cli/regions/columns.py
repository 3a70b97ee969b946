"""The columns of the feature table, from a tally. docs/outputs.md lists them."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from slic_cli.options import SOME_STATISTICS
from slic_cli.raster import Array
from slic_cli.regions.tally import Tally, Wanted

Columns: TypeAlias = dict[str, Array]

AXIS_NAMES = ("plane", "row", "col")


def parse_statistics(statistics: str | Iterable[str] | None) -> Wanted:
    return frozenset(SOME_STATISTICS.apply("statistics", statistics) if statistics else ())


def bands_with_blanks(rows: Tally) -> Array:
    """For each band, whether some superpixel has no value in it."""
    return np.asarray((rows["count"] == 0).any(axis=1))


def feature_columns(rows: Tally, start: int | Array, statistics: Wanted, blanks: Array | None = None) -> Columns:
    """With "median" among the statistics, `rows` must hold the finished medians too.

    A statistic of no values is NaN, so the extremes of the bands in `blanks` are floats. Pass it for a part of a table.
    """
    area, names = rows["area"], AXIS_NAMES[-len(rows["position"]) :]
    columns = {"label": rows["id"] + start, "area": area}
    for prefix, values in (("", rows["position"] / area), ("min_", rows["low"]), ("max_", rows["high"])):
        columns |= {prefix + name: along_axis for name, along_axis in zip(names, values, strict=True)}
    columns["perimeter"] = rows["perimeter"]
    count, blanks = rows["count"], bands_with_blanks(rows) if blanks is None else blanks
    with np.errstate(invalid="ignore"):
        means, deviations = rows["sum"] / count, np.sqrt(rows["squares"] / count)
    for band, has_blanks in enumerate(blanks):
        columns[f"mean_{band + 1}"], columns[f"std_{band + 1}"] = means[band], deviations[band]
        for name in ("min", "max"):
            ends = rows[name][band]
            columns[f"{name}_{band + 1}"] = np.where(count[band] > 0, ends, np.nan) if has_blanks else ends
    if "median" in statistics:
        columns |= {f"median_{band}": values for band, values in enumerate(rows["median"], 1)}
    if "texture" in statistics:
        texture = np.where(count > 0, rows["roughness"] / np.maximum(rows["sides"], 1), np.nan)
        columns |= {f"texture_{band}": values for band, values in enumerate(texture, 1)}
    if "shape" in statistics:
        columns |= _shape_columns(rows)
    if "place" in statistics:  # in pixels, as for polygons, until a file says more
        columns |= {axis: columns[name] + 0.5 for axis, name in zip("xyz", names[::-1], strict=False)}
        columns["real_area"] = area.astype(np.float64)
    return columns


def _shape_columns(rows: Tally) -> Columns:
    """The ellipse or ellipsoid with the same second moments, as in scikit-image's `regionprops`."""
    area, sums = rows["area"], rows["position"]
    # Move the moments to a whole pixel near the centroid in integers, so that nothing cancels in floating point.
    near, rest = np.divmod(sums, area)
    moments = rows["moments"] - near[:, None] * sums - rest[:, None] * near
    size, rest = area.astype(np.float64), rest.astype(np.float64)
    covariance = (moments * size - rest[:, None] * rest) / size**2
    if len(sums) == 3:
        lengths = np.sqrt(20 * np.linalg.eigvalsh(np.moveaxis(covariance, -1, 0)).clip(0))
        return {"major_axis": lengths[:, -1], "minor_axis": lengths[:, 0]}
    (down, both), (_, across) = covariance
    middle, half_gap = (down + across) / 2, np.hypot((down - across) / 2, both)
    major, minor = middle + half_gap, (middle - half_gap).clip(0)
    diagonal = np.where(both > 0, np.pi / 4, -np.pi / 4)
    return {
        "eccentricity": np.sqrt(np.divide(major - minor, major, out=np.zeros(len(area)), where=major > 0)),
        "orientation": np.where(down == across, diagonal, np.arctan2(2 * both, down - across) / 2),
        "major_axis": 4 * np.sqrt(major),
        "minor_axis": 4 * np.sqrt(minor),
    }
