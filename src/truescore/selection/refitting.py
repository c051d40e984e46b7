"""What a study or a search keeps, so that its models can be fitted again: to explain them, or to ship one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from truescore.data.arrays import Rows
from truescore.data.features import raw_columns
from truescore.engine.settings import Settings
from truescore.fitting.models import reads_tables
from truescore.fitting.problem import Candidate, Problem, is_pairwise, take_rows
from truescore.fitting.splits import Split
from truescore.formulas.metric import Metric
from truescore.selection.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Refitting:
    dataset: Dataset
    splits: Sequence[Split]
    candidates: Mapping[str, Candidate]
    metric: Metric
    settings: Settings
    n_jobs: Any
    # The name of the groups' column, if they came from one.
    groups: str | None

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


def fitted_on(candidate: Candidate, problem: Problem, rows: Rows) -> Any:
    """In this process, since the fitted model itself is wanted."""
    estimator = candidate.build()
    X = problem.features(rows, rows, is_pairwise(estimator))
    estimator.fit(X, take_rows(problem.y, rows), **problem.fit_arguments(estimator, rows))
    return estimator
