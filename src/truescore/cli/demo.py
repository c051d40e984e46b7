"""`truescore demo`."""

from functools import partial

import truescore as ts
from truescore.cli import options as o
from truescore.cli.destinations import check_destinations
from truescore.cli.output import OutputOptions


def demo(
    details: o.Details = False,
    json: o.Json = False,
    markdown: o.Markdown = False,
    html: o.Html = None,
    mlflow: o.Mlflow = False,
    seed: o.Seed = 0,
) -> None:
    """A tour on scikit-learn's handwritten digits: a comparison, a threshold and a search.

    --json, --markdown, --html and --mlflow cover only the comparison.

    \b
    Examples:
      truescore demo --html demo.html
    """
    from rich.console import Console
    from sklearn.datasets import load_digits
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    output = OutputOptions(json, markdown, html, details, mlflow=mlflow)
    plain = OutputOptions(details=details)
    ask = partial(Console(highlight=False, soft_wrap=True).print, style="bold", end="\n\n")
    check_destinations([], html)
    pixels, digit = load_digits(return_X_y=True)
    X = pixels / 16
    is_eight = digit == 8
    X_train, X_test, y_train, y_test = train_test_split(X, is_eight, test_size=0.5, random_state=0)
    models = {
        "tree": DecisionTreeClassifier(max_depth=4, random_state=0),
        "logistic": LogisticRegression(C=10, max_iter=1000),
    }
    scores = {name: model.fit(X_train, y_train).predict_proba(X_test)[:, 1] for name, model in models.items()}
    compared = output.report(ts.evaluate(y_test, y_score=scores, random_state=seed))
    if json or markdown:
        output.show(compared)
        return
    ask("1. Which model is better at spotting a handwritten 8?")
    plain.show(compared)
    ask("\n2. Which threshold finds 90% of the eights in new data?")
    threshold = ts.choose_threshold(y_test, scores["logistic"], require="recall>=0.9", random_state=seed)
    plain.show(plain.report(threshold))
    ask("\n3. Which settings suit a support vector machine, and what will it score on new data?")
    grid = {"C": [1, 10, 100], "gamma": [0.01, 0.1, 1]}
    searched = ts.search(SVC(), grid, X[:600], is_eight[:600], scoring="f1", random_state=seed)
    plain.show(plain.report(searched))
    print("\nTo score your own predictions: truescore evaluate FILE --truth COL --score COL")
    output.save_page(compared)
    output.log(compared)
