"""Printing and saving a result, in the command line's own terms."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.errors import InputError

if TYPE_CHECKING:
    from truescore.api.result import Result
    from truescore.data.files.prediction_file import Loaded
    from truescore.report.wording import Document

_FLAGS = {
    "y_true": "--truth",
    "y": "--target",
    "y_pred": "--pred",
    "y_score": "--score",
    "pos_label": "--positive",
    "sample_weight": "--weight",
    "counts": "--count",
    "groups": "--group",
    "costs": "--cost",
    "labels": "--proba",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "X": "The table",
    "param_grid": "--grid",
    "nested=False": "--no-nested",
    'cv="shuffled"': "--cv shuffled",
    'cv="stratified"': "--cv stratified",
}


_SAME_NAME = "by cache confidence cv fold folds gap intervals log_target maximize n_iter repeats require row_id rule"
_SAME_NAME += " score_type task test_size threshold time"
_FLAGS |= {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME.split()}


def in_flags(message: str, loaded: "Loaded | None" = None) -> str:
    """A library message with flags for its argument names, and lines of the file for its positions."""
    message = re.sub(r'`([\w="]+)`', lambda match: _FLAGS.get(match[1], match[0]), message)
    if loaded is None:
        return message
    return re.sub(r"at position (\d+)", lambda match: f"on {loaded.place} {loaded.line(int(match[1]))}", message)


@contextmanager
def speaking_of(loaded: "Loaded") -> Iterator[None]:
    """Errors inside name lines of the file, not positions."""
    try:
        yield
    except InputError as error:
        raise InputError(in_flags(str(error), loaded)) from error


def check_destinations(sources: Sequence[str | Path | None], *paths: Path | None) -> None:
    """Refuse a bad path before the work, not after it."""
    taken = [Path(source).expanduser().resolve() for source in sources if source]
    for path in filter(None, paths):
        full = path.expanduser().resolve()
        if full in taken:
            raise InputError(
                f'Writing "{path}" would overwrite a file that this command reads or writes. Choose another path.'
            )
        if full.is_dir() or not full.parent.is_dir():
            raise InputError(
                f'Cannot write "{path}": it is a folder, or its folder does not exist. Choose another path.'
            )
        taken.append(full)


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
        return dict(_reworded(document))

    def show(self, document: "Document", saves: Mapping[Path | None, Callable[[Path], None]] = {}) -> None:
        """Files first, since the reader of a pipe may leave early; but a file that fails does not cost the printout."""
        try:
            for path, save in saves.items():
                if path:
                    save(path)
            self.save_page(document)
        finally:
            self._print(document)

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


def _reworded(value: Any, prose: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _reworded(item, key in ("message", "reason", "notes", "summary", "description"))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_reworded(item, prose) for item in value]
    return in_flags(value) if prose and isinstance(value, str) else value


def exit_status(document: "Document") -> int:
    unmet = any(rule["result"] != "holds" for rule in document.get("requirements", []))
    return int(unmet or document.get("threshold", {"value": 0})["value"] is None)
