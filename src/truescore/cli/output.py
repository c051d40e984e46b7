"""Printing and saving a result, in the command line's own terms."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from truescore.errors import InputError

if TYPE_CHECKING:
    from truescore.api.result import Result
    from truescore.files.prediction_file import Loaded
    from truescore.report.wording import Document


@dataclass(frozen=True)
class Output:
    json: bool = False
    markdown: bool = False
    html: Path | None = None
    mistakes: int = 0

    def __post_init__(self) -> None:
        if self.json and self.markdown:
            raise InputError("--json and --markdown both go to standard output. Choose one.")

    def document(self, result: "Result", loaded: "Loaded | None" = None) -> "Document":
        document = result.to_dict() if self.json or self.html else result.summary()
        document["notes"] = [*(loaded.notes if loaded else []), *document["notes"]]
        for row in document.get("mistakes", []) if loaded else []:
            row["line"] = loaded.line(row["row"])  # type: ignore[union-attr]
        if "provenance" in document:
            document["provenance"].setdefault("command", shlex.join(["truescore", *sys.argv[1:]]))
        return document

    def show(self, document: "Document", saves: Mapping[Path | None, Callable[[Path], None]] = {}) -> None:
        """Files first, since the reader of a pipe may leave early. One that fails costs none of the other outputs."""
        writers = [partial(save, path) for path, save in saves.items() if path]
        failures = []
        for write in [*writers, partial(self.save_page, document)]:
            try:
                write()
            except Exception as error:
                failures.append(error)
        self._print(document)
        for failure in failures:
            if not isinstance(failure, InputError):
                raise failure
        if failures:
            raise InputError("\n".join(map(str, failures)))

    def _print(self, document: "Document") -> None:
        from rich.console import Console

        from truescore.report.markdown import markdown
        from truescore.report.text import plain_text, summary

        if self.json or self.markdown or not sys.stdout.isatty():
            text = json.dumps(document, allow_nan=False) if self.json else markdown(document) if self.markdown else None
            try:
                print(text or plain_text(document, 120, self.mistakes), flush=True)
            except BrokenPipeError:
                # The exit status must go on saying whether the rules hold.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            console = Console()
            console.print(summary(document, console.width, self.mistakes))

    def save_page(self, document: "Document") -> None:
        from truescore.api.result import Result

        if self.html:
            Result(document).save_html(self.html)
            print(f"Wrote {self.html.expanduser().absolute()}", file=sys.stderr)


def exit_status(document: "Document") -> int:
    unmet = any(rule["result"] != "holds" for rule in document.get("requirements", []))
    return int(unmet or document.get("threshold", {"value": 0})["value"] is None)
