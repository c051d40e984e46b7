"""A score that chose the winner no longer estimates anything. Something must be left to test the choice."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, train_test_split
from sklearn.svm import SVC

import truescore as ts

X, y = load_iris(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
values, folds = [0.001, 0.01, 0.1, 1, 10, 100], StratifiedKFold(5)
grid = {"C": values, "gamma": values}

found = ts.search(SVC(), grid, X_train, y_train, scoring="accuracy", cv=folds, nested=False)
print(f"{found.best_params} wins with {found.tuning_score:.4f}.")
print(f"On the test part, which had no say, it scores {found.best_estimator.score(X_test, y_test):.4f}.")

conditional = [{"kernel": ["rbf"], **grid}, {"kernel": ["linear"], "C": values}]
found = ts.search(SVC(), conditional, X_train, y_train, scoring="accuracy", cv=folds, nested=False)
print(f"A list of grids gives gamma only to the kernel that has it: {len(found.candidates)} candidates.\n")

noise = np.random.default_rng(3).normal(size=(60, 3))
found = ts.search(SVC(), grid, noise, np.arange(60) % 2, scoring="accuracy")
print("Picking the winner by a score flatters that score, whether it is the folds' or the test part's.")
print(f"On pure noise the winner scores {found.tuning_score:.2f}; nesting says {found.expected.value:.2f}.\n")

found = ts.search(SVC(), grid, X, y, scoring="accuracy", cv=folds, nested=folds)
print(f"Nested search repeats the whole choice inside each fold. On iris, expect {found.expected.value:.2f}.")
print(found.outer_folds)

once = StratifiedShuffleSplit(n_splits=1, test_size=0.25, random_state=0)
found = ts.search(SVC(), grid, X, y, scoring="accuracy", cv=once, test_size=0.25)
print(f"\nFor large data, one training, validation and test part will do, in {found.fits.run} fits.")

found = ts.search("linear", {"C": [0.001, 0.01, 0.1]}, X, y, nested=False)
print("\nStart coarse, widen the grid while the winner is on an edge, and only then refine it.")
print(found.findings[0].message)
