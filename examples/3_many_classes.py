"""With many classes, each metric is an average over them, and the kind of average matters."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

import truescore as ts

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=42)
model = DecisionTreeClassifier(max_depth=5, random_state=42).fit(X_train, y_train)
print("Macro counts each class equally, weighted by its size, and micro each row, which makes it accuracy.")
print("A tree states probabilities of exactly 0, so its log loss rests on how they are clipped.\n")
metrics = ["f1_macro", "f1_weighted", "f1_micro", "log_loss"]
ev = ts.evaluate(y_test, model.predict(X_test), model.predict_proba(X_test), metrics=metrics)
print(ev)
print(ev.confused_pairs(n=3))

print("\nSoftmax turns logits into probabilities. Only their differences matter:")
print(ts.softmax([1, 1, 2]).round(4), ts.softmax([1001, 1001, 1002]).round(4))
