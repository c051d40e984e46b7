"""How other tools name the columns of their prediction files. docs/files.md lists them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from truescore.data.output import LONE_MODEL
from truescore.io import guess
from truescore.io.saved_predictions import SAVED_LAYOUT, saved_columns
from truescore.io.table import FileTable

TRUTH_NAMES = ("y_true", "truth", "actual", "obs", "observed", "true", "target", "label", "y")
PRED_NAMES: tuple[str, ...] = ("y_pred", "pred", "prediction", "predicted", "y_hat", "yhat")
PRED_NAMES += ("predicted_class", "predicted_label", "pred_class", "pred_label")
SCORE_NAMES = ("y_score", "y_prob", "y_proba", "score", "prob", "proba", "probability")
CLASS_PREFIXES = ("", "p_", "prob_", "proba_", "probability_", "y_score_", "y_prob_", "y_proba_", "p")
# Enough to tell a header from a title when no column was named.
KNOWN_NAMES = (
    # A row of data may well hold that word.
    *(name for name in TRUTH_NAMES if name != "true"),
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
    """The columns that hold one model's predictions."""

    pred: str | None = None
    score: str | None = None
    # The class columns' prefix, or several to try.
    prefixes: tuple[str, ...] = ()
    # The probability of whichever class was predicted.
    confidence: str | None = None
    # A column for each class, by its title, where the user listed them or named one column of lists.
    matrix: dict[str, str] = field(default_factory=dict)

    @property
    def has_scores(self) -> bool:
        return bool(self.score or self.prefixes or self.matrix)


@dataclass
class Layout:
    """The roles that a tool's naming gives to a table's columns. `tool` is empty for plain names."""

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
    # A column, and its value in rows that the model was fitted on.
    training: tuple[str | None, str] = (None, "")
    # Whether class columns may be numbered in the classes' sorted order.
    numbers_classes: bool = False
    # The columns of what a model that learns nothing predicts, by statistic.
    baseline: dict[str, str] | str = field(default_factory=dict)
    # Whether the rows are those of a study, whose roles hold whichever columns are scored.
    is_study: bool = False


def _present(table: FileTable, *names: str) -> list[str]:
    """Return those of the columns that the table has."""
    return [column for name in names if (column := table.get(name))]


def _first_present(table: FileTable, *names: str) -> str | None:
    return next(iter(_present(table, *names)), None)


def _one_model(pred: str | None, *prefixes: str, confidence: str | None = None) -> dict[str, ModelColumns]:
    return {LONE_MODEL: ModelColumns(pred, None, prefixes, confidence)}


def _tidymodels_layout(table: FileTable) -> Layout | None:
    if not any(name.lower().startswith(".pred") for name in table.names):
        return None
    resampled = bool(table.get(".row"))
    described = {"id", "id2", *(("wflow_id", "preproc", "model") if table.get("wflow_id") else ())}
    others = [name for name in table.names if not name.startswith(".") and name not in described]
    truth = others[0] if len(others) == 1 else None
    roles = {"row_id": table.get(".row"), "sample_weight": table.get(".case_weights")}
    layout = Layout("tidymodels", truth, _one_model(_first_present(table, ".pred_class", ".pred"), ".pred_"), 0, roles)
    if resampled:
        layout.fold = _present(table, "id", "id2")
        layout.candidate = _present(table, "wflow_id", ".config")
        layout.training = table.get("id"), "Apparent"
    return layout


def _mlr3_layout(table: FileTable) -> Layout | None:
    if len(_present(table, "truth", "response")) < 2:
        return None
    row_id = _first_present(table, "row_ids", "row_id")
    # Without the tool's row numbers the file may be anyone's, and `weights` a feature.
    roles = {"row_id": row_id, "sample_weight": row_id and table.get("weights")}
    layout = Layout("mlr3", table.get("truth"), _one_model(table.get("response"), "prob."), 0, roles)
    layout.fold = _present(table, "iteration")
    layout.candidate = _present(table, "learner_id")
    layout.training = row_id and _first_present(table, "predict_set", "set"), "train"
    return layout


