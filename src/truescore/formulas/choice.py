"""Which metrics an evaluation reports. The first is the main one."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias, cast

from truescore.data.output import OUTPUTS
from truescore.data.predictions import Predictions
from truescore.data.prices import COST
from truescore.data.task import TaskStatistics
from truescore.errors import InputError, arg, listing
from truescore.formulas.cost import cost_at
from truescore.formulas.metric import Metric
from truescore.formulas.registry import METRICS, PRESETS, find_metric, in_snake_case

MetricNames: TypeAlias = str | Metric | Iterable[str | Metric] | None


def metric_for(task: TaskStatistics | None, given: str | Metric) -> Metric:
    """Return the metric that a name means: the user's own, else the task's own, else the shared one.

    Where the task has prices, "cost" means the cost at those prices.
    """
    if task and task.prices and isinstance(given, str) and in_snake_case(given) == COST:
        return cost_at(task.prices)
    is_users = not isinstance(given, str) or (given in METRICS and not METRICS[given].is_built_in)
    of_task = None if task is None or is_users else task.own_metric(in_snake_case(str(given)))
    return cast(Metric, of_task) if of_task else find_metric(given)


def listed_metrics(names: MetricNames) -> list[str | Metric]:
    """Return the `metrics` argument as a list, whether it holds none, one or several, with any preset spelled out."""
    if names is None:
        return []
    listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
    return [member for given in listed for member in _members(given)]


def _members(given: str | Metric) -> Sequence[str | Metric]:
    """Return the metrics of a preset, or else only what was given. A custom metric's name comes before a preset's."""
    if not isinstance(given, str) or given in METRICS:
        return [given]
    return PRESETS.get(in_snake_case(given), [given])


def named_metrics(names: MetricNames, task: TaskStatistics | None = None) -> list[Metric]:
    """Look up each metric once, in the order given, and refuse two different ones that share a name."""
    metrics = list(dict.fromkeys(metric_for(task, name) for name in listed_metrics(names)))
    if len({metric.name for metric in metrics}) < len(metrics):
        raise InputError(
            f"Two of the metrics have the same name. Give each a different {arg('name')} in ts.metrics.custom.",
            argument="metrics",
        )
    return metrics


def priced_metrics(task: TaskStatistics) -> list[Metric]:
    """Return the metric `cost` if the task has prices, which is listed beside any others."""
    return [cost_at(task.prices)] if task.prices else []


def check_applies(metric: Metric, data: Predictions) -> Metric:
    """Return the metric, or refuse it if it does not suit the task or no model has the output that it reads."""
    task = data.task
    if metric.reads not in task.outputs:
        raise InputError(
            f"{metric.name} is a metric for {OUTPUTS[metric.reads].suits}, but the task is {task.name}. Choose "
            f"another metric, or set {arg('task')}.",
            argument="task",
        )
    if objection := task.objection(metric.name, metric.without_positive):
        raise InputError(objection, argument="metrics")
    if metric.needs_order and not data.classification.grades:
        raise InputError(
            f"{metric.name} needs the order of the classes, and {listing(data.classification.classes, 5)} have none. "
            f"Number the classes, give the truth as an ordered categorical, or when evaluating predictions, list the "
            f"classes from lowest to highest in {arg('labels')}.",
            argument="labels",
        )
    if not any(metric.reads in output for output in data.models.values()):
        raise InputError(
            f"{metric.name} needs {OUTPUTS[metric.reads].wanted(task.argument_names)}.", argument="metrics"
        )
    return metric


def choose_metrics(data: Predictions, names: MetricNames = None) -> list[Metric]:
    """Return the named metrics, or else the task's defaults, led by the first that every model can be scored on."""
    if named := named_metrics(names, data.task):
        return [check_applies(metric, data) for metric in named]
    outputs = data.models.values()
    defaults = named_metrics(data.task.default_metrics, data.task)
    usable = [metric for metric in defaults if any(metric.reads in output for output in outputs)]
    main = next((metric for metric in usable if all(metric.reads in output for output in outputs)), usable[0])
    return [main, *(metric for metric in usable if metric is not main)]
