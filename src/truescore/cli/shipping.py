"""What `truescore search` does with its winner: finalize it and save it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from truescore.cli.fitting import with_file_parsing

if TYPE_CHECKING:
    from truescore.api.evaluation import Evaluation
    from truescore.api.final_options import FinalOptions
    from truescore.api.final_record import Finalized
    from truescore.api.search_result import Search
    from truescore.document.records import FinalModelRecord
    from truescore.io.feature_file import FeatureColumns
    from truescore.tasks.inputs import TaskOptions

# These shares of a budget are kept for choosing again without the held-out rows, or for the further fits of a promise.
_AGAIN_IF_NESTED = 0.15
_AGAIN_IF_NOT_NESTED = 0.45
_FOR_A_PLAIN_PROMISE = 0.1
_FOR_AN_AVERAGE = 0.2
# Without nesting, prediction intervals repeat the search for each of five folds.
_FOR_INTERVALS_IF_NOT_NESTED = 0.8


@dataclass(frozen=True)
class Shipped:
    """The final model's record and notes for the report, and the function that saves it, by its path."""

    record: FinalModelRecord | None = None
    notes: Sequence[str] = ()
    saves: dict[Path | None, Callable[[Path], None]] = field(default_factory=dict)
    held_out: Evaluation | None = None
    final: Finalized | None = None

    def model(self, search: Search, loaded: FeatureColumns) -> Any:
        """Return the final model, or the search's winner if no flag asked for more, or None if none was certified."""
        if self.record is None:
            return with_file_parsing(search.best_estimator, loaded)[0]
        return self.final.model if self.final else None


@dataclass(frozen=True)
class Shipping:
    """The flags that say how to finalize a search's winner, and which findings are accepted."""

    options: FinalOptions
    accept: list[str] | None

    def share_of_budget(self, is_nested: bool, is_saved: bool) -> float:
        """Return the share of the search's time to keep for the fits that the final model takes."""
        if self.options.is_plain:
            return _FOR_A_PLAIN_PROMISE if is_saved else 0.0
        if self.options.interval is not None:
            return _FOR_A_PLAIN_PROMISE if is_nested else _FOR_INTERVALS_IF_NOT_NESTED
        if not self.options.needs_held_out_rows:
            return _FOR_AN_AVERAGE
        # It is chosen again without the held-out rows. Nesting did that for one fold, but a rule may need two.
        if not is_nested:
            return _AGAIN_IF_NOT_NESTED
        return _AGAIN_IF_NESTED if self.options.goal and self.options.goal.require else 0.0

    def check(self, truth: Any, stated: TaskOptions, models: Mapping[str, Any]) -> None:
        """Refuse options that do not suit the target, before a search that may take long."""
        from truescore.api.preparation import target_for

        if not self.options.is_plain:
            self.options.check(target_for(truth, stated, models.values()))

    def finalize(self, search: Search, loaded: FeatureColumns, path: Path | None) -> Shipped:
        """Finalize the winner if any flag asks for it, and return what to report and how to save it to `path`.

        Nothing is written yet. If no threshold can be certified, the record says why and there is nothing to save.
        """
        from msgspec.structs import replace as with_fields

        from truescore.api.final_model import write_pickles
        from truescore.api.final_options import NotCertified
        from truescore.api.search_result import final_model_of, held_out_evaluation
        from truescore.document.records import FinalModelRecord

        is_plain = self.options.is_plain
        if is_plain and path is None:
            return Shipped()
        try:
            final = final_model_of(search, self.options, self.accept)
        except NotCertified as error:
            return Shipped(FinalModelRecord(f"{error}{' No model was saved.' if path else ''}"))
        held_out = held_out_evaluation(search, final)
        model = final.model
        model.estimator, notes = with_file_parsing(model.estimator, loaded)
        model.others = tuple(with_file_parsing(other, loaded)[0] for other in model.others)
        if not is_plain:
            return Shipped(final.record, (), {path: model.save}, held_out, final)
        # The plain estimator decides by its own rule, and the file holds no threshold.
        record = with_fields(final.record, threshold=None)
        return Shipped(
            record, notes, {path: lambda path: write_pickles(path, model.estimator, model.promise)}, held_out, final
        )
