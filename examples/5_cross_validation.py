"""One split is luck. Cross-validation tests every row, provided that the splits suit the data."""

from sklearn import model_selection as splitters
from sklearn.datasets import load_iris, make_blobs
from sklearn.linear_model import LogisticRegression

import truescore as ts

X, y = load_iris(return_X_y=True)
model = LogisticRegression(max_iter=1000)
schemes = {
    "stratified folds": splitters.StratifiedKFold(5),
    "shuffled folds": splitters.KFold(3, shuffle=True, random_state=0),
    "leave one out": splitters.LeaveOneOut(),
    "random halves": splitters.ShuffleSplit(10, test_size=0.5, train_size=0.5, random_state=0),
    "repeated folds": splitters.RepeatedStratifiedKFold(random_state=42),
    "folds in file order": splitters.KFold(3),
}
print("Repeats do not narrow the interval much: they reuse the same 150 flowers.")
for name, cv in schemes.items():
    study = ts.cross_validate(model, X, y, cv=cv, metrics="accuracy")
    found = study["accuracy"]
    print(f"  {name:20} {found.value:.4f} ({found.low:.3f} to {found.high:.3f})")
print(f"\nWhy 0? {study.findings[0].message}\n")

print("Rows of one patient belong on one side of each split:")
groups = [0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 3]
study = ts.cross_validate(model, *make_blobs(n_samples=12, random_state=0), groups=groups, cv=splitters.GroupKFold(3))
print(study.folds.select("fold", "accuracy", "test_rows"))
