"""The `slic` command, and the one place where errors and signals become exit statuses."""

import gc
import os
import signal
import sys
import threading
from dataclasses import fields
from typing import NoReturn

import click

from slic_cli import __version__, system
from slic_cli.cli.compare import compare
from slic_cli.cli.console import ClosedPipeError, Console
from slic_cli.cli.declared import option_name
from slic_cli.cli.paint import paint
from slic_cli.cli.report import report
from slic_cli.cli.segment import segment
from slic_cli.errors import RunError, SettingError, UsageError
from slic_cli.settings import Settings

BAD_USAGE, CANNOT_GO_ON, CLOSED_PIPE = 2, 3, 141
_STOP_SECONDS = 1.7
_THREAD_LIMITS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        """Runs inside Click's own handling, which would give a closed pipe the status 1."""
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, ClosedPipeError):
            _silence_output()
            sys.exit(CLOSED_PIPE)
        except SettingError as error:
            _fail(f"{_typed_name(error.name)} {error.problem}", BAD_USAGE)
        except UsageError as error:
            _fail(str(error), BAD_USAGE)
        except (RunError, OSError) as error:
            _fail(str(error), CANNOT_GO_ON)
        except MemoryError:
            _fail("there is not enough memory", CANNOT_GO_ON)


@click.group(
    cls=Group, commands=[segment, compare, report, paint], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="slic")
def slic() -> None:
    """Turn folders of images into exactly K SLIC superpixels.

    \b
    Examples:
      slic segment imgs/ -k 300 -m 10 --out results/
      slic compare imgs/
      slic report results/
    """


def main() -> None:
    # Set before NumPy loads. The products are too small to gain from threads, and workers already fill the cores.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))
    gc.set_threshold(20_000)  # imports and plans make many objects, and next to no garbage
    for number in system.STOP_SIGNALS:
        signal.signal(number, _stop)
    try:
        slic(prog_name="slic", windows_expand_args=False)  # Click would also expand the pattern of --include
    finally:
        gc.freeze()  # spares the exit a last collection over every module


def _stop(number: int, _frame: object) -> NoReturn:
    """Unwind once, undisturbed by further signals, and against a deadline.

    The clean-up may stall, or never start if this lands in a destructor. The next run then does it.
    """
    for other in system.STOP_SIGNALS:
        signal.signal(other, lambda *_: None)
    sys.unraisablehook = lambda _: None
    deadline = threading.Timer(_STOP_SECONDS, os._exit, [128 + number])
    deadline.daemon = True
    deadline.start()
    sys.exit(128 + number)


def _typed_name(keyword: str) -> str:
    short = next((one.metadata["short"] for one in fields(Settings) if one.name == keyword), None)
    return f"{short}/{option_name(keyword)}" if short else option_name(keyword)


def _fail(message: str, status: int) -> NoReturn:
    Console().error(message)
    _silence_output()
    sys.exit(status)


def _silence_output() -> None:
    """Python flushes both streams on exit, and would complain about one that is closed or full."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
