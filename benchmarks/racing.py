"""A raced search beside Optuna's TPE and FLAML, on one core each: python benchmarks/racing.py

For a subset, name parts of the tables' names: python benchmarks/racing.py spam concrete --seeds 1 --nested-only
"""

import warnings
from argparse import ArgumentParser
from itertools import product
from time import process_time

import numpy as np
import optuna
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from tables import TABLES, split_table
from threadpoolctl import threadpool_limits
from timing import header, ranged

import truescore as ts

TRIALS = 50
RANGES = {
    "n_estimators": (20, 1000, True),
    "learning_rate": (0.01, 0.3, True),
    "num_leaves": (4, 128, True),
    "min_child_samples": (5, 100, True),
    "colsample_bytree": (0.4, 1.0, False),
    "reg_lambda": (0.001, 10.0, True),
}


def learner(y, seed, **settings):
    return (LGBMClassifier if y.dtype == bool else LGBMRegressor)(n_jobs=1, verbose=-1, random_state=seed, **settings)


def by_optuna(X, y, seed):
    folds = (StratifiedKFold if y.dtype == bool else KFold)(5, shuffle=True, random_state=seed)
    scoring = "roc_auc" if y.dtype == bool else "neg_root_mean_squared_error"

    def objective(trial):
        settings = {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(name, low, high, log=log)
            for name, (low, high, log) in RANGES.items()
        }
        return cross_val_score(learner(y, seed, **settings), X, y, cv=folds, scoring=scoring).mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=TRIALS)
    return learner(y, seed, **study.best_params).fit(X, y), 5


def by_racing(X, y, seed, nested=True, own_space=False):
    space = {name: ts.Range(*ends) for name, ends in RANGES.items()}
    model, space = ("lightgbm", None) if own_space else (learner(y, seed), space)
    task = "binary" if y.dtype == bool else "regression"
    found = ts.search(model, space, X, y, task=task, race=True, nested=nested, random_state=seed)
    return found.best_estimator, found.fits.run / found.n_iter


def by_flaml(X, y, seed, seconds):
    from flaml import AutoML

    task, metric = ("classification", "roc_auc") if y.dtype == bool else ("regression", "rmse")
    tuner = AutoML(estimator_list=["lgbm"], time_budget=seconds, n_jobs=1, seed=seed, verbose=0)
    tuner.fit(X, y * 1, task=task, metric=metric)
    return tuner, np.nan


def measured(search, name, seed, **options):
    """CPU seconds, the loss on unseen rows (1 − ROC AUC, or the logarithm of RMSE), and fits a candidate."""
    X, y, new_X, new_y = split_table(name, seed)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        start = process_time()
        model, fits = search(X, y, seed, **options)
        seconds = process_time() - start
        if y.dtype == bool:
            return seconds, 1 - roc_auc_score(new_y, model.predict_proba(new_X)[:, 1]), fits
        return seconds, np.log(root_mean_squared_error(new_y, model.predict(new_X))), fits


def all_searches(name, seed, nested_only):
    # Loads the kernels, which a session pays for once.
    ts.cross_validate("tree", *split_table(name, seed)[:2], cv=2)
    nested = measured(by_racing, name, seed)
    searches = {"Optuna": measured(by_optuna, name, seed), "Raced, nested": nested}
    if nested_only:
        return searches
    return searches | {
        "Raced, `nested=False`": measured(by_racing, name, seed, nested=False),
        'Raced, nested, the own space of "lightgbm"': measured(by_racing, name, seed, own_space=True),
        "FLAML, given the nested race's time": measured(by_flaml, name, seed, seconds=nested[0]),
    }


def report(runs, is_binary):
    peer = np.array([run["Optuna"] for run in runs])
    print(
        "| Search | CPU time, against Optuna's | ROC AUC lost | RMSE added | Fits a candidate |\n|---|--:|--:|--:|--:|"
    )
    for title in list(runs[0])[1:]:
        own = np.array([run[title] for run in runs])
        ratios, lost = peer[:, 0] / own[:, 0], own[:, 1] - peer[:, 1]
        time = f"{np.exp(np.log(ratios).mean()):.1f}× less ({ratios.min():.1f} to {ratios.max():.1f})"
        fits = "" if np.isnan(own[0, 2]) else f"{own[:, 2].mean():.1f} (at most {own[:, 2].max():.1f})"
        auc = f"{lost[is_binary].mean():.4f}" if is_binary.any() else ""
        rmse = "" if is_binary.all() else f"{np.expm1(lost[~is_binary].mean()):.1%}"
        print(f"| {title} | {time} | {auc} | {rmse} | {fits} |")
    print(f"\nOptuna took {peer[:, 0].min():.0f} to {peer[:, 0].max():.0f} seconds a search.\n")
    header()
    pairs = ([run["Raced, nested"][0], run["Optuna"][0]] for run in runs)
    ranged("CPU time of a nested race", pairs, f"{TRIALS} Optuna trials", at_least=2.5)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"any of {', '.join(TABLES)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--nested-only", action="store_true", help="run only Optuna and the nested race")
    given = parser.parse_args()
    if unknown := [part for part in given.tables if not any(part in name for name in TABLES)]:
        parser.error(f"no table is named like {unknown[0]}")
    cases = list(product([name for name in TABLES if any(part in name for part in given.tables)], range(given.seeds)))
    results = Parallel(-1)(delayed(all_searches)(name, seed, given.nested_only) for name, seed in cases)
    report(results, np.array(["==" in TABLES[name][0] for name, _ in cases]))
