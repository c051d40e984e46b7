"""Reading human labels, checking their scale and their sample, and drawing a sample to label."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from pytest import approx

import truescore as ts
from truescore.tasks.items.inputs import ItemInputs
from truescore.tasks.items.reading import read_items

ITEMS = 200
CHOSEN = np.random.default_rng(1).permutation(ITEMS)[:40]


def scores(labelled=CHOSEN):
    """Return two models' scores by a good judge, with the true labels and those of the `labelled` items."""
    random = np.random.default_rng(0)
    truth = (random.random(2 * ITEMS) < 0.6).astype(float)
    table = pl.DataFrame(
        {
            "model": np.repeat(["old", "new"], ITEMS),
            "item": np.tile(np.arange(ITEMS), 2),
            "topic": np.tile(random.choice(list("abcd"), ITEMS), 2),
            "judge": np.where(random.random(2 * ITEMS) < 0.1, 1 - truth, truth),
            "truth": truth,
        }
    )
    return table.with_columns(human=pl.when(pl.col("item").is_in(list(labelled))).then("truth"))


def means(*arguments, **options):
    result = ts.evaluate_items(*arguments, **options)
    return {model: result[model, "mean"].value for model in result.models}


def read(judge, human, item=None, groups=None, bounds=None):
    return read_items(ItemInputs(judge, None, item, groups, None, None, bounds, False, human=human))[0]


def labels():
    return scores().select("model", "item", "human").drop_nulls()


def only(values, rows):
    return np.where(np.isin(np.arange(len(values)), rows), values, np.nan)


def write_log(path, model, values, epochs=1, task="qa", reducer=None):
    samples = [
        {
            "id": item,
            "epoch": epoch + 1,
            "input": [{"role": "user", "content": [{"type": "text", "text": "attachment://a"}]}],
            "attachments": {"a": f"={item}+1?"},
            "target": "2",
            "output": {"choices": [{"message": {"content": f"{model} says é{epoch + 1}"}}]},
            "scores": {"model_graded_qa": {"value": "C" if value else "I", "explanation": "The judge's view"}},
        }
        for item, value in enumerate(values)
        for epoch in range(epochs)
    ]
    header = {"model": model, "task": task, "config": {"epochs_reducer": reducer}}
    Path(path).write_text(json.dumps({"version": 2, "status": "success", "eval": header, "samples": samples}))


def write_logs(epochs=1):
    for (model,), rows in scores().group_by("model"):
        write_log(f"{model}.json", model, rows["judge"], epochs)
    return ["old.json", "new.json"]


@pytest.fixture(scope="module")
def expected():
    return means("judge", human="human", data=scores())


def test_every_layout_gives_the_same_means(expected, command):
    table = scores().drop("truth", "topic")
    words = table.with_columns(pl.col("human").replace_strict({1: "PASS", 0: "fail"}, default=""))
    words.write_csv("long.csv")
    wide = table.pivot("model", index="item", values=["judge", "human"]).rename(
        lambda name: name.removeprefix("judge_")
    )
    wide.write_csv("wide.csv")
    columns = {"old": "human_old", "new": "human_new"}
    for data in (words, words.to_pandas(), table.lazy(), "long.csv"):
        assert means(human="human", data=data) == approx(expected)
    for data in (wide, "wide.csv"):
        assert means(human=columns, data=data) == approx(expected)
    assert means(table["judge"], table["model"], table["item"], human=words["human"].to_list()) == approx(expected)
    assert means(wide["old", "new"], human={name: wide[column] for name, column in columns.items()}) == approx(expected)
    for line in ("long.csv --human human --drop-missing", "wide.csv --human old=human_old --human new=human_new"):
        assert command(f"items {line}").value("mean", "new") == approx(expected["new"])
    with pytest.raises(ts.InputError, match='each of "old", "new" needs a column of human labels'):
        ts.evaluate_items(["old", "new"], human="human_old", data=wide)
    with pytest.raises(ts.InputError, match='There are no human labels for "new"'):
        ts.evaluate_items(["old", "new"], human={"old": "human_old"}, data="wide.csv")
    with pytest.raises(ts.InputError, match="is given as both `score` and `human`"):
        ts.evaluate_items("judge", human="judge", data=table)


