"""python -m tests.benchmarks FOLDER: time slic beside its peers. docs/performance.md holds the current figures."""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

from pathlib import Path

import click

from tests.benchmarks import corners, field, objects, report, scale, variants, windows, writing

PARTS = {
    "core": field.core,
    "command": field.command,
    "variants": variants.run,
    "memory": scale.memory,
    "batch": scale.batch,
    "small": corners.single,
    "masks": corners.masks,
    "stacks": corners.batches,
    "small-files": corners.small_files,
    "frames": writing.frames,
    "chips": writing.chips,
    "polygons": writing.polygons,
    "coarser": objects.coarser,
    "windows": windows.run,
    "report": report.many,
    "report-slide": report.slide,
}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-k", "counts", type=int, multiple=True, default=[300], help="Superpixels; may repeat.")
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True, default=["core", "command"])
@click.option("--truth", type=click.Path(exists=True), help="BSDS .mat files or label images, for the quality metrics.")
@click.option("--plot", type=click.Path(), help="Draw speed against quality for the first K. Needs --truth.")
@click.option("--baseline", type=click.Path(exists=True), help="Another release's slic, for chips and report.")
@click.option("--labels-only", is_flag=True, help="Whole commands write no renders.")
def main(folder, parts, **options):
    """Time slic beside scikit-image, and fast-slic if it is installed, on the JPEGs and PNGs in FOLDER."""
    paths = sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))
    for part in parts:
        PARTS[part](paths, **options)


main()
