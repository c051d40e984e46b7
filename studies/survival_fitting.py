"""Coverage of the cross-validated C index of survival models: python studies/survival_fitting.py

The true value is Harrell's C of the model fitted on all rows, measured on 10,000 new rows with the same censoring.
"""

from functools import partial

import numpy as np
from common import covers, percent, replicate, row, table
from sklearn.base import clone
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.tree import SurvivalTree
from sksurv.util import Surv

import truescore as ts

COX = CoxnetSurvivalAnalysis(l1_ratio=0.1, alphas=[0.01])
TREE = SurvivalTree(min_samples_leaf=10, low_memory=True, random_state=0)
REPLICATIONS = 300
# Censoring is uniform until these times, which censor about 30% and 80% of the rows.
LIGHT, HEAVY = 4.0, 0.34


def sample(rng, rows, last_censoring, group_size):
    def noise(*shape):
        shared = rng.normal(size=(rows // group_size, *shape)).repeat(group_size, axis=0)
        return (rng.normal(size=(rows, *shape)) + shared) / np.sqrt(2)

    X = noise(6)
    event_time = rng.exponential(np.exp(-0.6 * (X[:, 0] + X[:, 1]) - 0.5 * noise()))
    censoring = rng.uniform(0, last_censoring, rows)
    return X, Surv.from_arrays(event_time <= censoring, np.minimum(event_time, censoring))


def coverage(rng, seed, model, last_censoring, repeats=1, group_size=1):
    X, y = sample(rng, 200, last_censoring, group_size)
    groups = np.arange(200) // group_size if group_size > 1 else None
    study = ts.cross_validate(model, X, y, cv=ts.Scheme(repeats=repeats), groups=groups, random_state=seed)
    new_X, new_y = sample(rng, 10_000, last_censoring, 1)
    score = clone(model).fit(X, y).predict(new_X)
    truth = ts.evaluate_survival(new_y["time"], new_y["event"], score)["c_index"].value
    folds = study.folds["c_index"].drop_nans().to_numpy()
    half = 1.96 * folds.std(ddof=1) / np.sqrt(len(folds))
    estimate = study["c_index"]
    usual = covers(folds.mean() - half, folds.mean() + half, truth)
    return covers(estimate.low, estimate.high, truth), usual, y["event"].sum()


table("Coverage of the cross-validated C index", "Learner, on 200 rows", "Events", "truescore", "The usual method")
for name, design in {
    "Cox": {"model": COX, "last_censoring": LIGHT},
    "Cox, heavy censoring": {"model": COX, "last_censoring": HEAVY},
    "Cox, heavy censoring, 4 repeats": {"model": COX, "last_censoring": HEAVY, "repeats": 4},
    "Cox, 40 groups of 5": {"model": COX, "last_censoring": LIGHT, "group_size": 5},
    "A survival tree, heavy censoring": {"model": TREE, "last_censoring": HEAVY},
}.items():
    covered, by_usual, events = replicate(partial(coverage, **design), REPLICATIONS).T
    row(name, f"{events.mean():.0f}", percent(covered), percent(by_usual), met=percent(covered) >= 92)
