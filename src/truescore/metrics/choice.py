"""Which metrics an evaluation reports. The first is the main one."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from truescore.data.predictions import Predictions, Reads
from truescore.errors import InputError, arg
from truescore.metrics.registry import Metric, find_metric

MetricNames: TypeAlias = str | Metric | Iterable[str | Metric] | None

_DEFAULTS = {
    "binary": "roc_auc average_precision balanced_accuracy accuracy precision recall specificity f1 mcc log_loss "
    "brier_score",
    "no positive": "balanced_accuracy accuracy precision_macro recall_macro f1_macro f1_weighted mcc",
    "multiclass": "f1_macro accuracy balanced_accuracy f1_weighted mcc roc_auc_ovr log_loss brier_score",
    "regression": "rmse mae r2 mape",
}


def remedy_for(reads: Reads) -> str:
    return {
        "labels": f"predicted labels. Give {arg('y_pred')}, or a {arg('threshold')} for the scores",
        "scores": f"scores. Give {arg('y_score')}",
        "probabilities": f"probabilities. Give a {arg('y_score')} between 0 and 1, or set {arg('score_type')} to logit",
        "values": f"predicted numbers. Give {arg('y_pred')}",
    }[reads]


def named_metrics(names: MetricNames) -> list[Metric]:
    given: Any = [] if names is None else [names] if isinstance(names, str | Metric) or callable(names) else names
    metrics = list(dict.fromkeys(find_metric(name) for name in given))
    if len({metric.name for metric in metrics}) < len(metrics):
        raise InputError(
            f"Two of the metrics have the same name. Give each its own, as {arg('name')} in ts.metrics.custom.",
            argument="name",
        )
    return metrics


def check_applies(metric: Metric, data: Predictions) -> Metric:
    if problem := metric.misfit(data):
        raise InputError(problem)
    if not any(output.has(metric.needs.reads) for output in data.models.values()):
        raise InputError(f"{metric.name} needs {remedy_for(metric.needs.reads)}.")
    return metric


def choose_metrics(data: Predictions, names: MetricNames = None) -> list[Metric]:
    if named := named_metrics(names):
        return [check_applies(metric, data) for metric in named]
    kind = "no positive" if data.task == "binary" and data.positive is None else data.task
    outputs = data.models.values()
    usable = [m for m in named_metrics(_DEFAULTS[kind].split()) if any(o.has(m.needs.reads) for o in outputs)]
    main = next((m for m in usable if all(o.has(m.needs.reads) for o in outputs)), usable[0])
    return [main, *(metric for metric in usable if metric is not main)]
