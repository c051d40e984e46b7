"""Bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis 2018), for a search that is not nested."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from truescore.data.arrays import Rows
from truescore.engine.scored import Scored
from truescore.fitting.readers import Arrays
from truescore.inference.draws import make_draws
from truescore.inference.estimate import NoInterval, Settings
from truescore.inference.sampled import PLAIN, sampled
from truescore.metrics.registry import Metric
from truescore.selection.dataset import Dataset, output_of


def optimism(
    dataset: Dataset, tests: Mapping[int, Rows], read: Mapping[int, Mapping[int, Arrays]], metric: Metric, seed: int
) -> float:
    """How far the leader's score flatters: each resample picks a winner, which is scored on the rows left out.

    `read` holds the candidates' predictions by fold, the leader first.
    """
    data = dataset.out_of_fold(tests, {}, folds=False)
    rows = np.concatenate(list(tests.values()))
    weighed = np.arange(len(rows)) if dataset.weights is None else np.flatnonzero(dataset.weights[rows])
    in_bag = make_draws(data, replace(Settings(seed=seed), intervals="classic"))
    bags, merits, values = (in_bag, in_bag.out_of_bag()), [], []
    for parts in read.values():
        scored = Scored(data, output_of(list(parts.values())).take(weighed))
        try:
            merits.append([sampled(metric, scored, bag).values(metric, PLAIN) * metric.best for bag in bags])
        except NoInterval:
            return 0.0
        values.append(metric.value(scored))
        for bag in bags:
            bag.forget()
    inside, outside = np.transpose(merits, (1, 0, 2))
    chosen = outside[np.nan_to_num(inside, nan=-np.inf).argmax(axis=0), np.arange(in_bag.count)]
    if len(read) == 1 or np.isnan(chosen).all():
        return 0.0
    return max(float(values[0] * metric.best - np.nanmean(chosen)), 0.0) * metric.best
