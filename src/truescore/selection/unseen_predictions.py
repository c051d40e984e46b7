"""One prediction for each row, by a model that was neither fitted nor chosen on that row, nor on any later row."""

from collections.abc import Sequence

import numpy as np

from truescore.data.arrays import Codes, Floats, Rows
from truescore.data.output import LONE_MODEL
from truescore.data.predictions import Predictions
from truescore.errors import InputError, arg
from truescore.fitting.schemes import Scheme
from truescore.fitting.splits import Split, trains_on_the_future
from truescore.selection.cross_validation import sample_of
from truescore.selection.dataset import Dataset
from truescore.selection.fold_models import folds_to_average
from truescore.selection.refitting import Refitting, predicted_on

# This many rows fix a coverage to within about 0.3 points, so more would only cost time and memory.
_MOST_ROWS = 50_000
_MOST_PARTS = 5


def unseen_predictions(refitting: Refitting, model_name: str, known: Predictions | None) -> Predictions:
    """Return the out-of-fold predictions of LONE_MODEL, once for each row. Their `folds` are at most five parts.

    `known` holds the predictions of a study or of a search's outer folds. Without them, or where their folds trained on
    later rows, the model is chosen and fitted again for each fold.
    """
    dataset = refitting.dataset
    if not _are_forward(dataset, refitting.splits):
        known = _predicted_again(refitting, model_name, _forward_splits(refitting))
    elif known is None:
        known = _predicted_again(refitting, model_name, folds_to_average(refitting))
    assert known.positions is not None and known.folds is not None
    # Repeats would count a row several times, and their mean would err less than one model does.
    kept = np.sort(sample_of(np.unique(known.positions, return_index=True)[1], _MOST_ROWS))
    rows = known.positions[kept]
    values: Floats = known.models[model_name]["values"][kept]
    parts = _parts(dataset, rows, known.folds.codes[kept])
    masks = {int(part): parts == part for part in np.unique(parts)}
    tests = {part: rows[mask] for part, mask in masks.items()}
    return dataset.out_of_fold(tests, {LONE_MODEL: {part: {"values": values[mask]} for part, mask in masks.items()}})


def _are_forward(dataset: Dataset, splits: Sequence[Split]) -> bool:
    """Say whether no split trains on a row that is later than one of its test rows. That is so without times."""
    time = dataset.facts.time
    return time is None or not any(trains_on_the_future(split, time.codes) for split in splits)


def _forward_splits(refitting: Refitting) -> list[Split]:
    """Return the usual folds forward in time, for a study whose own folds ignored the order."""
    try:
        return refitting.dataset.splits(Scheme("time"), refitting.settings.seed).splits
    except InputError as error:
        raise InputError(
            f"With {arg('time')}, prediction intervals need folds that go forward in time. {error}", argument="interval"
        ) from None


def _predicted_again(refitting: Refitting, model_name: str, splits: Sequence[Split]) -> Predictions:
    """Predict each split's test rows with a model that was fitted, and after a search chosen, on its training rows."""
    dataset = refitting.dataset
    by_fold = {}
    for fold, split in enumerate(splits):
        candidate = refitting.candidates[model_name]
        if refitting.rechoosing:
            candidate = refitting.rechoosing(split, refitting)[0]
        by_fold[fold] = predicted_on(candidate, dataset, split)
    return dataset.out_of_fold({fold: split.test for fold, split in enumerate(splits)}, {model_name: by_fold})


def _parts(dataset: Dataset, rows: Rows, folds: Codes) -> Rows:
    """Merge the folds into at most five parts. A single fold is divided instead, by any times, or else any groups."""
    time = dataset.facts.time
    groups = dataset.facts.groups
    units: Codes | Rows = folds
    if not np.ptp(folds):
        by = (column.codes[rows] for column in (time, groups) if column and np.ptp(column.codes[rows]))
        units = next(by, rows)
    ranks = np.unique(units, return_inverse=True)[1]
    # Neighbours in time stay together. Other neighbours are dealt out, since a table may be sorted by its target.
    return np.asarray(ranks * _MOST_PARTS // (ranks.max() + 1) if time else ranks % _MOST_PARTS)
