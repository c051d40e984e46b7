"""The request that every reader of item scores takes, and the table of samples that it returns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
import polars as pl

from truescore.errors import InputError, arg, check_choice, if_flag, listing, unknown
from truescore.io.items.other_columns import field_others
from truescore.io.source import ReadOptions

# The columns that every `Samples.table` has. Those to slice by follow, under the names that were asked for.
MODEL, ITEM, SCORE = "(model)", "(item)", "(score)"
# A table's ids are also kept in their own types, in columns whose names start so. They then sort as a frame's do.
TYPED_ID = "(id)"
GROUP = "(group)"
# A hash of what the item asks, where a tool's files show that.
CONTENT = "(content)"
# The sample's file, where that holds only one model, and the run of a tool that wrote several such files.
FILE, RUN = "(file)", "(run)"
# The score of the sample's item, where a tool sums up an item's samples by something other than their mean.
REDUCED = "(reduced)"
# The score that a person gave the sample, which is null where nobody did.
HUMAN = "(human)"
# The sample's training run, and the start of the name of each column that looks like a seed and has no role.
TRAINING_RUN, SEED = "(training run)", "(seed) "
# As the name of the runs' column, this word makes each of a model's files a run.
EACH_FILE = "file"
Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class ItemRequest:
    """The columns or fields that the user named. Those that are not named are inferred where that is evident."""

    # Each model's column. A score that names no model is under `LONE_MODEL`.
    scores: Mapping[str, str]
    model: str | None
    items: Sequence[str]
    group: str | None
    by: Sequence[str]
    options: ReadOptions
    # Whether the models of a wide table may lack scores of some items.
    may_have_gaps: bool = False
    # Whether the models are to be ranked. A missing score is then kept, as the model's failure.
    is_ranked: bool = False
    # The column of human labels, or each model's column of them.
    human: str | Mapping[str, str] | None = None
    # Whether to read the columns that tell an item's samples apart, and whether to read questions and answers too.
    needs_repeats: bool = False
    needs_texts: bool = False
    # The column or field of training runs, or `EACH_FILE`.
    run: str | None = None
    # The further columns or fields to read for a search for weak spots, or True for all.
    explore: bool | Sequence[str] = False

    @property
    def human_columns(self) -> list[str]:
        """The names of all columns of human labels."""
        return list(self.human.values() if isinstance(self.human, Mapping) else filter(None, [self.human]))


@dataclass(frozen=True)
class Samples:
    """A table with a row for each score that a model got on an item, and what was learned in reading it."""

    table: pl.DataFrame
    # What the score is called, where a tool names it.
    score: str | None = None
    notes: Sequence[str] = field(default_factory=list)
    is_lower_better: bool = False
    has_data_sets: bool = False
    # If the samples come from one table, its number of rows.
    table_rows: int | None = None
    # Why each of some columns could not be read for a search for weak spots.
    unreadable: Mapping[str, str] = field(default_factory=dict)


def choose_score(request: ItemRequest, names: Sequence[str], title: str) -> str:
    """Return the score that the user asked for among the `names` that a tool wrote, or else the only one."""
    if len(request.scores) > 1 or request.model or request.items:
        raise InputError(
            f"The models and items are already named in {title}. Leave out {arg('model')} and {arg('item')}, and give "
            f"only one {arg('score')}.",
            argument="score",
        )
    if request.scores:
        (wanted,) = request.scores.values()
        # lm-evaluation-harness adds a filter, which need not be named if the metric has only one.
        matches = [wanted] if wanted in names else [name for name in names if name.partition(",")[0] == wanted]
        if not matches:
            raise unknown(f"score in {title} named", wanted, names, argument="score")
        names = matches
    if len(names) > 1:
        raise InputError(
            f"There are several scores in {title}: {listing(names)}. Choose one with {arg('score')}.", argument="score"
        )
    return names[0]


def humans_of_models(human: Any, models: Sequence[str]) -> dict[str, Any]:
    """Return each model's column of human labels, for models that have a column of scores each."""
    if not isinstance(human, Mapping):
        if len(models) > 1:
            form = if_flag("human", f"{arg('human')} MODEL=COL for each model", f"{arg('human')} as {{model: column}}")
            raise InputError(
                f"A human label is about one model's answer, so each of {listing(models, 4)} needs a column of human "
                f"labels. Give {form}.",
                argument="human",
            )
        return {models[0]: human}
    for model in human:
        check_choice("human", str(model), models, "model named")
    return {str(model): column for model, column in human.items()}


def field_columns(records: Sequence[Mapping[str, Any]], request: ItemRequest, title: str) -> dict[str, pl.Series]:
    """Return the columns of the slices and the groups, taken from each sample's record of fields."""
    known = list(dict.fromkeys(name for record in records for name in record))
    wanted = {name: name for name in request.by} | ({GROUP: request.group} if request.group else {})
    wanted |= {TRAINING_RUN: request.run} if request.run and request.run != EACH_FILE else {}
    columns = {}
    for column, name in wanted.items():
        check_choice("by", name, known, f"field in {title} named")
        values = (record.get(name) for record in records)
        columns[column] = pl.Series(
            [str(value) if isinstance(value, list | dict) else value for value in values], strict=False
        )
    for name in () if isinstance(request.explore, bool) else request.explore:
        check_choice("explore", name, known, f"field in {title} named")
    return columns | field_others(records, request.explore)


def parse_json(text: bytes, schema: type[Parsed], place: str) -> Parsed:
    """Parse JSON into the type `schema`, or refuse it as damaged, naming its `place`."""
    try:
        # Python's own reader takes the NaN that these tools write.
        return msgspec.convert(json.loads(text), schema)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{place} is damaged, or is not in the format that the file's name suggests: {error}. Write or copy the "
            "file again."
        ) from None
