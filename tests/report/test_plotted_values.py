"""The numbers that the charts' artists and the page hold, against scikit-learn and closed forms."""

import json
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from samples import binary, blurred
from scipy import stats
from sklearn import metrics as sk
from sklearn import model_selection as ms
from sklearn.calibration import calibration_curve
from sklearn.linear_model import Ridge

import truescore as ts

Y, P = binary(90)
SCORES = {"old": blurred(P, 1.5), "new": P}
REGION = np.array(["east", "west"])[np.arange(90) % 2]
X = np.random.default_rng(0).normal(size=(60, 8))
TARGET = X[:, 0] + 1 + np.random.default_rng(1).normal(size=60)
FOLDS, GRID = ms.KFold(4), {"alpha": [0.1, 10, 1000], "fit_intercept": [True, False]}


def drawn(result, chart, *rows, **options):
    return getattr(result.plot, chart)(*rows, ax=Figure().subplots(), **options)


def points(line):
    return np.asarray(line.get_xydata(), float)


def segments(ax):
    return np.array([segment for collection in ax.collections for segment in collection.get_segments()])


def labels(ticks):
    return [tick.get_text() for tick in ticks]


@pytest.fixture(scope="module")
def pair():
    return ts.evaluate(Y, y_score=SCORES, by={"region": REGION}, metrics=["roc_auc", "accuracy"])


@pytest.mark.parametrize("weights", [None, np.arange(90) % 4 + 1])
def test_roc_and_precision_recall(weights):
    ev = ts.evaluate(Y, y_score=SCORES, sample_weight=weights, intervals=None)
    roc, precision = drawn(ev, "roc"), drawn(ev, "precision_recall")
    assert labels(roc.get_legend().get_texts()) == ["old", "new", "chance"]
    for at, scores in enumerate(SCORES.values()):
        fpr, tpr, _ = sk.roc_curve(Y, scores, sample_weight=weights, drop_intermediate=False)
        assert np.unique(points(roc.lines[2 * at]).round(12), axis=0) == approx(np.column_stack([fpr, tpr]))
        recall, precise = points(precision.lines[2 * at]).T
        assert precision.lines[2 * at].get_drawstyle() == "steps-pre"
        assert np.diff(recall) @ precise[1:] == approx(sk.average_precision_score(Y, scores, sample_weight=weights))
        tn, fp, fn, tp = sk.confusion_matrix(Y, scores >= 0.5, sample_weight=weights).ravel()
        assert points(roc.lines[2 * at + 1])[0] == approx([fp / (fp + tn), tp / (tp + fn)])
        assert points(precision.lines[2 * at + 1])[0] == approx([tp / (tp + fn), tp / (tp + fp)])
    assert precision.lines[-1].get_ydata()[0] == approx(np.average(Y, weights=weights))


def test_a_thinned_curve_keeps_its_area_and_each_class_has_its_own(three):
    y, p = binary(20_000)
    curve = points(drawn(ts.evaluate(y, y_score=p, intervals=None), "roc").lines[0])
    assert len(curve) < 300
    assert sk.auc(*curve.T) == approx(sk.roc_auc_score(y, p), abs=5e-4)
    truth, scores = three
    areas = [sk.auc(*points(line).T) for line in drawn(ts.evaluate(truth, y_score=scores), "roc").lines[:3]]
    assert areas == approx(sk.roc_auc_score(truth, scores, multi_class="ovr", average=None), abs=0.003)


def test_rates_by_threshold():
    cut = ts.choose_threshold(Y, P, maximize="f1")
    precision, recall, specificity, mark = drawn(cut, "thresholds").lines
    called = recall.get_xdata()[:, None] <= P
    assert precision.get_ydata() == approx(called @ Y / called.sum(axis=1))
    assert recall.get_ydata() == approx(called[:, Y == 1].mean(axis=1))
    assert specificity.get_ydata() == approx(1 - called[:, Y == 0].mean(axis=1))
    assert mark.get_xdata()[0] == cut.value


def test_scores_by_class(pair):
    ax = drawn(pair, "scores", model="new")
    assert labels(ax.get_legend().get_texts())[:2] == ["0", "1"]
    for label, patch in enumerate(ax.patches[1::2]):
        shares, edges, _ = patch.get_data()
        assert (edges[0], edges[-1]) == (0, 1)
        assert shares == approx(100 * np.histogram(P[label == Y], edges)[0] / np.sum(label == Y))


