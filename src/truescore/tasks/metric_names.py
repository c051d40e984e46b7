"""The names of the metrics that tasks have for themselves, outside the shared registry."""

import re
from contextlib import suppress

from truescore.errors import InputError
from truescore.formulas.metric import Metric
from truescore.formulas.registry import find_metric
from truescore.tasks.forecasts.metrics import pinball_loss, weighted_pinball_loss
from truescore.tasks.forecasts.task import INTERVAL_NAME
from truescore.tasks.items.task import SAMPLED_NAME
from truescore.tasks.multilabel.metrics import label_metric
from truescore.tasks.multilabel.task import Multilabel
from truescore.tasks.regression.relative import SCALE_FREE
from truescore.tasks.retrieval.metrics import retrieval_metric

# "bias" and "mase" are left out: users had custom metrics of these names first, and theirs are found before ours.
_NAMES = ("mean", pinball_loss.name, weighted_pinball_loss.name, *SCALE_FREE)
_PATTERNS = (INTERVAL_NAME, SAMPLED_NAME)


def is_metric_of_a_task(name: str) -> bool:
    """Say whether some task has a metric of this name, with any cut-off or level."""
    if name in _NAMES or any(re.fullmatch(pattern, name) for pattern in _PATTERNS):
        return True
    for find in (label_metric, retrieval_metric):
        with suppress(InputError):
            find(name)
            return True
    return False


def find_metric_and_task(name: str) -> tuple[Metric, str | None]:
    """Return a metric that needs only a truth and predictions, and the task's name if only one task has that metric."""
    try:
        return find_metric(name), None
    except InputError:
        with suppress(InputError):
            return label_metric(name), Multilabel.name
        raise
