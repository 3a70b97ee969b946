"""The only module that touches the terminal. Records go to stdout; everything for people goes to stderr."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from slic_cli import system

# Control characters, bidirectional overrides and undecodable bytes: a file name must not steer the terminal.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR = "{l_bar}{bar}| {n:.6g}/{total} [{elapsed}<{remaining}, {rate_fmt}{postfix}]"


class ClosedPipeError(Exception):
    """Whoever read stdout has stopped, as `head` does."""


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: _escape(found[0]), text)


def _escape(character: str) -> str:
    is_byte = "\udc80" <= character <= "\udcff"
    return f"\\x{ord(character) - 0xDC00:02x}" if is_byte else character.encode("unicode_escape").decode()


class Console:
    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._done = 0

    def say(self, message: str) -> None:
        if not self._quiet:
            self._write(printable(message))

    def error(self, message: str) -> None:
        label = "error:" if os.environ.get("NO_COLOR") else click.style("error:", fg="red")
        self._write(f"{label} {printable(message)}")

    def _write(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        click.echo(line, err=True)

    def print(self, line: str, *, flush: bool = True) -> None:
        if self._bar is not None and sys.stdout.isatty():
            self._bar.clear()
        try:
            print(line, flush=flush)
        except OSError as error:
            if system.is_closed_pipe(error):
                raise ClosedPipeError from error
            raise

    def emit(self, record: dict[str, Any], *, flush: bool = True) -> None:
        self.print(json.dumps(record), flush=flush)

    def show_part(self, share: float, text: str) -> None:
        """Move the bar by that share of the image under way, and say beside it what is being done."""
        if self._bar is not None:
            self._bar.set_postfix_str(printable(text), refresh=False)
            self._bar.update(round(self._done + share, 2) - self._bar.n)

    def _advance(self) -> None:
        self._done += 1
        self.show_part(0, "")

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[], object]]:
        """Gives a function to call after each image."""
        if self._quiet or not sys.stderr.isatty():
            yield lambda: None
            return
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # its thread would keep workers from being forked
        with tqdm(total=total, unit="image", leave=False, dynamic_ncols=True, miniters=0, bar_format=_BAR) as self._bar:
            try:
                yield self._advance
            finally:
                self._bar = None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