def test_calibration(pair):
    ax, (observed, stated) = drawn(pair, "calibration", model="new"), calibration_curve(Y, P, n_bins=10)
    assert points(ax.lines[0]) == approx(np.column_stack([stated, observed]))
    bins = [Y[at == (P * 10).astype(int)] for at in np.unique((P * 10).astype(int))]
    exact = [stats.binomtest(rows.sum(), len(rows)).proportion_ci() for rows in bins]
    assert segments(ax)[:, :, 1] == approx(np.array(exact), abs=1e-6)


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_confusion_matrix(pair, normalize):
    ax = drawn(pair, "confusion_matrix", model="old", normalize=normalize)
    expected = sk.confusion_matrix(Y, SCORES["old"] >= 0.5, normalize=normalize)
    assert np.asarray(ax.collections[0].get_array()) == approx(expected)
    assert {text.get_position()[::-1]: text.get_text() for text in ax.texts} == {
        place: f"{value:.0%}" if normalize else str(value) for place, value in np.ndenumerate(expected)
    }
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Predicted", "True")


def test_intervals_and_slices(pair):
    ax = drawn(pair, "intervals", metric="accuracy")
    assert labels(ax.get_yticklabels()) == list(SCORES)
    expected = [*(sk.accuracy_score(Y, scores >= 0.5) for scores in SCORES.values()), 1 - Y.mean()]
    assert [line.get_xdata()[0] for line in ax.lines] == approx(expected)
    assert segments(ax)[:, :, 0].tolist() == [[pair[m, "accuracy"].low, pair[m, "accuracy"].high] for m in SCORES]
    ax = drawn(pair, "slices", model="new")
    areas = sorted((sk.roc_auc_score(Y[name == REGION], P[name == REGION]), name) for name in ("east", "west"))
    assert labels(ax.get_yticklabels()) == [f"region: {name}" for _, name in areas]
    assert [line.get_xdata()[0] for line in ax.lines] == approx([*(area for area, _ in areas), sk.roc_auc_score(Y, P)])


def test_probabilities_of_rows(three):
    truth, scores = three
    ev = ts.evaluate(truth, y_score=scores, intervals=None)
    worst = np.argmax(scores.max(axis=1) * (scores.argmax(axis=1) != truth))
    for row, ax in ((7, drawn(ev, "probabilities", 7)), (worst, drawn(ev, "mistakes", n=1))):
        bars = dict(zip(labels(ax.get_yticklabels()), (bar.get_width() for bar in ax.patches), strict=True))
        assert bars == approx(
            {f"row {row}: {at}{' (true)' * int(at == truth[row])}": scores[row, at] for at in range(3)}
        )


def test_residuals():
    guess, weights = X[:, 0], np.arange(60) % 3 + 1
    ev = ts.evaluate(TARGET, guess, sample_weight=weights, intervals=None)
    assert points(drawn(ev, "predicted_vs_actual").lines[0]) == approx(np.column_stack([guess, TARGET]))
    assert points(drawn(ev, "residuals").lines[0]) == approx(np.column_stack([guess, TARGET - guess]))
    density, edges, _ = drawn(ev, "residual_histogram").patches[0].get_data()
    assert density == approx(np.histogram(TARGET - guess, edges, weights=weights, density=True)[0])


def test_a_sample_of_the_residuals_holds_the_largest(rng):
    truth, guess = rng.normal(size=(2, 5000))
    shown = points(drawn(ts.evaluate(truth, guess, intervals=None), "residuals").lines[0])[:, 1]
    assert 500 <= len(shown) <= 510
    assert np.sort(np.abs(shown))[-10:] == approx(np.sort(np.abs(truth - guess))[-10:])