def test_an_items_label_is_the_mean_of_its_labelled_samples():
    human = [1, None, 0, 1, np.nan, None, *["yes", ""] * 4]
    output = read([1, 0, 0, 1, 1, 1, *[1, 0] * 4], human, item=np.repeat(range(7), 2)).models["model"]
    assert output["human"][:3] == approx([1, 0.5, np.nan], nan_ok=True)
    assert output["labelled_scores"][:3] == approx([1, 0.5, np.nan], nan_ok=True)
    assert output["scores"][:3] == approx([0.5, 0.5, 1])


def test_unequal_numbers_of_samples_are_noted():
    notes = read([1, 0] * 4, [1, 0, 1, 0, 1, None, None, None], item=[1, 2, 3, 4, 5, 5, 6, 6]).notes
    assert notes[-1].startswith("The items have unequal numbers of samples.")


def test_labels_are_joined_to_inspect_logs(expected, command):
    logs = write_logs()
    shuffled = labels().sample(fraction=1, shuffle=True, seed=0)
    pl.concat([shuffled, shuffled[:3]]).rename({"item": "id", "human": "grade"}).write_csv("labels.csv", separator=";")
    result = command("items old.json new.json --human-labels labels.csv --human grade")
    assert result.value("mean", "old") == approx(expected["old"])
    for table in (shuffled.to_pandas(), shuffled.with_columns(task=pl.lit("qa"), item=pl.col("item") * 1.0)):
        assert means(data=logs, human_labels=table) == approx(expected)
    wide = shuffled.pivot("model", index="item")
    assert means(data=logs, human_labels=wide, human={"old": "old", "new": "new"}) == approx(expected)
    assert means("judge", data=scores(), human_labels=shuffled) == approx(expected)
    alone = ts.evaluate_items(data="old.json", human_labels=shuffled)
    assert 'Left out the human labels of "new", because no scores have that model.' in alone.to_dict()["notes"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop("model"), "names no model, but a human label is about one model's answer"),
        (lambda table: table.with_columns(pl.col("item") + 1000), "There is no judge's score for 80 rows"),
        (
            lambda table: table.with_columns(pl.col("model") + "er"),
            'has labels for "older", "newer", but none for "old", "new"',
        ),
        (
            lambda table: pl.concat([table, table[:1].with_columns(human=1 - pl.col("human"))]),
            "at position 0 and . at position 80",
        ),
        (lambda table: table.with_columns(human=None), "holds no human labels yet"),
        (lambda table: table.with_columns(human=pl.lit("unsure")), 'has "unsure" at position 0'),
        (lambda table: table.with_columns(epoch=2), r'of "old" \(epoch 2\), at position 0'),
        (lambda table: table.rename({"human": "grade"}), 'has no column "human"'),
        (lambda table: table[:44], 'labels for only 4 items of "new"'),
    ],
)
def test_labels_that_do_not_fit_are_refused(change, message):
    with pytest.raises(ts.InputError, match=message):
        ts.evaluate_items(data=write_logs(), human_labels=change(labels()))


def test_a_label_names_its_epoch_and_task_where_there_are_several(expected):
    logs = write_logs(epochs=2)
    with pytest.raises(ts.InputError, match='Add the column "epoch" to the labels'):
        ts.evaluate_items(data=logs, human_labels=labels())
    assert means(data=logs, human_labels=labels().with_columns(epoch=2)) == approx(expected)
    with pytest.raises(ts.InputError, match="Give the table of labels as `human_labels`"):
        ts.evaluate_items(data=logs, human="human")
    write_log("other.json", "old", [1] * ITEMS, task="math", reducer=["max"])
    old = labels().filter(model="old").with_columns(epoch=1)
    with pytest.raises(ts.InputError, match=r'could be any of "math/\d+", "qa/\d+"'):
        ts.evaluate_items(data=["old.json", "other.json"], human_labels=old)
    result = ts.evaluate_items(data=["old.json", "other.json"], human_labels=old.with_columns(task=pl.lit("qa")))
    assert [finding.code for finding in result.findings] == ["nonrandom-labels"]
    assert 'combined by their mean, and not by "max"' in " ".join(result.to_dict()["notes"])


