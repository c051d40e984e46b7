"""A remedy offers a flag only to a user who has that flag."""

from pathlib import Path

import pytest

import truescore as ts


@pytest.mark.parametrize(
    ("table", "in_python", "in_command"),
    [
        ("y,said\n1,1\n0,\n1,0\n", "or remove those rows.", "or pass --drop-missing to leave those rows out."),
        ("y,said\na,a\nNA,b\nb,b\n", "is a class, rename the class.", "is a class, pass --keep-na."),
        ("y\tsaid\n1,250\t2\n2,500\t3\n", "Convert the column to numbers first.", 'Set --decimal to "." or ",".'),
    ],
    ids=["missing", "NA", "decimal mark"],
)
def test_python_and_the_command_each_get_a_remedy_that_they_can_follow(cli, table, in_python, in_command):
    Path("table.csv").write_text(table)
    with pytest.raises(ts.InputError) as refusal:
        ts.evaluate("y", "said", data="table.csv")
    assert str(refusal.value).endswith(in_python) and "--" not in str(refusal.value)
    cli("evaluate", "table.csv", "--truth", "y", "--pred", "said").refused(in_command)


def test_retrieval_offers_no_flag_that_it_lacks(cli):
    Path("qrels.csv").write_text("query,doc,relevance\nq,a,1\nq,b,\n")
    Path("run.csv").write_text("query,doc,score\nq,a,0.5\n")
    cli("retrieval", "qrels.csv", "run.csv").refused("Fill in the missing values, or remove those rows.")


def test_threshold_asks_only_for_scores(cli):
    Path("table.csv").write_text("y,aa,bb\n1,0.2,3.1\n0,0.3,0.1\n")
    ran = cli("threshold", "table.csv", "--truth", "y", "--maximize", "f1")
    ran.refused("Name the column of scores with --score.")
    assert "--pred" not in ran.err


def test_threshold_suggests_a_threshold_command(cli):
    Path("table.csv").write_text("churned,model_prob\n1,0.8\n0,0.3\n1,0.6\n0,0.1\n")
    ran = cli("threshold", "table.csv", "--maximize", "f1")
    ran.refused("truescore threshold table.csv --truth churned --score model_prob")
