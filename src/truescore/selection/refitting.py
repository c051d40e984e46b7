"""What a study or a search keeps, so that its models can be fitted again: to explain them, or to ship one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.data.arrays import Categorical, Rows
from truescore.data.features import raw_columns
from truescore.engine.settings import Settings
from truescore.errors import InputError
from truescore.fitting.fingerprint import Uncacheable, fingerprint
from truescore.fitting.models import reads_tables
from truescore.fitting.native_threads import threads_for
from truescore.fitting.problem import Candidate, Problem, is_pairwise, row_count, take_rows
from truescore.fitting.readers import Arrays, Fitted, reference_rows
from truescore.fitting.splits import Split
from truescore.formulas.metric import Metric
from truescore.selection.dataset import Dataset

_HASHED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Refitting:
    """The data, splits, models and settings of a finished study or search, kept so that it can fit again."""

    dataset: Dataset
    splits: Sequence[Split]
    candidates: Mapping[str, Candidate]
    metric: Metric
    settings: Settings
    n_jobs: Any
    # This maps "groups" and "sample_weight" to the name of the column that each came from, if any.
    columns: Mapping[str, str | None]
    # This hash of some rows of X, as it was scored, shows later changes in place.
    table_hash: str | None
    # The columns that the rows were sliced by.
    by: Mapping[str, Categorical]
    # After a search, this returns the winner and its settings when a split's test rows have no say.
    rechoosing: Callable[[Split, "Refitting"], tuple[Candidate, Mapping[str, Any]]] | None = None

    def checked(self) -> "Refitting":
        """Return self, or raise an InputError if the table was changed in place since it was scored."""
        if hash_of_table(self.dataset) != self.table_hash:
            raise InputError(
                "The table was changed in place after it was scored. Cross-validate or search again on the changed "
                "table, or pass a copy next time.",
                argument="X",
            )
        return self

    def distinct_splits(self) -> list[Split]:
        """Return the first splits, up to the one that would test a row for the second time."""
        is_tested = np.zeros(self.splits[0].rows, bool)
        kept = []
        for split in self.splits:
            if is_tested[split.test].any():
                break
            is_tested[split.test] = True
            kept.append(split)
        return kept or [self.splits[0]]

    def used_columns(self, model: str) -> dict[str, int]:
        """Return {name: position} of the raw columns, without those that the model's built-in preparation ignores."""
        base = self.candidates[model].base
        ignored = base[0].ignore if reads_tables(base) else ()
        if is_pairwise(base):
            return {}
        return {name: position for position, name in enumerate(raw_columns(self.dataset.X)) if name not in ignored}


def hash_of_table(dataset: Dataset) -> str | None:
    """Return a hash of about 200 rows of X, to detect later changes in place, or None if they cannot be hashed.

    That shows a table that was sorted, cut or rescaled, where keeping a copy would double the memory.
    """
    rows = row_count(dataset.X) or 0
    with suppress(Uncacheable):
        return fingerprint(rows, take_rows(dataset.X, np.arange(0, rows, rows // _HASHED_ROWS + 1))).digest
    return None


def fitted_on(candidate: Candidate, problem: Problem, rows: Rows) -> Any:
    """Build the candidate, fit it on these rows in this process, and return the fitted estimator."""
    estimator = candidate.build()
    X = problem.features(rows, rows, is_pairwise(estimator))
    with threads_for(estimator, X):
        estimator.fit(X, take_rows(problem.y, rows), **problem.fit_arguments(estimator, rows))
    return estimator


def predicted_on(candidate: Candidate, dataset: Dataset, split: Split) -> Arrays:
    """Fit the candidate on the split's training rows, and return its predictions for the test rows."""
    problem = dataset.problem
    estimator = fitted_on(candidate, problem, split.train)

    def facing(rows: Rows) -> Fitted:
        X = problem.features(rows, split.train, is_pairwise(estimator))
        return Fitted.as_a_whole(estimator, X, take_rows(problem.y, rows))

    fitted = replace(facing(split.test), on_training_rows=lambda: facing(reference_rows(split.train)))
    with threads_for(estimator, problem.X, len(split.test)):
        return dataset.learning.reader().read(fitted)