QUALITY = np.random.default_rng(2).random(ITEMS)


def rated(low, high):
    return np.rint(low + QUALITY * (high - low))


@pytest.mark.parametrize(
    ("judge", "human"),
    [((0, 1), (1, 5)), ((1, 5), (0, 1)), ((0, 1), (0, 100)), ((0, 100), (0, 1)), ((1, 5), (0, 10)), ((0, 10), (1, 5))],
)
def test_another_scale_is_refused(judge, human):
    with pytest.raises(ts.InputError, match="seem to be on different scales"):
        read(rated(*judge), only(rated(*human), CHOSEN))


def test_stated_bounds_overrule_only_a_doubt():
    harsh = read(rated(1, 10), only(rated(1, 5), CHOSEN), bounds=(1, 10))
    assert harsh.notes[-1].endswith("Check that both are on the same scale.")
    with pytest.raises(ts.InputError, match="seem to be on different scales"):
        read(rated(0, 100), only(QUALITY, CHOSEN), bounds=(0, 100))
    with pytest.raises(ts.InputError, match="the `bounds` of the scale are 1 and 5"):
        read(rated(1, 5), only(rated(0, 5), CHOSEN), bounds=(1, 5))


def test_a_reversed_judge_is_pointed_out():
    assert "one of the two scales seems to be reversed" in read(rated(1, 5), only(rated(5, 1), CHOSEN)).notes[-1]


@pytest.mark.parametrize("scale", [(0, 1), (1, 5), (1, 10), (0, 100)])
def test_small_samples_and_poor_judges_are_not_refused(scale):
    random = np.random.default_rng(3)
    for count in (5, 10, 30) * 10:
        human = only(rated(*scale), random.permutation(ITEMS)[:count])
        read(random.permutation(rated(*scale)), human)
        read(np.maximum(rated(*scale), np.rint(0.8 * scale[1])), human)


@pytest.mark.parametrize(
    ("rows", "sign"),
    [
        (lambda table: range(30), "they are the first 30 items in the table"),
        (lambda table: range(170, 200), "they are the last 30 items in the table"),
        (lambda table: range(50, 80), "items 51 to 80 of the 200 in the table hold 30 of the 30 labelled items"),
        (lambda table: table.filter(judge=0)["item"][::3][:20], "the judge's score is 0 on all 20 labelled items"),
        (lambda table: table.filter(topic="c")["item"][:30], 'topic is "c" for 100% of the 30 labelled items'),
    ],
)
def test_a_chosen_sample_is_noticed(rows, sign):
    table = scores(rows(scores().filter(model="old")))
    finding = ts.evaluate_items("judge", human="human", by="topic", data=table).findings[0]
    assert finding.code == "nonrandom-labels"
    assert f'The labelled items of "old" do not look like a random sample: {sign}' in finding.message


def test_other_ways_of_choosing_are_noticed():
    def message(*arguments, **options):
        return read(*arguments, **options).task.label_findings[0].message

    assert "the judge's score is at most" in message(QUALITY, np.where(abs(QUALITY - 0.5) < 0.1, QUALITY, np.nan))
    ids = np.random.default_rng(0).permutation(ITEMS)
    assert "first 30 items in the order of their ids" in message(
        QUALITY, np.where(ids < 30, QUALITY, np.nan), item=[f"q{number}" for number in ids]
    )
    assert "labelled samples lower than the other samples" in message(
        [0, 1] * 50, [0, None] * 50, np.repeat(range(50), 2)
    )


def test_random_samples_of_items_or_groups_are_seldom_doubted():
    random = np.random.default_rng(4)
    groups = np.arange(ITEMS) // 5
    alarms = 0
    for _ in range(100):
        for rows in (random.permutation(ITEMS)[:30], np.flatnonzero(np.isin(groups, random.permutation(40)[:8]))):
            alarms += len(read(np.sort(QUALITY), only(np.sort(QUALITY), rows), groups=groups).task.label_findings)
    assert alarms <= 10


