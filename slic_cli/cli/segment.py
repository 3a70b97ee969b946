"""slic segment"""

import os
import time
from collections import Counter
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from slic_cli.cli.console import Console, counted
from slic_cli.cli.declared import given, inputs_argument, options_of
from slic_cli.errors import UsageError
from slic_cli.options import Reading, Running, Writing
from slic_cli.settings import Settings

if TYPE_CHECKING:
    from slic_cli.batch.records import Entry

_REASONS_SHOWN = 5


@click.command(short_help="Write superpixels for images and folders.")
@inputs_argument
@click.option(
    "-o", "--out", required=True, type=click.Path(readable=False), metavar="DIR", help="Folder for the results."
)
@options_of(Settings, Writing, Reading, Running)
@click.option("--files-from", type=click.File("rb"), metavar="FILE", help="Take inputs from a list; - is stdin.")
@click.option("-0", "--null", is_flag=True, help="That list is separated by NUL, as from find -print0.")
@click.option("--json", "as_json", is_flag=True, help="Print a record for each image, then a summary.")
@click.option("-q", "--quiet", is_flag=True, help="Show only errors.")
@click.option("-v", "--verbose", is_flag=True, help="Show each image, and each iteration's movement.")
def segment(
    inputs: tuple[str, ...],
    out: str,
    *,
    files_from: BinaryIO | None,
    null: bool,
    as_json: bool,
    quiet: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Write superpixels for each image in INPUT: files, archives, and folders searched recursively.

    Running the same command again does only what is missing or out of date.

    \b
    Examples:
      slic segment imgs/ -k 300 -m 10 --out results/
      slic segment tiles/ --size 20 --bands 4,3,2 --save labels,graph --out results/
      find . -name '*.jpg' -print0 | slic segment --files-from - -0 --out results/

    \b
    Exit status: 0 all done, 1 some image failed, 2 bad usage or no input,
    3 the run could not go on.
    """
    from slic_cli.batch.run import Run
    from slic_cli.read.find.discover import parse_list

    started, console = time.perf_counter(), Console(quiet=quiet)
    check_exist(inputs)
    listed = [] if files_from is None else parse_list(files_from.read(), null=null)
    counts: Counter[str] = Counter()
    with Run([*inputs, *listed], out, given(options)) as run:
        reasons = Counter(job.reason for job in run.worklist.jobs if job.reason not in ("new", "--overwrite"))
        for reason, count in reasons.most_common(0 if options["dry_run"] else _REASONS_SHOWN):
            console.say(f"redoing {counted(count, 'image')}: {reason}")
        changed = not options["dry_run"] and (run.worklist.jobs or any(one.error for one in run.worklist.entries))
        with console.progress(len(run)) as advance:
            for outcome in run.outcomes(console.show_part):
                counts[outcome.status] += 1
                _show(outcome, console, as_json=as_json, verbose=verbose)
                advance()

    totals = {status: counts[status] for status in ("planned",) * options["dry_run"] + ("done", "skipped", "failed")}
    passed_over, seconds = run.found.passed_over, time.perf_counter() - started
    if as_json:
        console.emit({"type": "summary", **totals, "passed_over": passed_over, "seconds": round(seconds, 3)})
    parts = [f"{count:,} {status}" for status, count in totals.items()]
    parts += [f"{counted(passed_over, 'other file')} passed over"] * bool(passed_over)
    console.say(f"{', '.join(parts)} in {seconds:.1f} s -> {out}")
    if changed and os.path.exists(os.path.join(out, "report.html")):
        console.say(f"{os.path.join(out, 'report.html')} is now out of date: renew it with `slic report {out}`")
    if counts["failed"]:
        raise click.exceptions.Exit(1)


def check_exist(inputs: tuple[str, ...]) -> None:
    for path in inputs:
        if not os.path.lexists(path):
            from slic_cli.read.find.inputs import why_absent

            raise UsageError(f"{path or 'an empty name'}: {why_absent(path)}")


def _show(outcome: "Entry", console: Console, *, as_json: bool, verbose: bool) -> None:
    if as_json:
        console.emit(outcome.shown, flush=outcome.status != "skipped")
    for note in outcome.notes:
        console.say(f"{outcome.input}: {note}")
    if outcome.status == "failed":
        console.error(f"{outcome.input}: {outcome.error}")
    elif outcome.status == "planned":
        record = outcome.shown
        console.say(f"would segment {outcome.input} ({record['reason']}) -> {', '.join(record['outputs'].values())}")
    elif verbose and outcome.status == "skipped":
        console.say(f"{outcome.input}: up to date")
    elif verbose:
        record = outcome.shown
        console.say(f"{outcome.input}: {counted(record['superpixels'], 'superpixel')} ({record['reason']})")
        for iteration, moved in enumerate(record.get("movement", ()), 1):
            console.say(f"  iteration {iteration}: movement {moved:.2f}")
