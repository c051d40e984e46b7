"""The result of `search`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any

import polars as pl
from msgspec.structs import asdict as fields_of

from truescore.analysis.gate import Accept
from truescore.analysis.requirements import RuleResult
from truescore.api.evaluation import Comparison
from truescore.api.result import Result, frame_of
from truescore.api.study import Study
from truescore.api.types import FilePath
from truescore.data.atomic import saving
from truescore.document.records import CORRECTED, CandidateRecord, FitCount, OuterFold, SearchRecord
from truescore.errors import InputError, arg
from truescore.inference.estimate import Estimate


@dataclass(frozen=True)
class Chosen:
    """What JSON cannot hold: the candidates' settings as objects, the fitted winner, and all of its terms."""

    settings: Sequence[Mapping[str, Any]]
    estimator: Any
    importances: pl.DataFrame | None


def unseen_predictions() -> str:
    return f"predictions that played no part in the choice. Leave out {arg('nested=False')}."


@dataclass(frozen=True, eq=False, repr=False)
class Search(Result):
    """The chosen settings, and an honest score for them."""

    _chosen: Chosen | None = None
    _study: Study | None = None

    @property
    def _record(self) -> SearchRecord:
        assert self._source.document.search is not None
        return self._source.document.search

    @property
    def best_params(self) -> dict[str, Any]:
        """The chosen settings."""
        if self._chosen is None:
            return dict(self._record.best_params)
        winner = next(at for at, candidate in enumerate(self._record.candidates) if candidate.chosen)
        return dict(self._chosen.settings[winner])

    @property
    def best_estimator(self) -> Any:
        """The model with those settings, fitted on all rows. It is of whatever class was searched."""
        if self._chosen is None:
            raise InputError("A saved result does not hold the model. Save that with save_model.")
        return self._chosen.estimator

    @property
    def metric(self) -> str:
        """The one that made the choice."""
        return self._source.document.main_metric

    @property
    def expected(self) -> Estimate:
        """The estimate of the model's score on new data."""
        return self._record.expected

    @property
    def tuning_score(self) -> float:
        """The winner's own cross-validated score. It made the choice, so it is optimistic."""
        return self._record.tuning_score

    @property
    def fits(self) -> FitCount:
        """How many were `.run` and `.reused`, counting one per candidate and training set, and the final refit."""
        return self._record.fits

    @property
    def warnings(self) -> list[dict[str, str | int]]:
        """The candidates' warnings, each as its `message` and the number of `fits` that gave it."""
        assert self._source.document.cross_validation is not None
        return list(map(fields_of, self._source.document.cross_validation.warnings))

    @property
    def importances(self) -> pl.DataFrame | None:
        """The model's coefficients or importances, largest first, where it has them."""
        if self._chosen is not None:
            return None if self._chosen.importances is None else self._chosen.importances.clone()
        found = self._record.importances
        return None if found is None else frame_of(map(fields_of, found.terms)).rename({"value": found.kind})

    @property
    def candidates(self) -> pl.DataFrame:
        """A row per candidate, in the grid's order: its settings and its tuning scores."""
        return _with_settings(self._record.candidates)

    @property
    def outer_folds(self) -> pl.DataFrame:
        """Each outer fold's own winner, and its score on that fold."""
        return _with_settings(self._record.outer_folds)

    @property
    def evaluation(self) -> Study:
        """The outer folds' or the test part's predictions, with every metric. A search with neither has none."""
        if self.expected.method == CORRECTED:
            raise InputError(f"An evaluation, a rule or a threshold needs {unseen_predictions()}", argument="nested")
        return self._study or Study(self._source)

    def compare(self, reference: str, model: str) -> Comparison:
        """As for its `evaluation`."""
        return self.evaluation.compare(reference, model)

    def check(self, *rules: str | Iterable[str], accept: Accept = None) -> list[RuleResult]:
        """As for its `evaluation`."""
        return self.evaluation.check(*rules, accept=accept)

    def require(self, *rules: str | Iterable[str], accept: Accept = None) -> None:
        """As for its `evaluation`."""
        __tracebackhide__ = True
        self.evaluation.require(*rules, accept=accept)

    def save_model(self, path: FilePath) -> None:
        """Write `best_estimator`, for `pickle.load` or `joblib.load`."""
        save_model(self.best_estimator, path)


def save_model(model: object, path: FilePath) -> None:
    import cloudpickle

    with saving(path) as file:
        try:
            cloudpickle.dump(model, file)
        except (PicklingError, TypeError) as error:
            raise InputError(f"The model cannot be saved: {error}. Remove that part from it after its fit.") from None


def _with_settings(records: Sequence[CandidateRecord | OuterFold]) -> pl.DataFrame:
    table, columns = frame_of(fields_of(one) | {"params": None} for one in records).drop("params", strict=False), []
    for name in dict.fromkeys(name for one in records for name in one.params):
        values = [one.params.get(name) for one in records]
        values = [str(value) if isinstance(value, list | dict) else value for value in values]
        columns.append(pl.Series(f"param_{name}" if name in table.columns else name, values, strict=False))
    return pl.DataFrame([*columns, *table.get_columns()])
