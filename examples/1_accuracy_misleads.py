"""Accuracy counts every mistake alike, and rewards ignoring a rare class."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import truescore as ts

print("Two hospitals each screen 100 people, of whom 10 are ill.")
for name, counts in (("A", [9, 1, 30, 60]), ("B", [1, 9, 20, 70])):
    ev = ts.evaluate([1, 1, 0, 0], [1, 0, 1, 0], counts=counts)
    print(f"  {name}: accuracy {ev['accuracy'].value:.2f}, recall {ev['recall'].value:.2f}")
print("Accuracy prefers B, which misses nine of its ten patients.\n")

X, digit = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, digit == 5, random_state=42)
ev = ts.evaluate(y_test, SVC(C=0.05).fit(X_train, y_train).predict(X_test))
print("Is this digit a 5? Always saying no already has the baseline's accuracy, so read each metric against it.")
print("A type I error is a false alarm, and a type II error is a miss.\n")
print(ev)
print("\nBy true class, the matrix shows recall on its diagonal; by prediction, precision:")
for way in ("true", "pred"):
    print(ev.confusion_matrix(normalize=way).round(3))
