"""The advice names a model, says that either will do, or says how many rows would settle it. It is stable."""

import re
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from samples import binary, blurred
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import truescore as ts

Y, P = binary(1500)


def summary(result):
    return result.summary()["summary"]


def advice(result):
    return re.match(r"Use \w+|Either \w+ or \w+ will do|\w+ scores best|\w+ \(.*\) is level", summary(result))[0]


def rows_to_settle(result):
    return int(re.search(r"About ([\d,]+) \w+ would settle it", summary(result))[1].replace(",", ""))


def test_a_small_gap_means_that_either_will_do_and_its_bound_is_rounded_up():
    result = ts.evaluate(Y, y_score={"b": blurred(P, 0.4, 1), "a": blurred(P, 0.4, 2)}, metrics="roc_auc")
    gap = result.compare("a", "b")["roc_auc"]
    bound = float(
        re.match(r"Either a or b will do. The gap in ROC AUC is very likely under (0\.\d+)", summary(result))[1]
    )
    assert 0 <= bound - max(-gap.low, gap.high) < 0.001


def test_a_gap_that_could_be_large_gets_a_number_of_rows_that_does_settle_it():
    def evaluated(rows, seed):
        y, p = binary(rows, seed)
        return ts.evaluate(
            y, y_score={"a": blurred(p, 1.5, seed + 50), "b": blurred(p, 1.6, seed + 99)}, metrics="roc_auc"
        )

    pilots = [evaluated(150, seed) for seed in range(12)]
    needed = [rows_to_settle(pilot) for pilot in pilots if "settle" in summary(pilot)]
    assert len(needed) >= 9 and min(needed) >= 300
    larger = [summary(evaluated(max(needed), seed)) for seed in range(12)]
    assert all(text.startswith(("Use", "Either")) for text in larger)


def test_rows_in_groups_are_asked_for_as_groups():
    y, p = binary(300)
    models = {"a": blurred(p, 1.5, 3), "b": blurred(p, 1.5, 4)}
    result = ts.evaluate(y, y_score=models, groups=np.arange(300) // 5, metrics="roc_auc")
    assert re.search(r"About [\d,]+ groups would settle it, and this test has 60\.", summary(result))


@pytest.mark.parametrize("noise", [0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6])
def test_hopeless_models_and_the_order_of_the_columns_do_not_change_the_advice(noise):
    pair = {"new": P, "old": blurred(P, noise)}
    alone = ts.evaluate(Y, y_score=pair)
    hopeless = {f"bad{seed}": blurred(P, 4, seed) for seed in range(2, 6)}
    for models in (dict(reversed(pair.items())), hopeless | pair):
        assert advice(ts.evaluate(Y, y_score=models)) == advice(alone)


def test_the_advice_keeps_a_winner_that_all_pairs_would_take_away():
    for noise in np.arange(0.2, 0.7, 0.02):
        models = {"new": P, "old": blurred(P, noise)} | {f"bad{seed}": blurred(P, 4, seed) for seed in range(2, 6)}
        result = ts.evaluate(Y, y_score=models, metrics="roc_auc")
        gap = result.compare("old", "new")["roc_auc"]
        if gap.p_value < 0.05 < gap.p_adjusted:
            break
    assert gap.verdict == "inconclusive" and gap.low > 0
    assert summary(result).startswith("Use new. It is better than the other 5 models.")
    assert "while the advice leaves out those that are far behind" in " ".join(result.details().split())
    result.save_json("r.json")
    assert str(ts.load("r.json")) == str(result)


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 4])
def test_equal_models_seldom_get_a_winner_from_any_metric(count):
    def has_winner(seed):
        y, p = binary(400, seed)
        models = {f"m{index}": blurred(p, 1, 1000 * seed + index + 500) for index in range(count)}
        return summary(ts.evaluate(y, y_score=models)).startswith("Use")

    assert np.mean([has_winner(seed) for seed in range(200)]) <= 0.08


