"""Retrieval, multilabel and item scores, beside their peers: python benchmarks/kinds.py"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytrec_eval
from scipy.special import expit
from sklearn import metrics as sk
from timing import binary_rows, header, ranged, runs

import truescore as ts

QUERIES, DOCUMENTS = 7000, 1000
TREC_NAMES = {"ndcg@10": "ndcg_cut_10", "map": "map", "mrr": "recip_rank"}


def retrieval() -> None:
    rng = np.random.default_rng(0)
    query, rank = np.divmod(np.arange(QUERIES * DOCUMENTS), DOCUMENTS)
    documents = (rng.integers(0, 8_000_000, QUERIES)[query] + 8747 * rank) % 8_841_823
    scores = -np.sort(-rng.gamma(2, 5, (QUERIES, DOCUMENTS))).ravel().round(4)
    run = pl.DataFrame({"q": query, "Q0": "Q0", "d": documents, "rank": rank + 1, "score": scores, "tag": "run"})
    judged = run.filter(rng.random(len(run)) < 2 / (rank + 3)).select("q", pl.lit(0), "d")
    with tempfile.TemporaryDirectory() as folder:
        qrels, path = Path(folder, "qrels.txt"), Path(folder, "a.run")
        judged.with_columns(grade=rng.integers(0, 4, len(judged))).write_csv(qrels, separator=" ", include_header=False)
        run.write_csv(path, separator=" ", include_header=False)

        def peer() -> list[float]:
            with qrels.open() as judgments, path.open() as lines:
                evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(judgments), set(TREC_NAMES.values()))
                found = evaluator.evaluate(pytrec_eval.parse_run(lines))
            return [np.mean([own[name] for own in found.values()]) for name in TREC_NAMES.values()]

        def ours() -> list[float]:
            return ts.evaluate_retrieval(qrels, path, list(TREC_NAMES)).frame()["value"].to_list()

        assert np.allclose(ours(), peer())
        title = "NDCG@10, MAP and MRR with intervals from files, 7,000 queries × 1,000"
        ranged(title, runs(ours, peer), "pytrec_eval, bare values,", at_least=3)


def multilabel() -> None:
    rng = np.random.default_rng(0)
    scores = expit(rng.normal(np.linspace(-6, -1, 100), 2, (100_000, 100)))
    truth = (rng.random(scores.shape) < scores).astype(int)

    def peer() -> list[float]:
        return [sk.f1_score(truth, scores >= 0.5, average="macro"), sk.average_precision_score(truth, scores)]

    def ours() -> list[float]:
        found = ts.evaluate(truth, y_score=scores, metrics=["f1_macro", "average_precision_macro"])
        return [found["f1_macro"].value, found["average_precision_macro"].value]

    assert np.allclose(ours(), peer())
    title = "Macro F1 and average precision with intervals, 100,000 × 100 labels"
    ranged(title, runs(ours, peer), "scikit-learn, bare values,", at_least=2)


def leaderboards() -> None:
    rng = np.random.default_rng(0)
    ease = rng.normal(0, 2, 10_000)
    scores = [(rng.random(len(ease)) < expit(ease + skill)) * 1.0 for skill in rng.normal(0, 0.5, 100)]
    many, few = (dict(enumerate(scores[:count])) for count in (100, 10))
    times = runs(lambda: ts.evaluate_items(many).leaderboard(), lambda: ts.evaluate_items(few).leaderboard(), rounds=2)
    ranged("A leaderboard of 100 models on 10,000 items", times, "10 models", at_most=15)
    y, p = binary_rows(10_000)
    scores = [np.clip(p + rng.normal(0, noise, len(p)), 0.001, 0.999) for noise in rng.uniform(0.05, 0.3, 60)]
    many, few = (dict(enumerate(scores[:count])) for count in (60, 6))
    times = runs(lambda: ts.evaluate(y, y_score=many), lambda: ts.evaluate(y, y_score=few), rounds=2)
    ranged("The whole binary evaluation of 60 models, 10,000 rows", times, "6 models", at_most=15)


if __name__ == "__main__":
    header()
    for benchmark in (retrieval, multilabel, leaderboards):
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
