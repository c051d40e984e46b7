"""Printing and saving a result."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.cli.destinations import check_folder
from truescore.errors import InputError, plural

if TYPE_CHECKING:
    from truescore.api.result import Result
    from truescore.document.details import Report
    from truescore.io.column_reader import TableColumns
    from truescore.report.text import TextOptions

_WIDTH_OF_A_PIPE = 120


@dataclass(frozen=True)
class OutputOptions:
    """The flags that say how a command shows its result."""

    json: bool = False
    markdown: bool = False
    html: Path | None = None
    details: bool = False
    mistakes: int = 0
    importances: bool = False
    mlflow: bool = False
    across: str | None = None
    table: Path | None = None
    charts: Path | None = None

    def __post_init__(self) -> None:
        if self.json and self.markdown:
            raise InputError("--json and --markdown both go to standard output. Choose one.")
        if self.table:
            from truescore.api.paper import format_of

            format_of(self.table)
        if self.charts:
            check_folder(self.charts)
        if self.mlflow:
            from truescore.api.mlflow_runs import import_mlflow

            with redirect_stdout(sys.stderr):
                import_mlflow()

    def slicing(self, by: list[str] | None) -> list[str]:
        """Return the columns to slice by, which include the column of sites."""
        columns = by or []
        return columns if self.across is None or self.across in columns else [*columns, self.across]

    def report(self, result: "Result", loaded: "TableColumns | None" = None, **extras: Any) -> "Report":
        """Build the result's report, with the lines and notes of its file. `extras` are fields of `Extras`."""
        from truescore.api.result import report_of
        from truescore.document.details import Extras

        if loaded:
            extras |= {"line": loaded.line, "notes": loaded.notes}
        command = shlex.join(["truescore", *sys.argv[1:]])
        has_charts = bool(self.json or self.mlflow or self.html or self.table or self.charts)
        return report_of(result, Extras(has_charts, command=command, across=self.across, **extras))

    def show(
        self, report: "Report", saves: Mapping[Path | None, Callable[[Path], None]] = {}, model: Any = None
    ) -> None:
        """Write the files and then print the report. A file that fails costs none of the other outputs.

        The files come first, since the reader of a pipe may leave early. Logging comes last, with any `model`, since a
        server may keep the command waiting.
        """
        writers = [partial(save, path) for path, save in saves.items() if path]
        failures = []
        for write in [
            *writers,
            *(partial(save, report) for save in (self.save_page, self._save_table, self._save_charts)),
        ]:
            try:
                write()
            except Exception as error:
                failures.append(error)
        self._print(report)
        try:
            self.log(report, model)
        except InputError as error:
            failures.append(error)
        for failure in failures:
            if not isinstance(failure, InputError):
                raise failure
        if failures:
            raise InputError("\n".join(map(str, failures)))

    def _print(self, report: "Report") -> None:
        from rich.console import Console

        from truescore.report.text import terminal_view

        if not self.json and not self.markdown and sys.stdout.isatty():
            console = Console()
            console.print(terminal_view(report, console.width, self._text_options()))
            return
        try:
            print(self._as_text(report), flush=True)
        except BrokenPipeError:
            # The exit status must go on saying whether the rules hold.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def _text_options(self) -> "TextOptions":
        from truescore.report.text import TextOptions

        hint = "Add --details for everything" + ("." if self.html else ", or --html FILE for a page to send on.")
        return TextOptions(self.details, self.mistakes, self.importances, hint)

    def _as_text(self, report: "Report") -> str:
        from truescore.api.result import as_json
        from truescore.report.markdown import markdown
        from truescore.report.text import plain_text

        if self.json:
            return json.dumps(as_json(report), allow_nan=False)
        return markdown(report) if self.markdown else plain_text(report, _WIDTH_OF_A_PIPE, self._text_options())

    def log(self, report: "Report", model: Any = None) -> None:
        """Log the report and any model to MLflow, if that was asked for."""
        if self.mlflow:
            from truescore.api.mlflow_runs import log_report

            log_to_mlflow(partial(log_report, report, model))

    def save_page(self, report: "Report") -> None:
        from truescore.api.result import save_page

        if self.html:
            save_page(report, self.html)
            print(f"Wrote {self.html.expanduser().absolute()}", file=sys.stderr)

    def _save_table(self, report: "Report") -> None:
        from truescore.api.paper import save_paper_table

        if self.table:
            save_paper_table(report, self.table)
            print(f"Wrote {self.table.expanduser().absolute()}", file=sys.stderr)

    def _save_charts(self, report: "Report") -> None:
        if self.charts:
            from truescore.api.plots import Plots
            from truescore.api.sources import Recorded
            from truescore.document.shown import as_shown

            paths = Plots(Recorded(as_shown(report))).save(self.charts)
            print(f"Wrote {plural(len(paths), 'file')} to {self.charts.expanduser().absolute()}", file=sys.stderr)


def log_to_mlflow(log: Callable[[], str]) -> None:
    """Call a function that logs a run and returns its id. MLflow's printing is kept off standard output."""
    try:
        with redirect_stdout(sys.stderr):
            print(f"Logged to MLflow run {log()}")
    except Exception as error:
        raise InputError(
            f"Logging to MLflow failed ({type(error).__name__}: {error}). Check MLFLOW_TRACKING_URI and MLflow's other "
            "variables. The other outputs are not affected."
        ) from error


def mistakes_to_list(asked: int | None, by: Sequence[str] | None, has_details: bool) -> int:
    """Return how many mistakes to list. Someone who slices is looking for them, and gets five in the details."""
    if asked is not None:
        return asked
    return 5 if by and has_details else 0


def exit_status(report: "Report") -> int:
    """Return 1 if a rule or a threshold was not shown to hold or a monitored model is worse than promised, else 0."""
    threshold = report.document.threshold
    final = report.document.final_model
    is_uncertified = (threshold is not None and threshold.value is None) or (final is not None and not final.expected)
    return int(is_uncertified or report.document.is_worse_than_promised or not all(report.document.requirements))
