"""What a person needs in order to label a sample: its texts, and the columns that tell it from its item's others."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from truescore.io.table import FileTable

# In a table of samples, these columns go by a prefix and their own name.
REPEAT, TEXT = "(repeat) ", "(text) "
_REPEAT_NAMES = ("epoch", "trial", "attempt", "repeat", "sample", "sample_idx", "run", "seed")
_ASKED_NAMES = ("question", "prompt", "problem", "input", "instruction", "target", "reference", "expected", "gold")
ANSWER_NAMES = ("answer", "response", "output", "completion", "generation", "prediction", "model_answer")


def table_context(table: FileTable, scores: Collection[str], with_texts: bool) -> dict[str, pl.Series]:
    """Return a table's columns that number an item's samples, and if asked those of questions and answers."""
    prefixes = dict.fromkeys(_REPEAT_NAMES, REPEAT)
    if with_texts:
        # Where each model has a column of scores, a column of answers belongs to no model in particular.
        prefixes |= dict.fromkeys([*_ASKED_NAMES, *(ANSWER_NAMES if len(scores) < 2 else ())], TEXT)
    names = [name for name in table.names if name.lower() in prefixes and name not in scores]
    return {
        prefixes[name.lower()] + name.lower(): as_text(table, name)
        for name in names
        if not table.raw(name).dtype.is_nested()
    }


def text_columns(texts: Sequence[Mapping[str, str | None]]) -> dict[str, pl.Series]:
    """Return the columns for a tool's samples, given each sample's texts by name."""
    return {TEXT + name: pl.Series([sample[name] for sample in texts], dtype=pl.String) for name in texts[0]}


def as_text(table: FileTable, name: str) -> pl.Series:
    """Return a column as text, spelled as in the table."""
    return table.feature(name, as_text=True)
