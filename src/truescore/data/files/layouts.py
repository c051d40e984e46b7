"""How other tools name the columns of their prediction files. docs/files.md lists them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from truescore.data.files.table import Table
from truescore.data.predictions import LONE_MODEL

TRUTH_NAMES = ("y_true", "truth", "actual", "obs", "observed", "true", "target", "label", "y")
PRED_NAMES = ("y_pred", "pred", "prediction", "predicted", "y_hat", "yhat")
SCORE_NAMES = ("y_score", "y_prob", "y_proba", "score", "prob", "proba", "probability")
CLASS_PREFIXES = ("", "p_", "prob_", "proba_", "probability_", "y_score_", "y_prob_", "y_proba_", "p")
# Enough to tell a header from a title when no column was named.
KNOWN_NAMES = (
    *TRUTH_NAMES,
    *PRED_NAMES,
    *SCORE_NAMES,
    ".pred",
    ".pred_class",
    "response",
    "predict",
    "prediction_label",
)


@dataclass
class ModelColumns:
    pred: str | None = None
    score: str | None = None
    # The class columns' prefix, or several to try.
    prefixes: tuple[str, ...] = ()
    # The probability of whichever class was predicted.
    confidence: str | None = None


@dataclass
class Layout:
    tool: str
    truth: str | None
    models: dict[str, ModelColumns]
    # Which of two classes the tool takes as the event: 0 for the first column, 1 for the second.
    event: int | None = None
    # The columns that hold arguments of `evaluate`, by argument.
    roles: dict[str, str | None] = field(default_factory=dict)
    fold: list[str] = field(default_factory=list)
    # The columns that tell tuning candidates apart; None for whichever are left over.
    candidate: list[str] | None = field(default_factory=list)


def _present(table: Table, *names: str) -> list[str]:
    return [found for name in names if (found := table.get(name))]


def _first(table: Table, *names: str) -> str | None:
    return next(iter(_present(table, *names)), None)


def _lone(pred: str | None, *prefixes: str, confidence: str | None = None) -> dict[str, ModelColumns]:
    return {LONE_MODEL: ModelColumns(pred, None, prefixes, confidence)}


def _tidymodels(table: Table) -> Layout | None:
    if not any(name.lower().startswith(".pred") for name in table.names):
        return None
    resampled = bool(table.get(".row"))
    others = [name for name in table.names if not name.startswith(".") and name not in ("id", "id2", "wflow_id")]
    truth = others[0] if len(others) == 1 else None
    layout = Layout(
        "tidymodels", truth, _lone(_first(table, ".pred_class", ".pred"), ".pred_"), 0, {"row_id": table.get(".row")}
    )
    if resampled:
        layout.fold, layout.candidate = _present(table, "id", "id2"), _present(table, "wflow_id", ".config")
    return layout


def _mlr3(table: Table) -> Layout | None:
    if len(_present(table, "truth", "response")) < 2:
        return None
    roles = {"row_id": _first(table, "row_ids", "row_id"), "sample_weight": table.get("weights")}
    models = _lone(table.get("response"), "prob.")
    return Layout(
        "mlr3", table.get("truth"), models, 0, roles, _present(table, "iteration"), _present(table, "learner_id")
    )


def _caret(table: Table) -> Layout | None:
    if len(_present(table, "obs", "pred")) < 2:
        return None
    roles = {"row_id": table.get("rowIndex"), "sample_weight": table.get("weights")}
    return Layout("caret", table.get("obs"), _lone(table.get("pred"), ""), 0, roles, _present(table, "Resample"), None)


def _pycaret(table: Table) -> Layout | None:
    if pred := table.get("prediction_label"):
        return Layout("PyCaret", None, _lone(pred, "prediction_score_", confidence=table.get("prediction_score")), 1)
    # In version 2 Label is the prediction, but elsewhere it is often the truth; naming another truth settles it.
    if "Label" in table.names and any(re.fullmatch("Score(_.+)?", name) for name in table.names):
        return Layout("PyCaret 2", None, _lone("Label", "Score_", confidence=table.get("Score")), 1)
    return None


def _h2o(table: Table) -> Layout | None:
    return Layout("H2O", None, _lone(pred, "", "p"), 1) if (pred := table.get("predict")) else None


def _by_argument_names(table: Table) -> Layout | None:
    """y_pred_<model> and y_score_<model>, as saved cross-validation predictions have them."""
    saved = len(_present(table, "y_true", "fold", "row_id")) == 3
    named = {match[1]: name for name in table.names if (match := re.fullmatch("(?i)y_pred_(.+)", name))}
    models = {
        model: ModelColumns(pred, score := table.get(f"y_score_{model}"), () if score else (f"y_score_{model}_",))
        for model, pred in named.items()
    }
    if not models and saved:
        models = {
            LONE_MODEL: ModelColumns(table.get("y_pred"), score := table.get("y_score"), () if score else ("y_score_",))
        }
    if not models or not table.get("y_true"):
        return None
    if not saved:
        return Layout("", table.get("y_true"), models)
    if table.place == "line":
        table.undo_formula_guards()
    roles = {name: table.get(name) for name in ("row_id", "sample_weight", "groups", "time", "pos_label", "task")}
    return Layout("truescore", table.get("y_true"), models, None, roles, _present(table, "fold"))


def _plain(table: Table) -> Layout:
    """Plain names where only one column fits each, and AutoGluon's columns named after the classes."""
    truths, preds, scores = (_present(table, *names) for names in (TRUTH_NAMES, PRED_NAMES, SCORE_NAMES))
    truth = table.get("y_true") or (truths[0] if len(truths) == 1 else None)
    preds, scores = _present(table, "y_pred") or preds, _present(table, "y_score") or scores
    if len(preds) > 1 or len(scores) > 1:
        return Layout("", truth, {})
    model = ModelColumns(next(iter(preds), None), next(iter(scores), None), () if scores else CLASS_PREFIXES)
    return Layout("", truth, {LONE_MODEL: model}, None if preds or scores else 1)


def recognise(table: Table, truth: str | None) -> Layout:
    tools: list[Callable[[Table], Layout | None]] = [_tidymodels, _mlr3, _caret, _pycaret, _h2o, _by_argument_names]
    for tool in tools:
        layout = tool(table)
        if layout and not (layout.tool == "PyCaret 2" and truth == "Label"):
            layout.truth = layout.truth or (_plain(table).truth if layout.tool != "PyCaret 2" else None)
            return layout
    return _plain(table)
