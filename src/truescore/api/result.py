"""What every result can do with its document: print it, save it, draw it."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.api.document import FORMAT, strict
from truescore.data.atomic import saving
from truescore.errors import InputError, arg
from truescore.report.markdown import markdown
from truescore.report.text import plain_text
from truescore.report.wording import Document

if TYPE_CHECKING:
    from truescore.report.plots import Plots


class Result:
    def __init__(self, document: Document) -> None:
        self._document = document

    def summary(self) -> Document:
        """The document without what only charts need."""
        return self._document

    def to_dict(self) -> Document:
        """The whole result as strict JSON data."""
        return dict(strict(self._document))

    def save_json(self, path: str | os.PathLike[str]) -> None:
        with saving(path) as file:
            file.write(json.dumps(self.to_dict(), allow_nan=False).encode())

    def to_markdown(self) -> str:
        """A comment for a pull request."""
        return markdown(self.summary())

    def to_html(self, *, show_ids: bool = False) -> str:
        from truescore.report.page import page

        return page(self.with_ids(self.to_dict()) if show_ids else self.to_dict())

    def save_html(self, path: str | os.PathLike[str], *, show_ids: bool = False) -> None:
        """Write the report: one file that needs no network. `show_ids` names the listed rows by their ids."""
        content = self.to_html(show_ids=show_ids).encode(errors="replace")
        with saving(path) as file:
            file.write(content)

    @cached_property
    def plot(self) -> "Plots":
        """The page's charts, each drawn on matplotlib axes: `result.plot.roc(ax=None)`."""
        from truescore.report.plots import Plots

        return Plots(self.to_dict(), self.row_records)

    def row_records(self, rows: Any, model: str | None = None) -> list[Document]:
        """Any rows, in the form of the document's mistakes."""
        raise InputError("A saved result holds only its most confident mistakes. Evaluate the data to see other rows.")

    def with_ids(self, document: Document) -> Document:
        """This result's document, with the id of each row that it lists."""
        raise InputError(f"This result has no ids to show. Give them as {arg('row_id')}.", argument="row_id")

    def __repr__(self) -> str:
        return plain_text(self.summary())

    def _repr_html_(self) -> str:
        from truescore.report.page import notebook_view

        return notebook_view(self.summary())


def load(path: str | os.PathLike[str]) -> Result:
    """A result saved with `--json` or `save_json`. It prints, plots and writes its page without the data."""
    remedy = "Save one with --json or save_json."
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror}. {remedy}') from None
    except (ValueError, RecursionError) as error:
        raise InputError(f'"{path}" is not valid JSON ({error}). {remedy}') from None
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f'"{path}" is not a truescore result. {remedy}')
    if document["format"] != FORMAT:
        raise InputError(
            f'"{path}" has format {document["format"]}, and this version reads format {FORMAT}. Upgrade truescore.'
        )
    try:
        plain_text(document)
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise InputError(
            f'"{path}" is not a whole truescore result ({type(error).__name__}: {error}). {remedy}'
        ) from None
    return Result(document)
