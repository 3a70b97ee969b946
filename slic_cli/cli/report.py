"""slic report"""

import click

from slic_cli.cli.console import Console, counted
from slic_cli.cli.declared import given, options_of
from slic_cli.options import Running


@click.command(short_help="Write a page for checking a run by eye.")
@click.argument("results", type=click.Path(exists=True, file_okay=False))
@options_of(Running, without=["shard", "scheduler", "overwrite", "dry_run"])
@click.option("--overwrite", is_flag=True, help="Replace a report.html that slic did not write.")
@click.option("-q", "--quiet", is_flag=True, help="Show only errors.")
def report(results: str, *, overwrite: bool, quiet: bool, **options: str) -> None:
    """Write RESULTS/report.html from the manifest of `slic segment --out RESULTS`.

    The page needs no server or network, and moves with the folder.

    \b
    Example:
      slic report results/
    """
    from slic_cli.report.page import Report

    console = Console(quiet=quiet)
    page = Report(results, overwrite=overwrite)
    with console.progress(len(page.done)) as advance:
        path, notes = page.write(Running(**given(options)).jobs, advance, console.show_part)
    for note, count in notes.most_common(5):
        console.say(f"no score for {counted(count, 'image')}: {note}")
    for line in page.unfinished:
        console.say(f"this run is unfinished: {line}")
    console.say(f"wrote {path}")
