"""slic paint"""

import sys

import click

from slic_cli.cli.console import Console, counted


@click.command(short_help="Turn a table with a value for each superpixel into a map.")
@click.argument("results", type=click.Path(exists=True, file_okay=False))
@click.argument("table", type=click.Path(exists=True))
@click.option("--column", required=True, metavar="NAME", help="The column that holds the values.")
@click.option("-o", "--out", required=True, type=click.Path(file_okay=False), help="The folder for the maps.")
@click.option("--overwrite", is_flag=True, help="Replace maps and a legend that are in the way.")
@click.option("-q", "--quiet", is_flag=True, help="Show only errors.")
def paint(results: str, table: str, column: str, out: str, *, overwrite: bool, quiet: bool) -> None:
    """Give each superpixel of `slic segment --out RESULTS` its value from TABLE, and write a map for each image.

    TABLE is a CSV with a `label` column, or a folder of them named like RESULTS/features. Text classes become
    numbers, with a legend in classes.csv. A superpixel without a row is nodata.

    \b
    Example:
      slic paint results/ predicted.csv --column cover --out maps/
    """
    from slic_cli.paint.painting import Painting

    console = Console(quiet=quiet)
    painting = Painting(results, table, column, out, console.error)
    with console.progress(len(painting.maps)) as advance:
        written = painting.write(overwrite=overwrite, advance=advance)
    if written:
        console.say(f"wrote {counted(written, 'map')} to {out}")
        if painting.coding.names is not None:
            console.say(f"the legend is {painting.legend}")
        elif painting.legend.exists():
            console.say(f"{painting.legend} does not describe these maps, which hold the column's own numbers")
    if painting.failed:
        sys.exit(1)
