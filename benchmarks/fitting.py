"""Cross-validation and search, beside scikit-learn's: python benchmarks/fitting.py"""

import os
import subprocess
import sys
import warnings

import numpy as np
from sklearn import datasets, model_selection
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits
from timing import header, in_process, ranged, row, runs, seconds

import truescore as ts

TEN = ["roc_auc", "average_precision", "accuracy", "balanced_accuracy", "precision", "recall", "f1"]
TEN += ["matthews_corrcoef", "neg_log_loss", "neg_brier_score"]
LARGE = "import numpy as np, truescore as ts; from sklearn import linear_model, pipeline, preprocessing, datasets\n"
LARGE += "X, y = datasets.make_classification(100_000, 20, random_state=0)\n"
LARGE += "model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.RidgeClassifier())\n"


def cross_validation() -> None:
    cancer = datasets.load_breast_cancer(return_X_y=True)
    linear = make_pipeline(StandardScaler(), LogisticRegression())
    cases = {
        "a linear model, 569 rows": (linear, cancer),
        "a forest, 569 rows": (RandomForestClassifier(random_state=0), cancer),
        "a linear model, 100,000 rows": (linear, datasets.make_classification(100_000, 30, random_state=0)),
    }
    cv = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    for name, (model, data) in cases.items():
        pairs = runs(
            lambda model=model, data=data: ts.cross_validate(model, *data, cv=cv, metrics=TEN),
            lambda model=model, data=data: model_selection.cross_validate(model, *data, cv=cv, scoring=TEN),
            rounds=2,
        )
        ranged(f"Cross-validation with intervals and checks: {name}", pairs, "ten bare metrics", at_most=1.1)
    few, many = (in_process("-c", f"{LARGE}ts.cross_validate(model, X, y, cv={folds})")[1] for folds in (5, 100))
    row(
        "Peak memory with 100 folds, 100,000 rows",
        f"{many / 1e6:.0f} MB",
        f"5 folds {few / 1e6:.0f} MB",
        f"{many / few:.2f}×",
        "no growth",
        many < 1.1 * few,
    )


def search() -> None:
    steps = make_pipeline(QuantileTransformer(random_state=0), PCA(20, random_state=0), LogisticRegression())
    cases = {
        "QuantileTransformer, PCA, LogisticRegression; 12 values of C": (
            steps,
            {"logisticregression__C": np.logspace(-3, 2, 12)},
            datasets.make_classification(5000, 50, random_state=0),
            6,
        ),
        "GradientBoostingClassifier; 10 values of n_estimators": (
            GradientBoostingClassifier(random_state=0),
            {"n_estimators": range(20, 201, 20)},
            datasets.load_breast_cancer(return_X_y=True),
            3.5,
        ),
    }
    for name, (model, grid, data, target) in cases.items():
        ours, peer = ts.GridSearchCV(model, grid), model_selection.GridSearchCV(model, grid)
        cv = model_selection.StratifiedKFold(5)
        with threadpool_limits(1):
            times = runs(
                lambda ours=ours, data=data: ours.fit(*data),
                lambda model=model, grid=grid, data=data, cv=cv: ts.search(
                    model, grid, *data, scoring="accuracy", cv=cv, nested=False
                ),
                lambda peer=peer, data=data: peer.fit(*data),
                count=2,
            )
        assert np.array_equal(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])
        ranged(f"`GridSearchCV`: {name}", times[:, ::2], "scikit-learn", at_least=target)
        ranged("The same by `search(nested=False)`", times[:, 1:], "scikit-learn", at_least=target)


def small_search() -> None:
    decades = [0.001, 0.01, 0.1, 1, 10, 100]
    grid = {"C": decades, "gamma": decades}
    cv = model_selection.StratifiedKFold(5)
    times = np.array(
        [
            seconds(
                lambda data=data: ts.GridSearchCV(SVC(), grid).fit(*data),
                lambda data=data: ts.search(SVC(), grid, *data, scoring="accuracy", cv=cv, nested=False),
                lambda data=data: model_selection.GridSearchCV(SVC(), grid).fit(*data),
                rounds=4,
            )
            for data in [datasets.load_iris(return_X_y=True), datasets.load_wine(return_X_y=True)] * 2
        ]
    )
    ranged("`GridSearchCV`: SVC, 6 × 6, iris and wine", times[:, [0, 2]], "scikit-learn", at_least=1.4)
    ranged("The same by `search(nested=False)`", times[:, 1:], "scikit-learn", at_least=1.4)


def busy() -> None:
    def on_one_thread(data) -> None:
        with threadpool_limits(1):
            ts.cross_validate("boosting", *data)

    tables = [
        datasets.make_classification(1500, 20, random_state=0),
        datasets.make_classification(1500, 8, weights=[0.9], random_state=1),
        datasets.make_regression(1500, 12, noise=20, random_state=2),
    ]
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        pairs = [
            seconds(
                lambda data=data: ts.cross_validate("boosting", *data), lambda data=data: on_one_thread(data), rounds=2
            )
            for data in tables
        ]
    finally:
        for process in others:
            process.kill()
    # The two do the same work, and times on a busy machine vary by a fifth.
    ranged("Cross-validating `boosting` on 1,500 rows while all cores are busy", pairs, "one thread", at_most=1.2)


def scale() -> None:
    grids = (f"{{'alpha': np.logspace(-3, 6, {count})}}" for count in (10, 1000))
    few, many = (in_process("-c", f"{LARGE}ts.search(model, {grid}, X, y, cv=3)")[1] for grid in grids)
    row(
        "Peak memory of a nested search: 1,000 candidates, 100,000 rows",
        f"{many / 1e6:.0f} MB",
        f"10 candidates {few / 1e6:.0f} MB",
        f"{many / few:.2f}×",
    )
    data, grid = datasets.make_classification(3000, 20, random_state=0), {"C": [0.1, 1, 10], "gamma": [0.01, 0.03, 0.1]}
    pairs = runs(*(lambda jobs=jobs: ts.search(SVC(), grid, *data, n_jobs=jobs) for jobs in (2, 1)), count=2)
    ranged("A nested search on two workers", pairs, "one worker")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header()
    for benchmark in (cross_validation, search, small_search, busy, scale):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
