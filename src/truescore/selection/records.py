"""A cross-validation and a search as parts of the document."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from truescore.analysis.assessment import Assessment, scores_by_fold
from truescore.data.output import LONE_MODEL
from truescore.document.records import (
    CandidateRecord,
    CrossValidationRecord,
    FoldRecord,
    Importances,
    OuterFold,
    SplitDiagram,
    Term,
)
from truescore.document.serial import json_value
from truescore.fitting.splits import Split, Splits
from truescore.selection.dataset import Dataset
from truescore.selection.grids import Grid
from truescore.selection.nesting import Design
from truescore.selection.search import Searched

_DIAGRAM_SPLITS, _DIAGRAM_ROWS = 10, 100
# Beyond this many splits, the document leaves out the models' and the candidates' scores by fold.
_MOST_FOLDS, _MOST_CANDIDATE_FOLDS = 200, 25
_MOST_TERMS = 50
# The first splits show what share of the rows is tested.
_SPLITS_MEASURED = 20


def splits_record(dataset: Dataset, made: Splits) -> CrossValidationRecord:
    return CrossValidationRecord(made.description, len(made.splits), _diagram(dataset, made.splits))


def _diagram(dataset: Dataset, splits: Sequence[Split]) -> SplitDiagram:
    facts, rows = dataset.facts, len(dataset.truth)
    if facts.time:
        ordered_by, order = "time", np.argsort(facts.time.codes, kind="stable")
    elif facts.groups:
        ordered_by, order = "group", np.argsort(facts.groups.codes, kind="stable")
    else:
        ordered_by, order = "file", np.arange(rows)
    shown = order[np.linspace(0, rows - 1, min(rows, _DIAGRAM_ROWS)).astype(int)]
    lines = (
        np.select([np.isin(shown, split.test), np.isin(shown, split.train)], ["x", "t"], ".")
        for split in splits[:_DIAGRAM_SPLITS]
    )
    return SplitDiagram(ordered_by, ["".join(line) for line in lines])


def fold_records(assessment: Assessment, splits: int) -> tuple[FoldRecord, ...]:
    if splits > _MOST_FOLDS:
        return ()
    by_model = {model: scores_by_fold(assessment, model) for model in assessment.models}
    return tuple(FoldRecord(model, *fold) for model, by_fold in by_model.items() for fold in by_fold.items())


def candidate_records(grid: Grid, design: Design, searched: Searched, alpha: float) -> list[CandidateRecord]:
    board = searched.board
    shares = [len(split.test) / (len(split.test) + len(split.train)) for split in design.tuning[:_SPLITS_MEASURED]]
    scores, merits, tied = board.scores, board.merits, board.tied_with_best(alpha, float(np.mean(shares)))
    ranks = np.searchsorted(np.sort(-merits), -merits) + 1
    records = []
    for at, setting in enumerate(grid.settings):
        has_score, failure = not np.isnan(scores[at]), searched.failures.get(at)
        records.append(
            CandidateRecord(
                params=json_value(setting),
                score=float(scores[at]),
                std=np.nan if board.pooled else float(board.folds[at, board.defined].std()),
                rank=int(ranks[at]) if has_score else None,
                train_score=searched.training_scores.get(at, np.nan),
                tied_with_best=bool(tied[at]),
                chosen=at == searched.winner,
                error=failure.summary if failure and not has_score else None,
                folds=board.folds[at].tolist() if len(board.parts) <= _MOST_CANDIDATE_FOLDS else [],
            )
        )
    return records


def outer_fold_records(grid: Grid, searched: Searched, assessment: Assessment) -> list[OuterFold]:
    scores, name = scores_by_fold(assessment, LONE_MODEL), searched.board.metric.name
    return [
        OuterFold(fold, json_value(grid.settings[winner]), scores.get(fold, {}).get(name, np.nan))
        for fold, winner in enumerate(searched.outer_winners, 1)
        if winner is not None
    ]


def importance_record(table: pl.DataFrame | None) -> Importances | None:
    return (
        None
        if table is None
        else Importances(table.columns[-1], [Term(*row) for row in table.head(_MOST_TERMS).rows()])
    )
