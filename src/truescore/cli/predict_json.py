"""What `truescore predict --json` prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from truescore.api.final_model import FinalModel
    from truescore.api.verdicts import Verdict
    from truescore.fitting.intake import NewRows
    from truescore.io.table import FileTable


@dataclass(frozen=True)
class PromiseCheck:
    """Whether a model keeps its promise on a table, or why that is unknown."""

    answer: str
    verdicts: "Sequence[Verdict]" = ()
    # The verdicts are about this many rows, and `lines` gives their figures as text.
    rows: int = 0
    lines: Sequence[str] = ()


def predict_json(
    model: "FinalModel",
    file: "FileTable",
    rows: "NewRows",
    predictions: "pl.DataFrame",
    check: PromiseCheck,
    output: Path,
) -> str:
    """Return all that the command's text says, as strict JSON."""
    from truescore.api.predicting import PREDICTION, positive_class
    from truescore.api.verdicts import overall_outcome
    from truescore.document.serial import json_value

    promise = model.promise
    positive = positive_class(model)
    labels = predictions[PREDICTION].drop_nulls()
    flagged = int((labels == positive).sum()) if positive is not None and len(labels) else None
    moved = None
    if promise and promise.profile:
        moved = [
            {"column": name, "message": sentence}
            for name, values in rows.columns.items()
            for sentence in promise.profile.shifts({name: values})
        ]
    data = {
        "format": 1,
        "kind": "prediction",
        "summary": check.answer,
        "outcome": overall_outcome(check.verdicts).name.lower(),
        "output": str(output),
        "rows": len(predictions),
        "skipped_rows": file.skipped_rows,
        "columns": predictions.columns,
        "positive": positive,
        "threshold": model.threshold,
        "flagged": flagged,
        "flagged_share": None if flagged is None else flagged / len(predictions),
        "target": promise and promise.target,
        "checked_rows": check.rows,
        "confidence": promise and promise.confidence,
        "checks": [verdict.as_data() for verdict in check.verdicts],
        "oddities": list(rows.oddities),
        "moved": moved,
        "caveats": model.caveats,
        "notes": file.notes,
    }
    return json.dumps(json_value(data), allow_nan=False)
