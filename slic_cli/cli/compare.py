"""slic compare"""

from typing import Any

import click

from slic_cli.cli.console import Console
from slic_cli.cli.declared import given, inputs_argument, options_of
from slic_cli.cli.segment import check_exist
from slic_cli.options import Reading
from slic_cli.settings import Settings


@click.command(short_help="Set slic beside scikit-image on your images.")
@inputs_argument
@options_of(Settings, Reading, repeat=["n_segments", "compactness"])
@click.option(
    "--figure", type=click.Path(dir_okay=False), metavar="FILE", help="Draw the first image with each method."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line for each method and setting, not a table.")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
def compare(inputs: tuple[str, ...], *, figure: str | None, as_json: bool, quiet: bool, **options: Any) -> None:
    """Time and score slic beside scikit-image on the images in INPUT.

    -k and -m may repeat, so this is also the way to choose them. --truth takes label images or BSDS .mat files.

    \b
    Examples:
      slic compare imgs/
      slic compare imgs/ --truth labels/ -m 10 -m 30 --figure compare.png
    """
    from slic_cli.compare.comparison import Comparison
    from slic_cli.compare.text import format_table

    console = Console(quiet=quiet)
    check_exist(inputs)
    comparison = Comparison(inputs, given(options), figure)
    for folder, problem in comparison.unreadable:
        console.error(f"{folder.path}: {problem}")
    with console.progress(len(comparison.inputs)) as advance:
        for one in comparison.inputs:
            comparison.add(one, console.error)
            advance()
    results = comparison.results()
    for path, part in comparison.parts.items():
        console.say(f"{path}: scored on {part}")
    if as_json:
        for result in results:
            console.emit(result)
    else:
        for line in format_table(results):
            console.print(line)
    comparison.save_figure()
    if comparison.had_trouble:
        raise click.exceptions.Exit(1)