def test_titanic_gets_the_same_advice_from_every_seed(shared, command):
    line = f"cv {shared}/data/titanic.csv --target Survived --jobs 1 --seed"
    openings = {command(line, seed).json["summary"].partition(".")[0] for seed in range(4)}
    assert openings == {"Either boosting or linear will do"}


def test_a_third_run_that_is_clearly_worse_leaves_the_advice_on_dl19(shared, command):
    folder = shared / "data/retrieval/dl19"
    for runs in (("splade", "tasb"), *permutations(("splade", "tasb", "bm25"))):
        ran = command(f"retrieval {folder}/qrels.txt", *(folder / f"{run}.run" for run in runs))
        assert ran.json["summary"].startswith("Use splade. This test cannot separate splade and tasb on NDCG@10")


def test_a_threshold_that_nobody_chose_has_no_say_against_a_model_that_ranks_well():
    y, p = binary(3000, share=0.08, gap=0.9)
    result = ts.evaluate(y, y_score=p)
    assert result.compare("baseline", "model")["f1"].verdict == "worse"
    assert summary(result).startswith("The model is far better than guessing.") and "F1" not in summary(result)
    assert "It is worse than guessing on" in summary(ts.evaluate(y, y_score=p, threshold=0.55))


def test_a_poor_threshold_is_told_from_a_poor_ranking():
    timid = expit(logit(P) - 4)
    lone = summary(ts.evaluate(Y, y_score=timid, metrics=["f1", "roc_auc"]))
    assert lone.startswith("The model ranks the rows better than chance, but 0.5 is too high a threshold for it.")
    pair = summary(ts.evaluate(Y, y_score={"timid": timid, "plain": blurred(P, 1)}, metrics=["f1", "roc_auc"]))
    assert "timid ranks better, but 0.5 is too high a threshold for it." in pair
    noise = np.random.default_rng(1).random(1500) / 2
    assert "Do not rely on it." in summary(ts.evaluate(Y, y_score=noise, metrics=["f1", "roc_auc"]))


def test_a_named_baseline_is_kept_until_a_model_is_shown_to_beat_it(rng):
    truth = rng.normal(size=60)
    old, alike, better = (truth + size * rng.normal(size=60) for size in (1, 0.95, 0.3))
    tied = ts.evaluate(truth, {"old": old, "new": alike}, baseline="old")
    assert summary(tied).startswith("Keep old for now.")
    assert summary(ts.evaluate(truth, {"old": old, "new": better}, baseline="old")).startswith("Use new.")
    assert summary(ts.evaluate(truth, {"old": better, "new": old}, baseline="old")).startswith("Keep old. It is better")


def test_the_headline_of_a_gate_says_what_the_exit_status_says():
    models = {"old": blurred(P, 2), "new": P}
    assert summary(ts.evaluate(Y, y_score=models, require="roc_auc>old")).startswith("Passed: new meets roc_auc>old.")
    failed = summary(ts.evaluate(Y, y_score=models, require="roc_auc>=0.8"))
    assert failed.startswith("Not passed: old fails roc_auc>=0.8. Use new.")


def flat(result):
    return " ".join(str(result).split())


def test_a_tuned_threshold_that_does_not_beat_a_constant_says_so(rng):
    result = ts.choose_threshold(Y, rng.random(len(Y)), maximize="accuracy")
    for text in (flat(result), result.to_markdown(), result.to_html()):
        assert "is not shown to beat a constant prediction on accuracy" in text


def test_a_metric_that_a_constant_can_perfect_does_not_unseat_a_named_baseline():
    text = summary(ts.evaluate(Y, y_score={"old": P, "eager": P**0.3}, metrics="recall", baseline="old"))
    assert text.startswith("eager is better than old.")
    assert text.endswith("A constant prediction can make recall perfect, so check another metric.")


