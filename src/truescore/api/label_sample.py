"""`sample_to_label`, which the command `truescore sample` shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from truescore.api.items import with_item_columns
from truescore.api.types import ByModel, Column, FilePath, Shaped, Table
from truescore.errors import check_whole
from truescore.io.source import ReadOptions
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.label_sample import drawn_sample


def sample_to_label(
    score: ByModel | Shaped | str | None = None,
    model: Column | str | None = None,
    item: Column | str | None = None,
    *,
    size: int = 50,
    data: Table | Sequence[FilePath] | None = None,
    human: ByModel | Shaped | str | None = None,
    human_labels: Table | None = None,
    shared_items: bool = False,
    random_state: int = 0,
) -> pl.DataFrame:
    """Draw a random sample of answers for people to label, so that their labels can correct a judge's scores.

    The frame has a row for each model and sampled item, with the question and the answer where `data` has them. It
    does not show the judge's scores. Fill in its column "human", and give it to `evaluate_items` as `human_labels`.

    Args:
        size: The number of items, including those of any earlier sample. Every model gets the same items.
        human: The column of the labels so far, in `human_labels` or else beside the scores.
        human_labels: An earlier sample to top up. Its rows and labels are kept.

    The other arguments are those of `evaluate_items`.

    Example:
        >>> sample_to_label({"old": [1, 0, 1, 1], "new": [1, 1, 0, 1]}, size=2).columns
        ['model', 'item', 'human', 'label_id']
    """
    inputs = ItemInputs(score, model, item, None, None, None, None, shared_items, human=human)
    return sample_of_inputs(inputs.with_labels(human_labels, ReadOptions()), data, ReadOptions(), size, random_state)


def sample_of_inputs(inputs: ItemInputs, data: Any, options: ReadOptions, size: int, seed: int) -> pl.DataFrame:
    """Read item scores from any source, and draw the sample."""
    check_whole("size", size, 1)
    check_whole("random_state", seed, 0)
    return drawn_sample(with_item_columns(replace(inputs, needs_texts=True), data, options), size, seed)
