"""What every result can do: give its estimates, print, save and draw itself."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import nan
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import polars as pl

from truescore.analysis.findings import Finding
from truescore.api.paper import TableFormat, save_paper_table, table_text
from truescore.api.sources import ResultSource
from truescore.api.spot_tables import spot_frame, spot_rows
from truescore.api.types import Estimator, FilePath
from truescore.data.arrays import Rows
from truescore.data.atomic import saving
from truescore.data.forks import check_not_forked
from truescore.data.memo import cached_property
from truescore.data.output import BASELINE
from truescore.document.across import across_records, omissions
from truescore.document.details import Extras, Report
from truescore.document.serial import to_json
from truescore.document.wording import for_stdout
from truescore.errors import InputError, arg, check_choice, listing, quote
from truescore.formulas.metric import Metric
from truescore.inference.estimate import Estimate
from truescore.report.markdown import markdown
from truescore.report.text import TextOptions, plain_text
from truescore.tasks.clinical.records import clinical_records_of, decision_rows

if TYPE_CHECKING:
    from truescore.api.plots import Plots

# JSON data, as `json.loads` gives it.
Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The base class of every result, which gives estimates and can print, save and draw itself.

    Index it by metric, `result["roc_auc"]`, or by model and metric, `result["new", "roc_auc"]`.
    Results cannot be changed. Two are equal if they save the same JSON.
    """

    _source: ResultSource

    def __getitem__(self, key: str | Metric | tuple[str, str | Metric]) -> Estimate:
        model, metric = key if isinstance(key, tuple) else (None, key)
        if model is not None and model in (unscored := self._source.gate.unscored):
            return Estimate(nan, reason=unscored[model])
        return self._source.scores.estimate(self._model_name(model), metric)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., pl.DataFrame]:
            """Return a table method that only this task has. Its details provide `name` with the suffix _frame."""
            if name.startswith("_") or not hasattr(self._source.bare_details, f"{name}_frame"):
                return object.__getattribute__(self, name)
            return lambda model=None: getattr(self._brief_report.details, f"{name}_frame")(self._model_name(model))

    def __contains__(self, metric: object) -> bool:
        return metric in self._source.document.glossary

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and (self is other or self.to_dict() == other.to_dict())

    def __hash__(self) -> int:
        document = self._source.document
        return hash((document.task, document.rows, document.main_metric, *document.model_names))

    def _model_name(self, name: str | None) -> str:
        """Return the name once it is known to be a model's or the baseline's. None stands for the only model."""
        models = self._source.document.model_names
        if name is None and len(models) > 1:
            raise InputError(
                f"There are several models: {listing(models)}. Name one, as in [model, metric].", argument="model"
            )
        name = models[0] if name is None else str(name)
        check_choice("model", name, [*models, BASELINE] if self._source.document.has_baseline else models, "model")
        return name

    @property
    def findings(self) -> list[Finding]:
        return list(self._source.document.findings)

    @property
    def notes(self) -> list[str]:
        return list(self._source.document.notes)

    @property
    def weak_spots(self) -> pl.DataFrame:
        """A table of the weak spots that `explore` found, worst first. It is empty if none was found.

        `kind` is "wrong", "regressed" or "hard". `rows` counts the rows for which the `rule` holds. `value`, `low` and
        `high` are the `metric` in the spot, and `elsewhere` is that metric on the other rows. These four figures come
        from rows that the search for the rule did not see.
        """
        return spot_frame(self._source)

    def weak_spot_rows(self, index: int) -> Rows:
        """Return the positions in the input of the rows in a weak spot. `index` is the spot's row in `weak_spots`."""
        return spot_rows(self._source, index)

    def _report(self, extras: Extras) -> Report:
        """Return the document with the task's details, and whatever else `extras` asks for."""
        return self._source.report(extras)

    @cached_property
    def _brief_report(self) -> Report:
        """The report without chart data, which is enough for text and Markdown."""
        return self._report(Extras())

    def decision_curve(self, model: str | None = None) -> pl.DataFrame:
        """Return net benefit with its interval, in a row for each model, risk threshold and any horizon.

        `gain` is over the better of `treat_all` and `treat_none`, and `difference` is from the first model. Both are
        paired. Their verdicts allow for the number of thresholds, and their intervals do not.
        """
        records = clinical_records_of(self._report(Extras(has_decision_curve=True)).details)
        models = self._source.document.chosen_models(model)
        if not (rows := [row for record in records for row in decision_rows(record, models)]):
            raise InputError(f"{quote(model)} states no risks, so it has no decision curve.", argument="model")
        return frame_of(rows).cast({pl.selectors.matches("^difference(_low|_high)?$"): pl.Float64})

    def summary(self) -> Json:
        """Return the result as JSON data, as `to_dict` does, but perhaps without what only charts need."""
        return as_json(self._brief_report)

    def to_dict(self) -> Json:
        """Return the whole result as strict JSON data."""
        return as_json(self._report(Extras(has_charts=True)))

    def save_json(self, path: FilePath) -> None:
        """Write the whole result to a JSON file, which `truescore.load` opens again."""
        with saving(path) as file:
            file.write(json.dumps(self.to_dict(), allow_nan=False).encode())

    def details(self) -> str:
        """Return the whole result as text: every finding, metric, comparison and table. `print` gives one screen."""
        return for_stdout(plain_text(self._brief_report, options=TextOptions(has_details=True)))

    def to_markdown(self) -> str:
        """Return the result as Markdown that suits a comment on a pull request."""
        return markdown(self._brief_report)

    def across(self, by: str) -> pl.DataFrame:
        """Pool the slices of the column `by` as sites, with a row per model and metric.

        `value`, `low` and `high` are the average site's, by random-effects meta-analysis. `new_low` to `new_high` is
        the range to expect at a new site. `sites` counts the sites that were pooled. `reason` names any that were left
        out, or says why a metric was not pooled.
        """
        figures = ("model", "metric", "value", "low", "high", "new_low", "new_high", "sites")
        return frame_of(
            {name: getattr(record, name) for name in figures} | {"reason": omissions(record) or None}
            for record in across_records(self._source.document, by)
        )

    def table(self, format: TableFormat = "markdown", *, across: str | None = None) -> str:
        """Return the table for a paper as "latex", "markdown" or "csv". `across` adds a column's pooled sites."""
        return table_text(self._report(Extras(has_charts=True, across=across)), format)

    def save_paper_table(self, path: FilePath, *, across: str | None = None) -> None:
        """Write the table for a paper to a file whose name ends in .tex, .md or .csv."""
        save_paper_table(self._report(Extras(has_charts=True, across=across)), path)

    def to_html(self, *, show_ids: bool = False, across: str | None = None) -> str:
        """Return the report as one HTML page.

        `show_ids` names the listed rows by their ids. `across` adds a section that pools a column's slices as sites.
        """
        from truescore.report.page import page

        return page(self._report(Extras(has_charts=True, shows_ids=show_ids, across=across)))

    def save_html(self, path: FilePath, *, show_ids: bool = False, across: str | None = None) -> None:
        """Write the report: one file that needs no network. `show_ids` and `across` are as in `to_html`."""
        save_page(self._report(Extras(has_charts=True, shows_ids=show_ids, across=across)), path)

    def log_mlflow(self, model: Estimator | Literal[False] | None = None, *, prefix: str | None = None) -> str:
        """Log the values with their bounds, the verdicts, the JSON and the page to MLflow, and return the run's id.

        This logs into the active run, or else starts a run and ends it. It needs the extra [mlflow].

        Args:
            model: A final model to log too, with the scores to expect of it. A search logs its winner by default, and
                False logs no model.
            prefix: A name to put before every key, so that several results can share a run.
        """
        from truescore.api.mlflow_runs import import_mlflow, log_report

        if model is not None and model is not False and not hasattr(model, "predict"):
            message = f"{arg('model')} takes a fitted model, such as finalize returns, but was given {quote(model)}."
            raise InputError(message, argument="model")
        import_mlflow()
        logged = self._fitted_model if model is None else None if model is False else model
        return log_report(self._report(Extras(has_charts=True)), logged, prefix, describes_model=model is None)

    @property
    def _fitted_model(self) -> Any:
        """The fitted model that the result describes, or None if it holds no such model."""
        return None

    @cached_property
    def plot(self) -> Plots:
        """The page's charts, each drawn on matplotlib axes: `result.plot.roc(ax=None)`."""
        from truescore.api.plots import Plots

        return Plots(self._source)

    def __repr__(self) -> str:
        return for_stdout(plain_text(self._brief_report))

    def _repr_html_(self) -> str:
        from truescore.report.page import notebook_view

        return notebook_view(self._brief_report)


def report_of(result: Result, extras: Extras) -> Report:
    """Return a result's report with `extras`, through which the command line adds what it knows of the input."""
    return result._report(extras)


def as_json(report: Report) -> Json:
    """Return a report as strict JSON data."""
    held_out = {"held_out": as_json(report.held_out)} if report.held_out else {}
    return to_json(report.document, report.details) | held_out


def save_page(report: Report, path: FilePath) -> None:
    """Write a report to a file as one HTML page."""
    from truescore.report.page import page

    content = page(report).encode(errors="replace")
    with saving(path) as file:
        file.write(content)


def frame_of(rows: Iterable[Mapping[str, object]]) -> pl.DataFrame:
    """Build a frame from one mapping per row. A column that holds only None is typed as text."""
    check_not_forked()
    return pl.DataFrame(list(rows), infer_schema_length=None).cast({pl.Null: pl.String})
