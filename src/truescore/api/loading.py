"""Opening a saved result."""

from __future__ import annotations

import json
from pathlib import Path

import msgspec

from truescore.api.evaluation import Evaluation, Threshold
from truescore.api.monitoring_result import Monitoring
from truescore.api.search_result import Search
from truescore.api.sources import Recorded
from truescore.api.study import Study
from truescore.api.types import FilePath
from truescore.document.details import Details, Report
from truescore.document.records import FORMAT, ResultType
from truescore.document.serial import from_json, read_document
from truescore.errors import InputError, check_choice
from truescore.report.text import TextOptions, plain_text
from truescore.tasks.classification.details import ClassDetails
from truescore.tasks.forecasts.details import ForecastDetails
from truescore.tasks.items.task import ItemDetails
from truescore.tasks.multilabel.details import LabelDetails
from truescore.tasks.multioutput.details import TargetDetails
from truescore.tasks.regression.details import NumberDetails
from truescore.tasks.retrieval.task import RetrievalDetails
from truescore.tasks.survival.details import SurvivalDetails

_RESULTS: dict[ResultType, type[Evaluation | Search]] = {
    "evaluation": Evaluation,
    "threshold": Threshold,
    "cross-validation": Study,
    "search": Search,
    "monitoring": Monitoring,
}
DETAILS_BY_TASK: dict[str, type[Details]] = {
    "binary": ClassDetails,
    "multiclass": ClassDetails,
    "multilabel": LabelDetails,
    "regression": NumberDetails,
    "multioutput": TargetDetails,
    "forecast": ForecastDetails,
    "survival": SurvivalDetails,
    "items": ItemDetails,
    "retrieval": RetrievalDetails,
}


def load(path: FilePath) -> Evaluation | Search:
    """Open a result that was saved as JSON, as the class that it was.

    It can be indexed, compared, checked against rules, printed and drawn. It does not hold the rows, so it has only
    the metrics and comparisons that it listed.
    """
    remedy = "Save one with --json or save_json."
    try:
        data = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f'Cannot read "{path}": {error.strerror}. {remedy}') from None
    except (ValueError, RecursionError) as error:
        raise InputError(f'"{path}" is not a saved result, since it is not valid JSON ({error}). {remedy}') from None
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(f'"{path}" is not a truescore result. {remedy}')
    if data["format"] != FORMAT:
        raise InputError(
            f'"{path}" has format {data["format"]}, and this version reads format {FORMAT}. Upgrade truescore.'
        )
    try:
        report = _read_report(data)
        # The types do not show whether its parts agree with each other.
        plain_text(report, options=TextOptions(has_details=True))
    except (msgspec.ValidationError, LookupError, ValueError) as error:
        raise InputError(f'"{path}" is not a whole truescore result ({error}). {remedy}') from None
    return _RESULTS[report.document.kind](Recorded(report))


def _read_report(data: dict[str, object]) -> Report:
    """Convert a result's JSON data to its report, with any evaluation of a final model on held-out rows."""
    document = read_document(data)
    check_choice("task", document.task, DETAILS_BY_TASK, "task")
    details = from_json(data, DETAILS_BY_TASK[document.task])
    held_out = data.get("held_out")
    return Report(document, details, _read_report(held_out) if isinstance(held_out, dict) else None)
