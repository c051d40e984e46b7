"""A score becomes a label at a threshold. ROC AUC judges the score at all thresholds at once."""

from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import truescore as ts

X, digit = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, digit == 5, random_state=42)
margins = SGDClassifier(random_state=42).fit(X_train, y_train).decision_function(X_test)
print("Raising the threshold trades recall for precision, until nothing is predicted and precision is undefined.")
for threshold in (margins.min() - 1, -200, 0, 200, margins.max() + 1):
    ev = ts.evaluate(y_test, y_score=margins, threshold=threshold)
    print(f"  at {threshold:8.0f}: precision {ev['precision'].value:.3f}, recall {ev['recall'].value:.3f}")

cut = ts.choose_threshold(y_test, margins, require="recall>=0.9")
print(f"\n{cut.uncertified:.0f} just reaches a recall of 0.9 here, and would miss it about half the time on new data.")
print(cut.summary()["summary"])

X_train, X_test, y_train, y_test = train_test_split(X, digit == 9, random_state=0)
print("\nThree models with the same accuracy, the baseline's. Only ROC AUC shows that two of them rank well.")
for gamma in (1, 0.1, 0.01):
    model = SVC(gamma=gamma).fit(X_train, y_train)
    ev = ts.evaluate(y_test, model.predict(X_test), model.decision_function(X_test))
    print(f"  gamma {gamma}: accuracy {ev['accuracy'].value:.4f}, ROC AUC {ev['roc_auc'].value:.4f}")
