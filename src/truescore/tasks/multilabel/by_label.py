"""Each label as a binary task of its own: the table by label, and a threshold for each."""

from collections.abc import Iterable
from dataclasses import replace
from math import nan
from typing import Any, cast

import numpy as np
import polars as pl

from truescore.analysis.gate import Gate
from truescore.analysis.thresholds import Goal, choose
from truescore.data.arrays import Floats
from truescore.data.labels import Label, as_class
from truescore.data.output import LONE_MODEL, OUTPUTS, Output
from truescore.data.runs import threshold_of_runs
from truescore.document.records import Record
from truescore.engine.scored import Scored
from truescore.engine.settings import Settings
from truescore.errors import InputError, arg, listing
from truescore.formulas.metric import Metric
from truescore.formulas.ranking import average_precision, roc_auc
from truescore.inference.estimate import Estimate, Number
from truescore.tasks.classification.binary import Binary
from truescore.tasks.classification.tables import rates_by_class
from truescore.tasks.multilabel.summaries import LABEL_COUNTS

_NAME = "class"


def _as_binary_task(scored: Scored, column: int) -> Scored:
    """Return the truth and the model's output for the label in one column, as a binary task."""
    columns = {
        name: np.ascontiguousarray(matrix[:, column], float if name == "scores" else np.int32)
        for name, matrix in scored.output.columns.items()
    }
    output = Output(columns, score_type=scored.output.score_type)
    truth = scored.data.truth[:, column].astype(np.int32)
    data = replace(
        scored.data, task=Binary((0, 1), 1), truth=truth, models={LONE_MODEL: output}, baseline=None, folds=None
    )
    return Scored(data, output)


def only_labels(scored: Scored, labels: Iterable[Label] | None) -> Scored:
    """Return the truth and the model's output with just the columns of these labels, in their order. None keeps all."""
    if labels is None:
        return scored
    classes = scored.data.classification.classes
    wanted = [as_class(classes, label) for label in labels]
    if not wanted or len(set(wanted) & set(classes)) < len(wanted):
        raise InputError(
            f"{arg('labels')} is {listing(wanted)}, but the columns are {listing(classes)}. Name each once.",
            argument="labels",
        )
    columns = [classes.index(label) for label in wanted]
    output = Output({name: matrix[:, columns] for name, matrix in scored.output.columns.items()})
    task = replace(cast(Any, scored.data.task), classes=tuple(wanted))
    data = replace(scored.data, task=task, truth=scored.data.truth[:, columns], models={LONE_MODEL: output})
    return Scored(data, output)


def value_by_label(metric: Metric, scored: Scored) -> Floats:
    """Return a metric of the positive class for each label, or NaN where it is undefined."""
    return np.array([metric.value(_as_binary_task(scored, column)) for column in range(scored.data.truth.shape[1])])


def label_table(scored: Scored) -> pl.DataFrame:
    """Return a row for each label with its rates and support, and with scores its average precision and ROC AUC."""
    runs = scored.runs or [scored]
    columns = rates_by_class([LABEL_COUNTS.exact(run) for run in runs])
    counts = LABEL_COUNTS.exact(runs[0])
    columns["support"] = (counts.tp + counts.fn)[:, 0]
    if "scores" in scored.output:
        # Both metrics read one sort of a label's scores.
        tasks = (_as_binary_task(run, column) for run in runs for column in range(len(counts.tp)))
        values = [[average_precision.value(binary), roc_auc.value(binary)] for binary in tasks]
        ranked = np.reshape(values, (len(runs), -1, 2)).mean(axis=0)
        columns |= {average_precision.name: ranked[:, 0], roc_auc.name: ranked[:, 1]}
    names = pl.Series(scored.data.classification.classes, strict=False)
    return pl.DataFrame({_NAME: names, **columns})


class LabelThreshold(Record, frozen=True, rename={"label": _NAME}):
    """One label's tuned threshold, with the figures to expect from it on new rows."""

    model: str
    label: Label
    threshold: float | None
    expected: Number = nan
    low: Number = nan
    high: Number = nan
    # Why no threshold was found.
    reason: str | None = None
    # The threshold in the fewest digits that make the same decisions on these rows.
    short: float | None = None

    @property
    def printed(self) -> float | None:
        """The threshold as outputs show it. Earlier releases saved no short form."""
        return self.threshold if self.short is None else self.short


def label_thresholds(model: str, scored: Scored, goal: Goal, settings: Settings, gate: Gate) -> list[LabelThreshold]:
    """Choose a threshold for each label by itself, as for a binary task."""
    if scored.output.runs:
        raise threshold_of_runs()
    if scored.data.truth.ndim == 1:
        raise InputError(
            "Only a multilabel task has a threshold for each label. For two classes, choose one threshold."
        )
    if "scores" not in scored.output:
        raise InputError(f"A threshold needs {OUTPUTS['scores'].wanted()}.", argument="y_score")
    thresholds = []
    for column, label in enumerate(scored.data.classification.classes):
        data = _as_binary_task(scored, column).data
        if not data.stratum_totals.all():
            thresholds.append(
                LabelThreshold(model, label, None, reason="every row has it" if data.truth[0] else "no row has it")
            )
            continue
        chosen, _ = choose(data, LONE_MODEL, goal, settings, gate)
        expected = chosen.expected or Estimate(nan)
        certificate = chosen.certificate
        short = None if certificate.value is None else chosen.short
        figures = expected.value, expected.low, expected.high
        thresholds.append(LabelThreshold(model, label, certificate.value, *figures, certificate.reason, short))
    return thresholds
