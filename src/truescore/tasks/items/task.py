"""The task of item scores. An output holds each item's mean score, its samples, and how many of them passed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import polars as pl
from msgspec.structs import replace as with_fields
from scipy.special import gammaln

from truescore.analysis.assessment import Assessment
from truescore.analysis.findings import Finding
from truescore.data.arrays import Array, Floats, Rows, Vector
from truescore.data.labels import Label
from truescore.document.details import ChartRequest, Extras
from truescore.document.records import Document
from truescore.document.sections import Drawing, Section, Table
from truescore.engine.scored import Scored
from truescore.errors import InputError, arg, plural, quote, unknown
from truescore.formulas.metric import HIGHER, Metric
from truescore.tasks.items import rank_sections
from truescore.tasks.items.head_to_head import HeadToHead, head_to_head, reversals
from truescore.tasks.items.judged_details import JudgedDetails
from truescore.tasks.items.judged_metrics import bias_metric, human_metric, judge_metric
from truescore.tasks.items.rank_reading import DATA_SETS, RankFacts
from truescore.tasks.items.ranks import MEAN_RANK
from truescore.tasks.scored_rows.task import ScoredRows, score_metric

SAMPLED_NAME = r"pass([@^])([1-9]\d{0,5})"


class ItemDetails(JudgedDetails, frozen=True):
    # With mean_rank among the metrics, this has every pair of models.
    head_to_head: tuple[HeadToHead, ...] = ()
    heading = "Item scores"

    @property
    def function(self) -> str:
        return "evaluate_items"

    def title(self, document: Document) -> str:
        return "Scores on data sets" if document.row_names == DATA_SETS else self.heading

    def obstacles(self, document: Document) -> list[str]:
        return [*rank_sections.obstacles(document, self.head_to_head), *super().obstacles(document)]

    def highlights(self, document: Document, model: str) -> list[str]:
        return [*rank_sections.highlights(document, self.head_to_head), *super().highlights(document, model)]

    def tables(self, document: Document) -> list[Table]:
        return [*rank_sections.tables(document, self.head_to_head), *super().tables(document)]

    def sections(self, document: Document) -> list[Section]:
        return [*rank_sections.sections(document, self.head_to_head), *super().sections(document)]

    def drawing(self, chart: str, document: Document, request: ChartRequest) -> Drawing:
        if chart == "critical_difference":
            return rank_sections.critical_difference(document, self.head_to_head)
        return super().drawing(chart, document, request)


@dataclass(frozen=True)
class Items(ScoredRows):
    """The task in which each row is a benchmark item, with the direction and the bounds of its scores."""

    direction: int
    bounds: tuple[float, float] | None
    # The model and the item with the fewest samples, and their number.
    fewest: tuple[str, Label, int]
    # Whether the scores are a judge's, and each output also has the column "human", which is NaN where nobody labelled.
    has_humans: bool = False
    row_names: tuple[str, str] = ("item", "items")
    ranks: RankFacts = field(default_factory=RankFacts)
    # What reading the human labels showed about how their items were chosen.
    label_findings: tuple[Finding, ...] = ()
    name = "items"
    default_metrics: tuple[str, ...] = ("mean",)

    def own_metric(self, name: str) -> Metric:
        """Return the metric named mean, mean_rank, pass@K or pass^K, or refuse one that these scores do not allow."""
        if self.has_humans and name != "mean":
            raise InputError(
                f"Human labels correct only the metric mean, and not {quote(name)}. Use mean, or leave out "
                f"{arg('human')} to evaluate the judge's uncorrected scores.",
                argument="metrics",
            )
        if name == MEAN_RANK:
            return self.ranks.metric(self.row_names[0])
        if self.ranks.hides_lucky_runs and (name == "mean" or re.fullmatch(SAMPLED_NAME, name)):
            raise InputError(
                f"This result pools the training runs, so an interval of {name} would be too narrow. Evaluate again, "
                f"with {name} among the metrics.",
                argument="metrics",
            )
        if self.ranks.failures.are_kept and (name == "mean" or re.fullmatch(SAMPLED_NAME, name)):
            raise self.ranks.failures.refusal(name, self.row_names[1])
        if name == "mean":
            return (human_metric if self.has_humans else _mean_metric)(self.direction, self.bounds)
        if not (match := re.fullmatch(SAMPLED_NAME, name)):
            raise unknown(
                "metric of item scores named", name, ["mean", MEAN_RANK, "pass@K", "pass^K"], argument="metrics"
            )
        model, item, samples = self.fewest
        k = int(match[2])
        if self.bounds != (0, 1) or self.direction != HIGHER:
            raise InputError(
                f"{name} counts the samples that score 1, which takes scores from 0 to 1 where higher is better. Use "
                "mean.",
                argument="metrics",
            )
        if samples < k:
            raise InputError(
                f"{name} needs {k} samples of every item, but {quote(model)} has {samples} of item {quote(item)}. "
                f"Choose a smaller number, or say which rows are samples of one item with {arg('item')}.",
                argument="metrics",
            )
        return _pass_metric(match[1], k)

    def bare_details(self) -> ItemDetails:
        return ItemDetails()

    def details(self, assessment: Assessment, extras: Extras) -> ItemDetails:
        details = with_fields(ItemDetails.of(assessment, extras), head_to_head=head_to_head(assessment))
        if not self.has_humans:
            return details
        scale = self.direction, self.bounds
        return details.with_judge(assessment, judge_metric(*scale), bias_metric(*scale))

    def findings(self, assessment: Assessment, fitted_here: bool) -> Iterator[Finding]:
        yield from self.ranks.failures.findings(self.row_names[1])
        yield from reversals(head_to_head(assessment), self.row_names)

    def row_columns(self, scored: Scored, rows: Rows) -> dict[str, Vector]:
        """Return these rows' scores. Beside human labels, the columns say whose scores they hold."""
        if not self.has_humans:
            return super().row_columns(scored, rows)
        human = pl.Series(scored.output["human"][rows], nan_to_null=True)
        return {"judge": scored.output["scores"][rows], "human": human}


