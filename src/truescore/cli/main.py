"""The `truescore` command, and its exit statuses."""

import io
import os
import sys
import traceback
from typing import Annotated

import typer

from truescore.cli.cache import cache
from truescore.cli.cv import cv
from truescore.cli.demo import demo
from truescore.cli.evaluate import evaluate
from truescore.cli.flags import FLAG_TERMS, Command
from truescore.cli.items import items
from truescore.cli.monitor import monitor
from truescore.cli.plan import plan
from truescore.cli.predict import predict
from truescore.cli.report import report
from truescore.cli.retrieval import retrieval
from truescore.cli.sample import sample
from truescore.cli.search import search
from truescore.cli.startup import loading
from truescore.cli.survival import survival
from truescore.cli.threshold import threshold
from truescore.document.wording import STAND_INS
from truescore.errors import InputError, speaking_in
from truescore.version import VERSION

BAD_INPUT, FAILURE = 2, 3

app = typer.Typer(
    name="truescore",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command, module in (
    (demo, "api.search"),
    (evaluate, "api.evaluate"),
    (threshold, "api.evaluate"),
    (items, "api.items"),
    (sample, "api.label_sample"),
    (retrieval, "api.retrieval"),
    (survival, "api.survival"),
    (cv, "api.cross_validation"),
    (search, "api.search"),
    (predict, "api.predicting"),
    (monitor, "api.monitoring"),
    (plan, "api.planning"),
    (report, "api.loading"),
    (cache, "fitting.cache"),
):
    app.command(cls=Command)(loading(f"truescore.{module}", command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"truescore {VERSION}")
        raise typer.Exit


@app.callback()
def truescore(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """How good is my model, really? Start with: truescore demo

    Exit status: 0 success; 1 a rule was not shown to hold; 2 bad input or usage; 3 an unexpected failure.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=STAND_INS)
    try:
        with speaking_in(FLAG_TERMS):
            # A quoted glob names one table, so it must reach the reader as it is.
            app(windows_expand_args=False)
    except InputError as error:
        _fail(str(error), BAD_INPUT)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in polars is no Exception, and must not exit with the gate's 1.
        if os.environ.get("TRUESCORE_DEBUG"):
            traceback.print_exc()
        _fail(f"Unexpected {type(error).__name__}: {error}. Set TRUESCORE_DEBUG=1 to see where.", FAILURE)


def _fail(message: str, status: int) -> None:
    from truescore.document.wording import printable

    print("Error:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
    sys.exit(status)
