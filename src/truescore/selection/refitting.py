"""What a study or a search keeps, so that its models can be fitted again: to explain them, or to ship one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from truescore.data.arrays import Rows
from truescore.data.features import raw_columns
from truescore.engine.settings import Settings
from truescore.errors import InputError
from truescore.fitting.fingerprint import Uncacheable, fingerprint
from truescore.fitting.models import reads_tables
from truescore.fitting.problem import Candidate, Problem, is_pairwise, row_count, take_rows
from truescore.fitting.splits import Split
from truescore.formulas.metric import Metric
from truescore.selection.dataset import Dataset

_WITNESSES = 200


@dataclass(frozen=True, eq=False)
class Refitting:
    dataset: Dataset
    splits: Sequence[Split]
    candidates: Mapping[str, Candidate]
    metric: Metric
    settings: Settings
    n_jobs: Any
    # By "groups" and "sample_weight", the name of the column, if they came from one.
    columns: Mapping[str, str | None]
    # Of the table as it was scored.
    witness: str | None
    # For a search: the winner, and its settings, where a split's test rows have no say.
    rechoosing: Callable[[Split, "Refitting"], tuple[Candidate, Mapping[str, Any]]] | None = None

    def checked(self) -> "Refitting":
        if witness_of(self.dataset) != self.witness:
            raise InputError(
                "The table was changed in place after it was scored. Run this again on it, or pass a copy.",
                argument="X",
            )
        return self

    def distinct_splits(self) -> list[Split]:
        """The first ones, up to where a row would be tested again."""
        is_tested, kept = np.zeros(self.splits[0].rows, bool), []
        for split in self.splits:
            if is_tested[split.test].any():
                break
            is_tested[split.test] = True
            kept.append(split)
        return kept or [self.splits[0]]

    def used_columns(self, model: str) -> dict[str, int]:
        """The raw columns with their positions, but for those that the built-in preparation leaves out."""
        base = self.candidates[model].base
        ignored = base[0].ignore if reads_tables(base) else ()
        if is_pairwise(base):
            return {}
        return {name: at for at, name in enumerate(raw_columns(self.dataset.X)) if name not in ignored}


def witness_of(dataset: Dataset) -> str | None:
    """A sample of the rows shows a table that was sorted, cut or rescaled. A copy would double the memory."""
    rows = row_count(dataset.X) or 0
    with suppress(Uncacheable):
        return fingerprint(rows, take_rows(dataset.X, np.arange(0, rows, rows // _WITNESSES + 1))).digest
    return None


def fitted_on(candidate: Candidate, problem: Problem, rows: Rows) -> Any:
    """In this process, since the fitted model itself is wanted."""
    estimator = candidate.build()
    X = problem.features(rows, rows, is_pairwise(estimator))
    estimator.fit(X, take_rows(problem.y, rows), **problem.fit_arguments(estimator, rows))
    return estimator