def _caret_layout(table: FileTable) -> Layout | None:
    if len(_present(table, "obs", "pred")) < 2:
        return None
    row_id = table.get("rowIndex")
    # Elsewhere `obs` may number the observations.
    truth = table.get("obs") if row_id else _named_truth(table)
    roles = {"row_id": row_id, "sample_weight": row_id and table.get("weights")}
    layout = Layout("caret", truth, _one_model(table.get("pred"), ""), 0, roles, _present(table, "Resample"), None)
    layout.training = table.get("Resample"), "AllData"
    return layout


def _pycaret_layout(table: FileTable) -> Layout | None:
    if pred := table.get("prediction_label"):
        models = _one_model(pred, "prediction_score_", confidence=table.get("prediction_score"))
        return Layout("PyCaret", None, models, 1, numbers_classes=True)
    # In version 2 Label is the prediction, but elsewhere it is often the truth; naming another truth settles it.
    if "Label" in table.names and any(re.fullmatch("Score(_.+)?", name) for name in table.names):
        models = _one_model("Label", "Score_", confidence=table.get("Score"))
        return Layout("PyCaret 2", None, models, 1, numbers_classes=True)
    return None


def _h2o_layout(table: FileTable) -> Layout | None:
    return Layout("H2O", None, _one_model(pred, "", "p"), 1) if (pred := table.get("predict")) else None


def _by_argument_names(table: FileTable) -> Layout | None:
    """Recognise the columns y_pred_<model> and y_score_<model>, which saved predictions have too."""
    saved = saved_columns(table.names, table.get)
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
    table.take_verbatim()
    baseline = saved.baseline_forecasts or saved.baseline
    layout = Layout(SAVED_LAYOUT, table.get("y_true"), models, None, dict(saved.roles), baseline=baseline)
    layout.is_study = saved.are_of_a_study(table.raw)
    return layout


def _named_truth(table: FileTable) -> str | None:
    """Return the column with a usual name for the truth, unless another's name makes the same claim."""
    if truth := table.get("y_true"):
        return truth
    usual = _present(table, *TRUTH_NAMES)
    if len({*usual, *filter(guess.names_truth, table.names)}) != 1 or not usual:
        return None
    # Beside x, y may be a coordinate, and any further column the truth.
    explained = _present(table, "x", "y", "id", *PRED_NAMES, *SCORE_NAMES)
    may_be_coordinate = usual[0].lower() == "y" and table.get("x") and len(explained) < len(table.names)
    return None if may_be_coordinate else usual[0]


def _plain(table: FileTable) -> Layout:
    """Go by plain names where only one column fits each, and by AutoGluon's columns named after the classes."""
    truth = _named_truth(table)
    preds = _present(table, "y_pred") or _present(table, *PRED_NAMES)
    scores = _present(table, "y_score") or _present(table, *SCORE_NAMES)
    if len(preds) > 1 or len(scores) > 1:
        return Layout("", truth, {})
    model = ModelColumns(next(iter(preds), None), next(iter(scores), None), () if scores else CLASS_PREFIXES)
    return Layout("", truth, {LONE_MODEL: model}, None if preds or scores else 1)


def recognise(table: FileTable, truth: str | None) -> Layout:
    """Return the layout of the first tool whose columns the table has. `truth` is the column that the user named."""
    tools: list[Callable[[FileTable], Layout | None]] = [
        _tidymodels_layout,
        _mlr3_layout,
        _caret_layout,
        _pycaret_layout,
        _h2o_layout,
        _by_argument_names,
    ]
    with table.hiding_nested_columns():
        for tool in tools:
            layout = tool(table)
            if layout and not (layout.tool == "PyCaret 2" and truth == "Label"):
                if layout.truth is None and layout.tool != "PyCaret 2":
                    # These tools write the features too, and any of those may be called y or label.
                    named = _named_truth(table)
                    layout.truth = named if named and named.lower() not in ("y", "label") else None
                return layout
        return _plain(table)