def test_folds_splits_and_the_learning_curve():
    study = ts.cross_validate(Ridge(), X, TARGET, cv=FOLDS, metrics="r2", learning_curve=True)
    theirs, ax = ms.cross_validate(Ridge(), X, TARGET, cv=FOLDS, return_train_score=True), drawn(study, "folds")
    assert ax.lines[0].get_xdata() == approx(theirs["test_score"])
    assert segments(ax)[0, 0, 0] == approx(theirs["test_score"].mean())
    train, test = drawn(study, "learning_curve").lines[:2]
    assert points(train)[-1] == approx([45, theirs["train_score"].mean()])
    assert points(test)[-1] == approx([45, theirs["test_score"].mean()])
    tested = [bars.get_paths()[0].get_extents().intervalx for bars in drawn(study, "splits").collections[1::2]]
    assert np.array(tested) == approx(np.array([[0, 25], [25, 50], [50, 75], [75, 100]]))


@pytest.fixture(scope="module")
def searches():
    theirs = ms.GridSearchCV(Ridge(), GRID, cv=FOLDS, return_train_score=True).fit(X, TARGET)
    return ts.search(Ridge(), GRID, X, TARGET, cv=FOLDS, scoring="r2"), theirs.cv_results_


def test_heatmap_and_validation_curve(searches):
    found, theirs = searches
    means, spreads = (theirs[key].reshape(3, 2) for key in ("mean_test_score", "std_test_score"))
    ax = drawn(found, "heatmap", x="fit_intercept", y="alpha")
    cells = {text.get_position()[::-1]: float(text.get_text().replace("−", "-")) for text in ax.texts}
    digits = len(ax.texts[0].get_text().partition(".")[2])
    assert cells == dict(np.ndenumerate(means.round(digits)))
    assert np.argsort(ax.collections[0].get_array().ravel()).tolist() == np.argsort(means.ravel()).tolist()
    assert np.round(ax.patches[0].get_center())[::-1].tolist() == list(divmod(means.argmax(), 2))
    ax, best = drawn(found, "validation_curve", parameter="alpha"), (range(3), means.argmax(axis=1))
    assert ax.lines[1].get_ydata() == approx(means[best])
    assert ax.lines[2].get_ydata() == approx(theirs["split0_train_score"].reshape(3, 2)[best])
    assert approx(np.array([means[best] - spreads[best], means[best] + spreads[best]])) == segments(ax)[:, :, 1].T


def test_candidates_and_what_to_expect(searches):
    found, theirs = searches
    means, order = theirs["mean_test_score"], np.argsort(theirs["rank_test_score"])
    ax = drawn(found, "candidates")
    assert ax.lines[0].get_xdata() == approx([theirs[f"split{fold}_test_score"][order[0]] for fold in range(4)])
    assert segments(ax)[:, :, 0] == approx((means[:, None] + np.outer(theirs["std_test_score"], [-1, 1]))[order])
    expected = np.column_stack([theirs["split0_train_score"], means])[order]
    assert points(drawn(found, "train_vs_validation").lines[0]) == approx(expected)
    ax = drawn(found, "expected")
    assert [line.get_xdata()[0] for line in ax.lines] == approx([found.outer_folds["score"].mean(), means.max()])
    assert segments(ax)[0, :, 0].tolist() == [found.expected.low, found.expected.high]


def test_the_page_holds_the_counts_and_places_each_interval_to_scale():
    ev = ts.evaluate(Y, y_score=P, metrics="accuracy")
    page, found, baseline = ev.to_html(), ev["accuracy"], 1 - Y.mean()
    matrices = [sk.confusion_matrix(Y, called) for called in (P >= 0.5, 0 * Y)]
    assert list(map(int, re.findall(r'data-n="(\d+)"', page))) == np.ravel(matrices).tolist()
    (curve,) = json.loads(re.search(r'id="curves">(.*?)</script>', page)[1])
    called = np.array(curve["thresholds"])[:, None] <= P
    assert (curve["tp"], curve["fp"]) == ((called @ Y).tolist(), (called @ (1 - Y)).tolist())
    mark, dot = (float(re.search(rf"{start}:([\d.]+)%", page)[1]) for start in ("--mark", '<b style="left'))
    left, right = map(float, re.search(r'<i style="left:([\d.]+)%;right:([\d.]+)%', page).groups())
    expected = (np.array([baseline, sk.accuracy_score(Y, P >= 0.5)]) - found.low) / (found.high - found.low)
    assert (np.array([mark, dot]) - left) / (100 - right - left) == approx(expected, abs=0.005)