def _item_means(scored: Scored) -> Floats:
    return scored.output["scores"]


@cache
def _mean_metric(direction: int, bounds: tuple[float, float] | None) -> Metric:
    """Return the metric "mean" for scores with this direction and these bounds."""
    explanation = "The average score over the items, after averaging any repeated samples of each item."
    return score_metric("mean", "Mean score", explanation, _item_means, bounds, direction)


def _chance_all_among(k: int, some: Array, samples: Array) -> Floats:
    """Return C(some, k) / C(samples, k): the chance that k samples, drawn without replacement, are all of `some`."""
    logs = gammaln(np.maximum(some, k) + 1) - gammaln(np.maximum(some - k, 0) + 1)
    logs -= gammaln(samples + 1) - gammaln(samples - k + 1)
    return np.where(some >= k, np.exp(logs), 0.0)


def _pass_at_k(k: int, scored: Scored) -> Floats:
    """Return each item's chance that at least one of k of its samples passes."""
    samples = scored.output["samples"]
    return 1 - _chance_all_among(k, samples - scored.output["passes"], samples)


def _pass_all_k(k: int, scored: Scored) -> Floats:
    """Return each item's chance that all of k of its samples pass."""
    return _chance_all_among(k, scored.output["passes"], scored.output["samples"])


@cache
def _pass_metric(sign: str, k: int) -> Metric:
    """Return the metric pass@k if `sign` is "@", and pass^k otherwise."""
    how_many, item_scores = ("at least one", _pass_at_k) if sign == "@" else ("every one", _pass_all_k)
    name = f"pass{sign}{k}"
    return score_metric(
        name, name, f"The chance that {how_many} of {plural(k, 'sample')} of an item passes.", partial(item_scores, k)
    )
