"""Whether a model's score changes over the test period, by more than its blocks of time explain."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding, who
from truescore.data.clusters import MIN_CLUSTERS, TIME_BLOCKS
from truescore.data.predictions import Subset
from truescore.engine.scored import Scored
from truescore.errors import in_sentence, significant
from truescore.inference.dependence import Statistic
from truescore.inference.interval import interval_plan
from truescore.summaries.summary import NoInterval

_PERIODS = 4
# Neighbouring blocks are never quite independent, so the test is strict.
_LEVEL = 0.01


def drift(assessment: Assessment, model: str) -> Iterator[Finding]:
    """Yield a finding if an F-test shows the model's main metric to differ between quarters of the test period."""
    data = assessment.data
    metric = assessment.main
    blocks = data.factor(TIME_BLOCKS)
    if blocks is None or blocks.size < MIN_CLUSTERS:
        return
    if not assessment.settings.intervals or not assessment.applies(model, metric):
        return
    time_factor = data.factors.index(blocks)
    alone = replace(data, models={model: data.models[model]}, folds=None)

    def value_and_variance(rows: Subset) -> tuple[float, float]:
        part = alone.part(rows)
        scored = Scored(part, part.models[model])
        draws = assessment.draws().on(rows, part)
        part.read_ahead(interval_plan(metric, scored, lambda: draws))
        value = metric.value(scored)
        variance = np.nan if np.isnan(value) else Statistic(metric, scored).by_factor(draws)[time_factor].variance
        data.release(rows)
        return value, variance

    try:
        periods = data.each(value_and_variance, data.split_by_cluster(blocks.merged(_PERIODS)).values())
    except NoInterval:
        return
    values, variances = ([period[column] for period in periods if not np.isnan(period[0])] for column in (0, 1))
    if len(values) < 2 or not np.mean(variances) > 0:
        return
    dof = blocks.size * len(values) / _PERIODS - len(values)
    if fdtrc(len(values) - 1, dof, np.var(values, ddof=1) / np.mean(variances)) < _LEVEL:
        yield Finding(
            "drift",
            f"{who(assessment, model)} changes over the test period: in successive quarters of the rows, its "
            f"{in_sentence(metric.title)} is {', '.join(significant(value, 3) for value in values)}. The interval "
            "describes this period only, so later rows may score outside the interval. Test on a longer period, and "
            "keep measuring the model in use.",
        )
