"""`evaluate_survival` and `truescore survival`: reading, the traps, and what a result shows."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import truescore as ts

ROWS = 500
RNG = np.random.default_rng(0)
NEW = RNG.normal(size=ROWS)
OLD = NEW + RNG.normal(size=ROWS)
UNTIL_EVENT, UNTIL_CENSORING = RNG.exponential(1000 * np.exp(-NEW)), RNG.uniform(0, 3000, ROWS)
DAYS = np.ceil(np.minimum(UNTIL_EVENT, UNTIL_CENSORING))
EVENT = (UNTIL_EVENT <= UNTIL_CENSORING).astype(int)
# A third of the censored rows have a competing event instead.
CODES = np.where((EVENT == 0) & (np.arange(ROWS) % 3 == 0), 2, EVENT)


def risks(score, horizons=(365, 730)):
    return {horizon: -np.expm1(-horizon / 1000 * np.exp(score / 1.2)) for horizon in horizons}


TABLE = pd.DataFrame(
    {"days": DAYS, "event": EVENT, "site": np.arange(ROWS) % 3, "old_score": OLD, "new_score": NEW}
    | {f"old_risk_{horizon}": values for horizon, values in risks(OLD).items()}
    | {f"new_risk_{horizon}": values for horizon, values in risks(NEW).items()}
)
COMMAND = "survival t.csv --duration days --event event"
BRIER = "brier_score@730"


def survival(**changes):
    return ts.evaluate_survival(**{"duration": DAYS, "event": EVENT, "score": NEW} | changes)


def codes_of(result):
    return [finding.code for finding in result.findings]


@pytest.fixture(scope="module")
def result():
    return survival(score={"old": OLD, "new": NEW}, risk={"old": risks(OLD), "new": risks(NEW)})


def test_the_published_validation_comes_from_the_command(shared, command):
    ran = command(
        "survival --duration time --event event --score old_score --risk old_risk_", shared / "data/survival/gbsg.csv"
    )
    values = [ran.value(metric, "old") for metric in ("c_index", "oe_ratio@1825", "calibration_slope@1825")]
    assert values == approx([0.652440, 1.017390, 1.056204], abs=1e-6)
    assert ran.json["findings"] == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"risk": "new_risk_", "data": TABLE},
        {"risk": "new_risk", "data": pl.from_pandas(TABLE).lazy()},
        {"risk": "new_risk_", "data": TABLE.rename(columns={"new_risk_730": "New Risk 730"})},
        {"risk": "new_risk_730", "data": "t.csv"},
        {"risk": ["new_risk_730", "new_risk_365"], "data": "t.parquet"},
        {"risk": {"730": "new_risk_730", 365.0: risks(NEW)[365]}, "data": "t.csv"},
        {"risk": TABLE[["new_risk_730", "new_risk_365"]]},
        {"risk": TABLE[["new_risk_730", "new_risk_365"]], "horizons": [365, 730]},
        {"risk": pd.DataFrame(risks(NEW))},
        {"risk": TABLE[["new_risk_730", "new_risk_365"]].to_numpy(), "horizons": [730, 365]},
        {"risk": risks(NEW)[730], "horizons": 730},
        {"risk": {"only": risks(NEW, (730, 9000))}, "horizons": [730]},
    ],
)
def test_every_form_of_risks_gives_the_same_value(result, arguments):
    TABLE.to_csv("t.csv")
    TABLE.to_parquet("t.parquet")
    truth = {"duration": "days", "event": "event"} if "data" in arguments else {}
    read = survival(score=None, metrics=BRIER, **truth, **arguments)
    assert read[BRIER].value == approx(result["new", BRIER].value)


@pytest.mark.parametrize(
    ("event", "options"),
    [
        (EVENT == 1, {}),
        (EVENT * 1.0, {}),
        (EVENT + 1, {"censored": 1}),
        (EVENT * 2, {"cause": 2}),
        (pd.Series(1 - EVENT, name="CNSR"), {"censored": 1}),
        (np.where(EVENT, "Dead", "Alive"), {}),
        (np.where(EVENT, "yes", "no").tolist(), {}),
        (np.where(EVENT, "relapse", "lost"), {"cause": "relapse"}),
    ],
)
def test_every_coding_of_events_gives_the_same_value(result, event, options):
    assert survival(event=event, **options)["c_index"] == result["new", "c_index"]


def test_competing_events_may_be_words_and_are_stated():
    words = np.array(["censored", "relapse", "death"])[CODES]
    coded, worded = (
        survival(event=event, cause=cause, risk=risks(NEW), metrics=BRIER)
        for event, cause in ((CODES, 1), (words, "relapse"))
    )
    assert worded[BRIER] == coded[BRIER] != survival(risk=risks(NEW), metrics=BRIER)[BRIER]
    assert worded.notes == [
        'Events: "relapse" is the event of interest; "death" is a competing event; "censored" means censored.'
    ]


@pytest.mark.parametrize("source", ["values", "t.csv", "t.parquet"])
def test_timedeltas_count_in_days(result, source):
    table = TABLE.assign(days=pd.to_timedelta(DAYS - 0.25, unit="D"))
    table.to_csv("t.csv")
    table.to_parquet("t.parquet")
    given = {"duration": table.days} if source == "values" else {"duration": "days", "data": source}
    read = survival(risk={timedelta(days=730): risks(NEW)[730]}, metrics=BRIER, **given)
    assert read[BRIER].value == approx(result["new", BRIER].value)
    assert read.summary()["follow_up"]["longest"] == DAYS.max() - 0.25


@pytest.mark.parametrize(
    ("changes", "argument", "words"),
    [
        ({"duration": DAYS - 10}, "duration", "negative values, the first at position"),
        ({"duration": EVENT, "event": DAYS}, "event", "`duration` and `event` seem to be swapped"),
        ({"event": NEW}, "event", "must say how each row's follow-up ended"),
        ({"event": EVENT + 1}, "censored", "If 1 means censored and 2 the event, as in R, set `censored` to 1."),
        ({"event": EVENT + 1, "cause": 2}, "censored", "not evident which rows are censored"),
        ({"event": np.where(EVENT, "A", "B")}, "censored", "not evident which rows are censored"),
        ({"event": np.array(["A", "B", "C"])[CODES], "cause": "B"}, "censored", "not evident which rows are censored"),
        ({"event": pd.Series(EVENT, name="censored")}, "censored", "suggests that it marks censored rows"),
        ({"event": EVENT * 0}, "event", "all rows are censored"),
        ({"event": EVENT * 2}, "cause", "`cause` is 1, which does not occur in `event`"),
        ({"event": np.array(["alive", "A", "B"])[CODES]}, "cause", "`event` holds several kinds of event"),
        ({"cause": 0}, "cause", "which marks the censored rows"),
        ({"censored": 7}, "censored", "must be a value of `event`"),
        ({"sample_weight": 1 - EVENT}, "sample_weight", "zero in every row that has the event"),
        ({"duration": DAYS / 365, "risk": risks(NEW)}, "horizons", "The horizon 365 is beyond the follow-up"),
        ({"horizons": 2000, "sample_weight": DAYS < 2000}, "horizons", "The horizon 2000 is beyond the follow-up"),
        ({"metrics": "roc_auc@4000"}, "metrics", "The horizon 4000 is beyond the follow-up"),
        ({"require": "c_index_uno@4000>0.5"}, "metrics", "in the unit of the durations, such as days or years"),
        ({"duration": DAYS + 30, "risk": {2: risks(NEW)[730]}}, "horizons", "No event happens by the horizon 2"),
        ({"horizons": -1}, "horizons", "must be a time above 0"),
        ({"horizons": timedelta(days=5)}, "horizons", "the durations are plain numbers"),
        ({"risk": {h: 1 - risk for h, risk in risks(NEW).items()}}, "risk", "seem to be survival probabilities"),
        ({"risk": {730: 100 * risks(NEW)[730]}}, "risk", "If the risks are in percent, divide them by 100."),
        ({"risk": {730: NEW}}, "risk", "If the numbers only rank the rows, give them as `score`."),
        ({"risk": risks(NEW)[730]}, "risk", "does not say by which time"),
        ({"score": None, "risk": {"a": risks(NEW), "b": risks(OLD, [730])}}, "risk", '"b" has no risk at 365'),
        ({"risk": {"a": risks(NEW), "b": risks(OLD)}}, "score", "must name them too"),
        ({"risk": "p_", "data": TABLE}, "risk", 'named "p_" plus a horizon'),
        # The 5 of new_risk_365 is no horizon.
        ({"risk": "new_risk_36", "data": TABLE}, "risk", 'named "new_risk_36" plus a horizon'),
        ({"score": None}, "score", "There is nothing to score."),
        ({"score": "new_score"}, "data", "is a name"),
        ({"score": NEW[1:]}, "score", "must be the same length"),
        ({"score": np.where(NEW > 2, np.nan, NEW)}, "score", "missing values"),
        ({"duration": TABLE.days, "score": TABLE.new_score[::-1]}, "score", "in a different order"),
        ({"score": None, "risk": risks(NEW), "metrics": "c_index"}, "metrics", "c_index needs scores. Give `score`."),
        ({"metrics": "clinical"}, "metrics", 'The preset "clinical" and its metric roc_auc are for a binary outcome.'),
        ({"risk": pd.DataFrame(risks(NEW)).T}, "risk", "as in lifelines' curves, transpose the table."),
        ({"risk": {1: OLD > 9, 2: OLD > 0}, "duration": DAYS + 30}, "horizons", "If 1, 2 only number the columns"),
        ({"risk": {1: OLD > 9, 2: OLD > 0}, "horizons": [365, 730]}, "horizons", "If 1, 2 only number the columns"),
        ({"metrics": "accuracy"}, "metrics", "Survival has no metric accuracy."),
    ],
)
def test_a_slip_is_refused_with_its_cause(changes, argument, words):
    with pytest.raises(ts.InputError, match=re.escape(words)) as refusal:
        survival(**changes)
    assert refusal.value.argument == argument


def test_evaluate_points_to_evaluate_survival():
    records = np.array(list(zip(EVENT, DAYS, strict=True)), [("event", bool), ("time", float)])
    with pytest.raises(ts.InputError, match="use `evaluate_survival"):
        ts.evaluate(records, y_score=NEW)


def test_a_reversed_score_opens_the_answer_and_is_not_flipped(result):
    flipped = survival(score={"old": OLD, "new": -NEW})
    assert flipped["new", "c_index"].value == approx(1 - result["new", "c_index"].value)
    assert flipped.summary()["summary"].startswith("The predictions of new seem reversed, and were scored as given.")
    assert (flipped.findings[0].code, flipped.findings[0].models) == ("inverted-scores", ("new",))
    assert "Use old" not in repr(flipped)


def test_survival_probabilities_at_one_horizon_are_named():
    finding = survival(score=None, risk={365: 1 - risks(NEW)[365]}, metrics="brier_score@365").findings[0]
    assert (finding.code, "the risks seem to be survival probabilities" in finding.message) == ("inverted-scores", True)


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"duration": DAYS[:50], "event": EVENT[:50], "score": NEW[:50]}, "few-events", "The 50 rows have only"),
        ({"metrics": ["c_index", "roc_auc@20"]}, "few-events", "had the event by time 20."),
        ({"risk": {730: risks(NEW)[730].round(1)}}, "certain-risks", "a risk of exactly 0 or 1 by time 730"),
        ({"horizons": 2700}, "few-at-risk", "followed past time 2700."),
        ({"risk": {60: risks(NEW, [1825])[1825]}, "metrics": "c_index"}, "miscalibrated", "unit of the durations"),
    ],
)
def test_thin_follow_up_and_wrong_units_are_findings(changes, code, words):
    assert words in {finding.code: finding.message for finding in survival(**changes).findings}[code]


def test_a_sound_model_and_a_useless_one_raise_no_false_alarm():
    assert codes_of(survival(risk=risks(NEW))) == []
    assert codes_of(survival(score=np.arange(ROWS) % 7)) == ["no-better-than-baseline"]


def test_the_main_metric_is_one_that_every_model_has(result):
    mixed = survival(score={"old": OLD}, risk={"new": risks(NEW, [730])})
    assert [each.summary()["main_metric"] for each in (result, mixed)] == ["c_index", "roc_auc@730"]
    assert list(survival(horizons=365).frame()["metric"].unique(maintain_order=True)) == [
        *("c_index", "roc_auc@365", "c_index_uno@365")
    ]


def test_the_answer_judges_calibration_and_net_benefit_on_one_screen(result):
    text = " ".join(repr(result).split())
    assert text.startswith("Use new. It is better than old.")
    assert "The risks of new by time 730 are" in text
    assert "For events by time 730, new is worth using at thresholds from" in text
    assert len(repr(result).splitlines()) <= 30


def test_a_fault_at_an_earlier_horizon_reaches_the_answer():
    stated = risks(NEW) | {365: risks(NEW)[365] / 2}
    assert "are miscalibrated at the earlier horizon 365;" in survival(risk=stated).summary()["summary"]


def test_later_changes_to_the_arrays_do_not_reach_the_result(result):
    days, score, stated = DAYS.copy(), NEW.copy(), risks(NEW)
    early = survival(duration=days, score=score, risk=stated, metrics="c_index")
    for array in (days, score, *stated.values()):
        array[:] = 0.5
    assert early[BRIER] == result["new", BRIER]
    assert early["roc_auc@100"] == result["new", "roc_auc@100"]


def incidence(days, codes, time):
    """The Aalen-Johansen estimate, one time after another."""
    risk, free = 0.0, 1.0
    for day in np.unique(days[days <= time]):
        at_risk = np.sum(days >= day)
        risk += free * np.sum((days == day) & (codes == 1)) / at_risk
        free *= 1 - np.sum((days == day) & (codes > 0)) / at_risk
    return risk


@pytest.mark.parametrize("codes", [EVENT, CODES], ids=["Kaplan-Meier", "Aalen-Johansen"])
def test_the_risk_groups_curves_and_numbers_at_risk(codes):
    grouped = survival(event=codes)
    (record,) = grouped.to_dict()["risk_groups"]
    assert [group["rows"] for group in record["groups"]] == [125] * 4
    for group in record["groups"]:
        rows = (group["low"] <= NEW) & (group["high"] >= NEW)
        assert group["at_risk"] == [np.sum(DAYS[rows] >= tick) for tick in record["ticks"]]
        assert group["risk"][::9] == approx([incidence(DAYS[rows], codes[rows], time) for time in group["times"][::9]])
    ax = grouped.plot.kaplan_meier()
    # The drawn steps hold each risk from its time on.
    x, y = ax.lines[-1].get_path().vertices.T
    drawn = y[np.searchsorted(x, 200.5) - 1] / 100
    assert (drawn if 2 in codes else 1 - drawn) == approx(incidence(DAYS[rows], codes[rows], 200.5))
    assert {"Number at risk", "highest", "125"} <= {text.get_text() for text in ax.texts}


@pytest.mark.needs_pinned_scikit_learn
def test_the_provenance_names_the_function_that_was_called():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    records = np.array(list(zip(EVENT, DAYS, strict=True)), [("event", bool), ("time", float)])
    study = ts.cross_validate(CoxPHSurvivalAnalysis(), NEW[:, None], records, cv=2, cache=False)
    assert study.to_dict()["provenance"]["call"].startswith("truescore.cross_validate(")
    assert survival().to_dict()["provenance"]["call"].startswith("truescore.evaluate_survival(")


def test_a_score_of_few_levels_has_a_group_for_each():
    (record,) = survival(score=(NEW > 1.5) * 1).to_dict()["risk_groups"]
    assert [(group["low"], group["high"]) for group in record["groups"]] == [(0, 0), (1, 1)]


def test_a_loaded_result_prints_and_draws_as_the_fresh_one(result):
    result.save_json("result.json")
    loaded = ts.load("result.json")
    assert (repr(loaded), loaded.details()) == (repr(result), result.details())
    assert loaded.check("roc_auc@365>old", "new: c_index>=0.65") == result.check(
        "roc_auc@365>old", "new: c_index>=0.65"
    )
    assert loaded.decision_curve().equals(result.decision_curve())
    assert loaded.plot.calibration(horizon=365).get_xlabel() == "Stated risk by time 365 (%)"
    assert loaded.plot.decision_curve().get_ylabel() == "Net benefit by time 730"
    values = loaded.plot.horizons(metric="brier_score", model="new").lines[0].get_ydata()
    assert list(values) == [result["new", f"brier_score@{horizon}"].value for horizon in (365, 730)]
    questions = re.findall("<h2>(.*?)</h2>", loaded.to_html())
    assert questions[2:6] == [
        "How far apart are the risk groups?",
        "Can the risks be taken at face value?",
        "At which thresholds are the risks worth using?",
        "How do the scores change with the horizon?",
    ]


def test_the_command_gives_pythons_numbers_and_pairs_scores_with_risks(command):
    TABLE.assign(weight=np.arange(ROWS) % 4, family=np.arange(ROWS) // 2).to_csv("t.csv", sep=";", decimal=",")
    ran = command(
        f"{COMMAND} --score old_score --score new_score --risk new_risk_ --risk old_risk_ --horizon 730 --by site "
        "--weight weight --group family --seed 3 --confidence 0.9"
    )
    expected = survival(
        score={"old": OLD, "new": NEW},
        risk={"old": risks(OLD, [730]), "new": risks(NEW, [730])},
        by=TABLE[["site"]],
        sample_weight=np.arange(ROWS) % 4,
        groups=np.arange(ROWS) // 2,
        random_state=3,
        confidence=0.9,
    ).summary()
    for key in ("metrics", "comparisons", "slices"):
        assert [row["low"] for row in ran.json[key]] == approx([row["low"] for row in expected[key]])


def test_the_command_names_flags_and_lines(command):
    TABLE.assign(event=EVENT + 1, days=np.where(np.arange(ROWS) == 4, np.nan, DAYS)).to_csv("t.csv")
    line = f"{COMMAND} --score new_score"
    assert "the first on line 6. Fill in the missing values, or pass --drop-missing" in command(line).err
    assert "as in R, set --censored to 1." in command(f"{line} --drop-missing").err
    assert command(f"{line} --drop-missing --censored 1").json["rows"] == ROWS - 1
    assert command(f"{line} --drop-missing --censored 1 --require c_index>0.95").status == 1
    assert "is given in two roles" in command(f"{COMMAND} --score days").err
    assert 'Model "a" is given twice' in command(f"{COMMAND} --score a=old_score --score a=new_score").err


def test_few_rows_past_a_horizon_are_a_finding_though_many_were_censored_at_it():
    is_late = (DAYS > 730) & ((DAYS > 730).cumsum() > 3)
    result = survival(duration=np.where(is_late, 730, DAYS), event=np.where(is_late, 0, EVENT), horizons=730)
    messages = {finding.code: finding.message for finding in result.findings}
    assert messages["few-at-risk"].startswith("Only 3 rows were followed past time 730.")


def test_net_benefit_treats_a_float32_risk_that_spells_the_threshold():
    name = "net_benefit_70@730"
    stated = risks(NEW)[730].round(1)
    plain, narrow = (survival(risk={730: given}, metrics=name)[name] for given in (stated, stated.astype(np.float32)))
    assert narrow.value == plain.value


def test_a_score_and_risks_that_name_different_models_stay_apart(command):
    TABLE.to_csv("t.csv", index=False)
    ran = command(f"{COMMAND} --score old_score --risk new_risk_")
    assert [model["name"] for model in ran.json["models"]] == ["old_score", "new_risk"]


def test_a_binary_table_whose_columns_are_named_like_saved_survival_is_scored(tmp_path):
    rows = np.arange(ROWS)
    table = pl.DataFrame({"event": EVENT, "duration": DAYS, "score": NEW, "fold": rows % 5, "row_id": rows // 2})
    table.write_csv(tmp_path / "t.csv")
    result = ts.evaluate("event", y_score="score", data=tmp_path / "t.csv")
    assert result["roc_auc"].value == approx(ts.metrics.roc_auc(EVENT, NEW))


def test_numbered_columns_are_named_as_a_cause_of_miscalibration():
    numbered = survival(duration=DAYS / 100, risk=dict(enumerate(risks(NEW).values(), 1)))
    (finding,) = (finding for finding in numbered.findings if finding.code == "miscalibrated")
    assert finding.message.endswith("as R does for a matrix without names, put each column's horizon in its name.")


def test_a_value_does_not_run_on_from_a_horizon():
    text = repr(survival(score=None, risk={"old": risks(OLD), "new": risks(NEW)}))
    assert "Both models beat a constant prediction (ROC AUC at 730: 0.500)." in text


def test_the_tables_footnote_lists_only_the_metrics_with_an_unusual_method(result):
    methods = "paired Bayesian bootstrap for ICI at 730 and ICI at 365; paired t-test of influence values for the rest."
    assert f"Method of the differences: {methods}" in result.table("markdown")


def test_net_benefit_is_undefined_where_follow_up_of_the_treated_ends_before_the_horizon(tmp_path):
    stated = risks(NEW)
    end = np.where(stated[730] >= 0.6, 100, np.inf)
    name = "net_benefit_60@730"
    result = survival(duration=np.minimum(DAYS, end), event=EVENT * (end >= DAYS), risk=stated, metrics=name)
    assert np.isnan(result[name].value)
    assert result[name].reason == "no row, or none of the rows treated, was followed until the horizon"
    assert not any(result.check(f"{name}>=-1"))
    result.save_json(tmp_path / "result.json")
    assert "nan" not in ts.load(tmp_path / "result.json").details().split()
    assert "Decision curve" in result.to_html()