def test_a_chosen_sample_opens_the_answer_and_closes_the_gate(cli):
    scores(range(40)).write_csv("t.csv")
    line = ["items", "t.csv", "--score", "judge", "--human", "human", "--require", "mean>0.1"]
    refused = cli(*line)
    assert refused.status == 1
    assert refused.out.startswith("The labelled items do not look like a random sample, so these scores may be biased.")
    assert cli(*line, "--accept", "leaky-column").status == 1
    assert cli(*line, "--accept", "nonrandom-labels").status == 0
    ts.evaluate_items("judge", human="human", data="t.csv").save_json("saved.json")
    loaded = ts.load("saved.json")
    assert not any(loaded.check("mean>0.1"))
    assert all(loaded.check("mean>0.1", accept="nonrandom-labels"))


def test_a_sample_is_seeded_blind_and_the_same_for_every_model():
    table = scores().with_columns(Question=pl.format("Why {}?", "item"), response="model")
    sample = ts.sample_to_label("judge", data=table, size=20)
    assert sample.columns == ["model", "item", "question", "response", "human", "label_id"]
    assert sample["human"].null_count() == len(sample) == 40
    assert sample.group_by("item").agg(pl.col("model").n_unique())["model"].to_list() == [2] * 20
    assert (sample["question"] == "Why " + sample["item"] + "?").all()
    table.reverse().write_csv("t.csv")
    assert_frame_equal(ts.sample_to_label("judge", data="t.csv", size=20), sample)
    assert set(ts.sample_to_label("judge", data=table, size=20, random_state=1)["item"]) != set(sample["item"])
    with pytest.raises(ts.InputError, match="the scores have only 200 items"):
        ts.sample_to_label("judge", data=table, size=201)


def test_a_sample_is_topped_up_and_never_overwritten(cli):
    logs = write_logs(epochs=2)
    assert cli("sample", *logs, "--size", 10, "--out", "first.csv").status == 0
    first = pl.read_csv("first.csv")
    assert first.columns == ["model", "item", "epoch", "question", "answer", "target", "human", "label_id"]
    assert first["question"].str.starts_with("'=").all()
    assert (first["answer"] == first["model"] + " says é" + first["epoch"].cast(pl.String)).all()
    assert set(first["epoch"]) == {1, 2}
    first.with_columns(human=pl.Series(["PASS", "0"] * 9 + [None] * 2)).write_csv("first.csv")
    cli("sample", *logs, "--out", "first.csv").refused("already exists, and may hold labels")
    assert (
        cli("sample", *logs, "--size", 25, "--human-labels", "first.csv", "--out", "more.csv", "--seed", 5).status == 0
    )
    more = pl.read_csv("more.csv")
    assert_frame_equal(more[:20].drop("human"), first.drop("human"))
    assert more["human"].to_list() == [1, 0] * 9 + [None] * 32
    assert more["item"].n_unique() == 25
    cli("sample", *logs, "--size", 5, "--human-labels", "more.csv", "--out", "x.csv").refused("already has 25 items")


def test_a_sample_is_read_after_a_spreadsheet_changed_its_ids(expected):
    table = scores().with_columns(pl.col("item").cast(pl.String).str.zfill(4))
    sample = ts.sample_to_label("judge", human="human", data=table, size=40).to_pandas()
    sample["item"] = pd.to_numeric(sample["item"])
    sample.to_csv("labels.csv", sep=";", decimal=",", encoding="utf-16")
    assert means("judge", data=table, human_labels="labels.csv") == approx(expected)
    with pytest.raises(ts.InputError, match="is also that of another answer"):
        ts.evaluate_items("judge", data=table, human_labels=pd.concat([sample, sample[:1].assign(item=999)]))


@pytest.mark.parametrize("words", [("C", "I"), ("y", "n")])
def test_labels_may_be_letters(words):
    table = scores()
    lettered = table.with_columns(pl.col("human").replace_strict([1.0, 0.0], words, return_dtype=pl.String))
    assert means("judge", human="human", data=lettered) == means("judge", human="human", data=table)


def test_a_column_of_human_labels_that_is_not_used_gets_a_note():
    def notes(**options):
        return " ".join(ts.evaluate_items("judge", data=scores(), **options).to_dict()["notes"])

    assert 'Column "human" was not used. If it holds human labels' in notes()
    assert "was not used" not in notes(human="human")