@pytest.mark.parametrize("metrics", [["roc_auc", "recall"], ["selection_rate", "recall"]])
def test_a_difference_far_beyond_chance_is_not_put_down_to_chance(metrics):
    result = ts.evaluate(Y, y_score={"a": P, "b": P / 2}, metrics=metrics)
    assert re.search(r"Recall .* (worse|better)$", str(result), re.MULTILINE) and "by chance" not in flat(result)
    assert "break the tie" not in result.to_html()


def test_the_page_does_not_call_a_metric_that_favours_the_leader_its_clear_loss():
    models = {"a": expit(1.6 * logit(P)), "b": expit(3 * logit(P)), "c": blurred(P, 0.5)}
    page = ts.evaluate(Y, y_score=models, metrics=["roc_auc", "log_loss"]).to_html()
    assert "Another model scores better than a on the other metric" in page
    assert "loss is beyond chance" not in page


def test_a_metric_with_no_best_value_has_no_leader():
    result = ts.evaluate(Y, y_score={"a": P, "b": P / 2, "c": P**0.5}, metrics="selection_rate")
    assert "leader" not in flat(result) and "Gap to b" in flat(result)


def test_a_bound_at_a_low_confidence_is_not_called_very_likely():
    assert ", and probably at least " in summary(ts.evaluate(Y, y_score=P, confidence=0.6))
    assert " is probably under " in summary(ts.evaluate(Y, y_score={"a": P, "b": blurred(P, 0.01)}, confidence=0.6))


def test_a_flagged_share_of_weighted_rows_is_called_a_share_of_their_weight():
    result = ts.choose_threshold(Y, P, share=0.1, sample_weight=1 + 9.5 * Y)
    assert "By weight, it flags 10.0% of the rows" in summary(result)


class FailsOnSomeFolds(LogisticRegression):
    def fit(self, X, y):
        if 0 not in X[:, 1]:
            raise ValueError("The first row is missing.")
        return super().fit(X, y)


def test_scores_from_different_folds_are_not_called_the_same():
    models = {"sound": LogisticRegression(), "failing": FailsOnSomeFolds()}
    features = np.c_[logit(P), np.arange(len(P)) > 0]
    text = summary(ts.cross_validate(models, features, Y, cv=3, n_jobs=1))
    assert text.startswith('Fits of "failing" failed')
    assert text.endswith("These scores come from different folds, so they cannot choose between the models.")


def test_the_metric_that_breaks_a_tie_comes_with_its_figures():
    result = ts.evaluate(Y, y_score={"sound": P, "bold": expit(3 * logit(P))}, metrics=["roc_auc", "log_loss"])
    match = re.search(r"better on log loss\. Log loss is ([\d.]+) for sound and ([\d.]+) for bold\.", summary(result))
    values = [result[model, "log_loss"].value for model in ("sound", "bold")]
    assert list(map(float, match.groups())) == pytest.approx(values, abs=0.005)


def test_a_final_model_that_ranks_well_is_not_condemned_for_the_threshold_that_was_asked_for(command, tmp_path):
    pl.DataFrame({"x": logit(P), "y": Y}).write_csv(tmp_path / "rows.csv")
    search = "--target y --model linear --grid C=0.1,1 --folds 3 --jobs 1 --no-cache --no-nested --metric f1"
    run = command("search", tmp_path / "rows.csv", *search.split(), "--share", "0.05", "--save-model", tmp_path / "m")
    text = run.json["summary"]
    assert text.startswith("The final model flags 5.0% of the rows") and "Do not rely" not in text
    assert "At that threshold it is not shown to beat guessing on F1." in text


def test_a_rule_that_is_only_not_shown_is_not_said_to_fail():
    rule = f"roc_auc>={ts.evaluate(Y, y_score=P)['roc_auc'].value:.2f}"
    assert summary(ts.evaluate(Y, y_score=P, require=rule)).startswith(
        f"Not passed: the model is not shown to meet {rule}."
    )
