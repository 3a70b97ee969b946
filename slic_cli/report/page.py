"""Turn a results folder into report.html and the files beside it."""

import os
from collections import Counter, deque
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from joblib import cpu_count

from slic_cli import system
from slic_cli.batch.finished import read_results
from slic_cli.batch.manifest import MANIFEST, REPORT_FOLDER
from slic_cli.batch.pool import Pool, Progress, local_workers
from slic_cli.batch.records import Record
from slic_cli.errors import RunError, UsageError, cannot_write
from slic_cli.raster import describe
from slic_cli.report.cards import OWN_FILE, Card, card_id, make_card
from slic_cli.report.panels import Plane
from slic_cli.report.restore import SCRATCH_PREFIX, is_large
from slic_cli.report.summary import group_failures, options_of, own_options, text

_SIGNATURE = b'<meta name="generator" content="slic">'
_TASK_IMAGES = 8


class Report:
    """`done` are the records that get a card, and `unfinished` has a line for each command that did not end."""

    def __init__(self, out: str, *, overwrite: bool) -> None:
        self._out, self._path = out, Path(out, "report.html")
        self._date = datetime.now().astimezone().replace(microsecond=0)
        records, stopped = read_results(out)
        if not records and not stopped:
            raise UsageError(f"{out} has no {MANIFEST}: give the --out folder of `slic segment`")
        if not overwrite and self._path.exists() and _SIGNATURE not in self._path.read_bytes()[:500]:
            raise UsageError(f"{self._path} was not written by slic: move it, or use --overwrite")
        self.done = [record for record in records if record["status"] == "done"]
        self._failed = [record for record in records if record["status"] != "done"]
        self.unfinished = [
            f"{left:,} of its {images:,} images {'is' if left == 1 else 'are'} still to do. "
            "If slic segment is no longer running, give the same command again"
            for left, images in ((len(run["waiting"]), run["images"]) for run in stopped)
        ]

    def write(self, jobs: int | None, advance: Callable[[], object], progress: Progress) -> tuple[Path, Counter[str]]:
        """Returns the page's path, and how often each reason left a card without its score."""
        folder, ids = Path(self._out, REPORT_FOLDER), [card_id(record) for record in self.done]
        try:
            folder.mkdir(exist_ok=True)
            # Identical results share their files, and only one worker may write them.
            cards = self._make_cards(dict(zip(ids, self.done, strict=True)), jobs, advance, progress)
            temporary = folder / "report.tmp"
            temporary.write_text(self._render(ids, cards), encoding="utf-8")
            system.replace(str(temporary), str(self._path))
            _remove_unused(folder, set(cards))
        except OSError as error:
            raise cannot_write(self._out, error) from error
        except MemoryError:
            raise RunError("a worker died while making the pictures, perhaps for want of memory: try -j 1") from None
        return self._path, Counter(note for key in ids if (note := cards[key]["note"]))

    def _make_cards(
        self, records: dict[str, Record], jobs: int | None, advance: Callable[[], object], progress: Progress
    ) -> dict[str, Card]:
        """Small images go to the workers. Large ones are done one at a time, with their windows on the workers."""
        small = [one for one in records.values() if not is_large(Plane.of(one), len(one["bands"]))]
        cards = {}
        with closing(Pool(partial(local_workers, jobs or cpu_count()))) as pool:
            for share, made in pool.map(partial(_make_some, self._out), small, _take_some):
                if made is None:
                    raise MemoryError
                for record, card in zip(share, made, strict=True):
                    cards[card_id(record)] = card
                    advance()
            for key, record in records.items():
                if key not in cards:
                    cards[key] = make_card(self._out, record, pool.runner(record["name"], progress))
                    advance()
        return cards

    def _render(self, ids: list[str], cards: dict[str, Card]) -> str:
        chosen = [options_of(record) for record in self.done or self._failed]
        own = own_options(used := Counter(chosen))
        shown = [
            {**cards[key], **_facts(record), "id": key, "own": own[options]}
            for key, record, options in zip(ids, self.done, chosen, strict=False)
        ]
        scores = [score for key in ids if (score := cards[key]["score"]) is not None]
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True)
        templates.filters["grouped"] = "{:,}".format
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and unsorted: views have an order
        return templates.get_template("report.html").render(
            title=text(os.path.basename(os.path.abspath(self._out))),
            date=self._date,
            folder=REPORT_FOLDER,
            unfinished=self.unfinished,
            cards=shown,
            failed=len(self._failed),
            failures=group_failures(self._failed),
            settings=used.most_common(),
            mean_score=sum(scores) / len(scores) if scores else None,
        )


def _take_some(waiting: deque[Record], most: int) -> list[Record]:
    return [waiting.popleft() for _ in range(min(max(most, 1), _TASK_IMAGES))]


def _make_some(out: str, records: list[Record]) -> list[Card]:
    return [make_card(out, record) for record in records]


def _facts(record: Record) -> dict[str, Any]:
    plane = Plane.of(record)
    return {
        "name": text(record["name"]),
        "path": text(record["input"]),
        "shape": describe(plane.image_shape),
        "plane": plane.describe(),
        "count": record["superpixels"],
        "saved": {kind: "./" + quote(os.fsencode(path)) for kind, path in record["outputs"].items()},
    }


def _remove_unused(folder: Path, used: set[str]) -> None:
    """The files of results that are gone, and the scratch space of a report that was killed."""
    for name in os.listdir(folder):
        if name.startswith(SCRATCH_PREFIX) or ((found := OWN_FILE.fullmatch(name)) and found[1] not in used):
            system.remove(str(folder / name))
