"""Turn a results folder's manifest into report.html."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from joblib import cpu_count

from slic_cli.batch import manifest
from slic_cli.batch.manifest import REPORT_FOLDER
from slic_cli.batch.processes import process_pool
from slic_cli.batch.records import Record
from slic_cli.batch.store import cannot_write
from slic_cli.errors import RunError, UsageError
from slic_cli.raster import describe
from slic_cli.report.pictures import card_id, make_card

_SIGNATURE = b'<meta name="generator" content="slic">'
_OWN_PICTURE = re.compile(r"([0-9a-f]{20})\.(json|[a-z]+\.jpg)")


class Report:
    def __init__(self, results: str, *, overwrite: bool) -> None:
        self._results, self._path = results, Path(results, "report.html")
        records = [entry.record for _, entry in sorted(manifest.load(results).items())]
        if not records:
            raise UsageError(f"{results} has no {manifest.MANIFEST}: give the --out folder of `slic segment`")
        if not overwrite and self._path.exists() and _SIGNATURE not in self._path.read_bytes()[:500]:
            raise UsageError(f"{self._path} was not written by slic: move it, or use --overwrite")
        self.done = [record for record in records if record["status"] == "done"]
        self._failed = [record for record in records if record["status"] != "done"]

    def write(self, jobs: int | None, advance: Callable[[], object]) -> tuple[Path, Counter[str]]:
        """Returns the page's path, and how often each reason left a card without its score."""
        folder = Path(self._results, REPORT_FOLDER)
        try:
            folder.mkdir(exist_ok=True)
            cards = list(self._cards(jobs, advance))
            temporary = folder / "report.tmp"
            temporary.write_text(self._render(cards), encoding="utf-8")
            temporary.replace(self._path)
            _remove_unused(folder, {card["id"] for card in cards})
        except OSError as error:
            raise cannot_write(self._results, error) from error
        except BrokenExecutor:
            raise RunError("a worker died while making the pictures, perhaps for want of memory: try -j 1") from None
        return self._path, Counter(card["note"] for card in cards if card["note"])

    def _cards(self, jobs: int | None, advance: Callable[[], object]) -> Iterator[dict[str, Any]]:
        # Identical images share their pictures, and only one worker may write them.
        ids = [card_id(record) for record in self.done]
        distinct, made = dict(zip(ids, self.done, strict=True)), {}
        with process_pool(jobs or cpu_count()) as pool:
            cards = pool.map(partial(make_card, self._results), distinct.values(), chunksize=1 + len(distinct) // 500)
            for key, card in zip(distinct, cards, strict=True):
                made[key] = card
                advance()
        for key, record in zip(ids, self.done, strict=True):
            facts = {"name": _text(record["name"]), "shape": describe(record["shape"]), "count": record["superpixels"]}
            yield made[key] | facts | {"id": key}

    def _render(self, cards: list[dict[str, Any]]) -> str:
        settings = Counter(json.dumps(record["settings"]) for record in self.done or self._failed)
        scores = [card["score"] for card in cards if card["score"] is not None]
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        return templates.get_template("report.html").render(
            title=_text(os.path.basename(os.path.abspath(self._results))),
            folder=REPORT_FOLDER,
            cards=cards,
            failures=[(_text(record["input"]), _text(record["error"])) for record in self._failed],
            settings=[(_options(json.loads(chosen)), count) for chosen, count in settings.most_common()],
            superpixels=sum(card["count"] for card in cards),
            mean_score=sum(scores) / len(scores) if scores else None,
        )


def _options(settings: Record) -> list[tuple[str, str]]:
    shown = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in settings.items()}
    return [
        (name, f"{value:g}" if isinstance(value, float) else str(value))
        for name, value in shown.items()
        if value is not None
    ]


def _text(name: str) -> str:
    """A file name that UTF-8 can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _remove_unused(folder: Path, used: set[str]) -> None:
    for name in os.listdir(folder):
        if (found := _OWN_PICTURE.fullmatch(name)) and found[1] not in used:
            (folder / name).unlink()
