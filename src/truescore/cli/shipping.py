"""What `truescore search` does with its winner: finalize it and save it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.cli.fitting import with_file_parsing

if TYPE_CHECKING:
    from truescore.analysis.thresholds import Goal
    from truescore.api.evaluation import Evaluation
    from truescore.api.search_result import Search
    from truescore.document.records import FinalModelRecord
    from truescore.io.feature_file import FeatureColumns

# These shares of a budget are kept for choosing again without the held-out rows, or for estimating a plain promise.
_AGAIN_IF_NESTED = 0.15
_AGAIN_IF_NOT_NESTED = 0.45
_FOR_A_PLAIN_PROMISE = 0.1


@dataclass(frozen=True)
class Shipped:
    """The final model's record and notes for the report, and the function that saves it, by its path."""

    record: FinalModelRecord | None = None
    notes: Sequence[str] = ()
    saves: dict[Path | None, Callable[[Path], None]] = field(default_factory=dict)
    held_out: Evaluation | None = None


@dataclass(frozen=True)
class Shipping:
    """The flags that say how to finalize a search's winner: calibration, a threshold's goal and accepted findings."""

    calibrate: bool
    goal: Goal | None
    accept: list[str] | None

    def share_of_budget(self, is_nested: bool, is_saved: bool) -> float:
        """Return the share of the search's time to keep for the fits that the final model takes."""
        if not self.calibrate and not self.goal:
            return _FOR_A_PLAIN_PROMISE if is_saved else 0.0
        # It is chosen again without the held-out rows. Nesting did that for one fold, but a rule may need two.
        if not is_nested:
            return _AGAIN_IF_NOT_NESTED
        return _AGAIN_IF_NESTED if self.goal and self.goal.require else 0.0

    def check(self, truth: Any, task: Any, positive: str | None, models: Mapping[str, Any]) -> None:
        """Refuse a calibration or a goal that does not suit the target, before a search that may take long."""
        from truescore.api.finalizing import check_task_allows
        from truescore.api.preparation import target_for
        from truescore.tasks.inputs import TaskOptions

        if self.calibrate or self.goal:
            check_task_allows(
                target_for(truth, TaskOptions(task, positive), models.values()), self.calibrate, self.goal
            )

    def finalize(self, search: Search, loaded: FeatureColumns, path: Path | None) -> Shipped:
        """Finalize the winner if any flag asks for it, and return what to report and how to save it to `path`.

        Nothing is written yet. If no threshold can be certified, the record says why and there is nothing to save.
        """
        from msgspec.structs import replace as with_fields

        from truescore.api.final_model import write_pickles
        from truescore.api.finalizing import NotCertified
        from truescore.api.search_result import final_model_of, held_out_evaluation
        from truescore.document.records import FinalModelRecord

        is_plain = not self.calibrate and not self.goal
        if is_plain and path is None:
            return Shipped()
        try:
            final = final_model_of(search, self.calibrate, self.goal, self.accept)
        except NotCertified as error:
            return Shipped(FinalModelRecord(f"{error}{' No model was saved.' if path else ''}"))
        held_out = held_out_evaluation(search, final)
        model = final.model
        model.estimator, notes = with_file_parsing(model.estimator, loaded)
        if not is_plain:
            return Shipped(final.record, (), {path: model.save}, held_out)
        # The plain estimator decides by its own rule, and the file holds no threshold.
        record = with_fields(final.record, threshold=None)
        return Shipped(
            record, notes, {path: lambda path: write_pickles(path, model.estimator, model.promise)}, held_out
        )
