"""What `cross_validate` and `search` do before the first fit, and say after the last."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from truescore.analysis.requirements import Rule, parse_rules
from truescore.api.evaluation import metrics_for
from truescore.checks.table import Screening, screen
from truescore.data.arrays import Coded, check_indexes, frame_columns, is_pandas
from truescore.data.predictions import BASELINE, LONE_MODEL, Output, Predictions
from truescore.data.slicing import named_columns, slice_columns
from truescore.errors import InputError, plural, quote, unknown
from truescore.fitting.models import built_in, check_estimator, seeded, weight_argument
from truescore.fitting.runner import Runner
from truescore.fitting.schemes import as_scheme
from truescore.fitting.splits import Split
from truescore.metrics.choice import MetricNames
from truescore.metrics.registry import Metric
from truescore.report.wording import Document
from truescore.selection.dataset import Dataset, make_dataset

_DIAGRAM_SPLITS, _DIAGRAM_CELLS = 10, 100


@dataclass(frozen=True)
class Preparation:
    models: dict[str, Any]
    given: Dataset
    screening: Screening
    by: dict[str, Coded]
    rules: list[Rule]
    all_built_in: bool
    notes: list[str]

    @property
    def dataset(self) -> Dataset:
        return self.screening.dataset

    def expected_predictions(self) -> Predictions:
        """What the models look able to give, so that a wrong metric or rule is refused before any fit."""
        dataset, blank = self.dataset, np.zeros(1)

        def output(model: Any) -> Output:
            if not dataset.classes:
                return Output(values=blank)
            # Some ensembles show no methods at all until they are fitted.
            probable = hasattr(model, "predict_proba") or not hasattr(model, "predict")
            return Output(
                blank.astype(np.int32),
                blank if probable or hasattr(model, "decision_function") else None,
                blank if probable else None,
            )

        bare = replace(dataset, weights=None).part(np.arange(1))
        return replace(bare, models={name: output(model) for name, model in self.models.items()})

    def metrics(self, names: MetricNames) -> list[Metric]:
        return metrics_for(self.expected_predictions(), names, self.rules)


def prepare(
    models: Any,
    X: Any,
    y: Any,
    *,
    cv: Any,
    task: str | None,
    pos_label: Any,
    by: Any,
    require: Any,
    seed: int,
    **columns: Any,
) -> Preparation:
    """`columns` are groups, time and sample_weight: values, or the name of a column of X."""
    given, rules = _named(models), parse_rules(require)
    X, columns = _take_out(X, {"y": y, **columns})
    y = columns.pop("y")
    check_indexes({"X": X, "y": y} | {f"by[{name!r}]": column for name, column in named_columns(by).items()})
    dataset = make_dataset(
        [model for model in given.values() if not isinstance(model, str)], X, y, task, pos_label, **columns
    )
    if dataset.time is None and getattr(as_scheme(cv), "kind", None) == "time":
        dataset = replace(
            dataset, time=Coded(np.arange(len(dataset.truth), dtype=np.int32), np.arange(len(dataset.truth)))
        )
    described = [name for column in columns.values() if isinstance(name := getattr(column, "name", None), str)]
    screening = screen(dataset, cv, described, seed)
    ignored = [*described, *screening.identifiers, *screening.adopted]
    built = {
        name: seeded(built_in(m, bool(dataset.classes), ignored) if isinstance(m, str) else m, seed)
        for name, m in given.items()
    }
    notes = [
        f"{quote(name)} cannot be fitted with weights, so they apply only to its scores."
        for name, model in built.items()
        if dataset.weights is not None and weight_argument(model) is None
    ]
    all_built_in = all(isinstance(model, str) for model in given.values())
    return Preparation(built, dataset, screening, slice_columns(by, len(dataset.truth)), rules, all_built_in, notes)


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    elif isinstance(models, list | tuple):
        named = {model if isinstance(model, str) else type(model).__name__: model for model in models}
        if len(named) < len(models):
            raise InputError("Two of the models have the same name. Give them as {name: model}.")
    else:
        named = {models if isinstance(models, str) else LONE_MODEL: models}
    if not named or BASELINE in named:
        raise InputError(f'Give at least one model, and none named "{BASELINE}": the baseline is always added.')
    for name, model in named.items():
        if not isinstance(model, str):
            check_estimator(model, f"Model {quote(name)}")
    return named


def _take_out(X: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    names = [value for value in arguments.values() if isinstance(value, str)]
    if not names:
        return X, arguments
    columns = frame_columns(X) or {}
    if absent := [name for name in names if name not in columns]:
        raise unknown("column of `X` named", absent[0], columns)
    rest = X.drop(columns=names) if is_pandas(X) else X.drop(names)
    return rest, {role: columns[value] if isinstance(value, str) else value for role, value in arguments.items()}


def warn_once(runners: Iterable[Runner]) -> list[Document]:
    """Each of the models' warnings, once, with the number of fits that gave it."""
    counted: dict[str, int] = {}
    for runner in runners:
        for message, count in runner.warnings.items():
            counted[message] = counted.get(message, 0) + count
    for message, count in list(counted.items())[:10]:
        warnings.warn(f"{message} (in {plural(count, 'fit')})", UserWarning, stacklevel=3)
    return [{"message": message, "fits": count} for message, count in counted.items()]


def split_diagram(dataset: Dataset, splits: list[Split]) -> Document:
    """A letter for each of a hundred rows in the first splits: t trains, x tests, and a dot does neither."""
    rows = len(dataset.truth)
    ordered_by = "time" if dataset.time else "group" if dataset.groups else "file"
    key = dataset.time or dataset.groups
    order = np.arange(rows) if key is None else np.argsort(key.codes, kind="stable")
    shown = order[np.linspace(0, rows - 1, min(rows, _DIAGRAM_CELLS)).astype(int)]
    lines = [
        np.where(np.isin(shown, s.test), "x", np.where(np.isin(shown, s.train), "t", "."))
        for s in splits[:_DIAGRAM_SPLITS]
    ]
    return {"order": ordered_by, "rows": ["".join(line) for line in lines]}
