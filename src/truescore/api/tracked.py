"""The figures and words of a result or a final model, under names that an experiment tracker accepts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from math import isfinite
from typing import TypeAlias

from truescore.data.output import BASELINE
from truescore.document.records import Document, MonitoringRecord
from truescore.document.wording import HasBounds, printable

# A name's parts, which become the folders of its key.
Name: TypeAlias = tuple[str, ...]

# MLflow allows 250 characters in a key, and older servers 500 in a parameter and 5,000 in a tag.
_LONGEST_PART = 48
_LONGEST_KEY = 240
_LONGEST_PARAM = 500
_LONGEST_TAG = 5000
_SPELLED_OUT = str.maketrans({"@": "_at_", "^": "_pow_"})


@dataclass
class Tracked:
    """What to log in a run. Names that differ get keys that differ, and every key starts with any `prefix`."""

    prefix: str | None = None
    # Each has a key, a value and a step.
    metrics: list[tuple[str, float, int]] = field(default_factory=list)
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    # Some stores ignore case, so the keys in use are held in lower case.
    _owners: dict[str, tuple[Name, str]] = field(default_factory=dict)

    def key(self, name: Name, suffix: str = "") -> str:
        """Return the key of a name. A key that is too long, or that another name has, ends in a digest of the name."""
        parts = (self.prefix, *name) if self.prefix else name
        key = "/".join(map(_accepted, parts)) + suffix
        owner = name, suffix
        if len(key) > _LONGEST_KEY or self._owners.setdefault(key.lower(), owner) != owner:
            return f"{key[:_LONGEST_KEY]}_{_digest(repr(owner))}"
        return key

    def number(self, name: Name, value: float | None, step: int = 0, suffix: str = "") -> None:
        """Add a metric, unless it is undefined or infinite, which a store would turn into some other number."""
        if value is not None and isfinite(value):
            self.metrics.append((self.key(name, suffix), float(value), step))

    def estimate(self, name: Name, estimate: HasBounds, step: int = 0) -> None:
        """Add a value and its bounds."""
        for suffix, value in (("", estimate.value), ("_low", estimate.low), ("_high", estimate.high)):
            self.number(name, value, step, suffix)

    def tag(self, name: Name, value: object) -> None:
        self.tags[self.key(name)] = printable(value, _LONGEST_TAG)

    def add_scores(self, document: Document, under: Name = ()) -> None:
        """Add each model's estimates, and the differences between models with their verdicts."""
        has_several = len(document.models) > 1

        def folder(model: str) -> Name:
            return (*under, model) if has_several or model == BASELINE else under

        for record in document.metrics:
            self.estimate((*folder(record.model), record.metric), record)
        for gap in (*document.comparisons, *document.other_comparisons):
            pair = (*folder(gap.model), "vs", gap.reference, gap.metric)
            self.estimate(pair, gap)
            self.tag(("verdict", *pair), gap.verdict)
        self.tag((*under, "summary"), document.summary)

    def add_facts(self, document: Document) -> None:
        """Add what was evaluated, the findings, the rules' results and the settings that any search chose."""
        for fact in ("kind", "task", "rows", "confidence", "main_metric"):
            self.tag((fact,), getattr(document, fact))
        self.tag(("findings",), ", ".join(dict.fromkeys(finding.code for finding in document.findings)))
        if len(document.models) > 1:
            self.tag(("leader",), document.leader)
        for number, result in enumerate(document.requirements, 1):
            self.tag(("rule", str(number)), f"{result.result}: {result.rule} for {result.model}")
        if document.requirements:
            self.tag(("rules",), "passed" if all(document.requirements) else "not passed")
        if document.monitoring:
            self._add_periods(document.monitoring)
        for setting, value in (document.search.best_params if document.search else {}).items():
            self.params[self.key(("best", setting))] = printable(value, _LONGEST_PARAM)

    def _add_periods(self, record: MonitoringRecord) -> None:
        """Add each period's figures, with the period's position as the step, and the latest status."""
        for step, period in enumerate(record.periods):
            for figure in period.figures:
                self.estimate(("period", figure.metric), figure, step)
        latest = record.latest or record.periods[-1]
        self.tag(("period",), latest.period)
        self.tag(("status",), latest.status)

    def add_promise(self, expected: Mapping[str, HasBounds], threshold: float | None, summary: str) -> None:
        """Add what to expect of a final model, its threshold and its description."""
        for metric, estimate in expected.items():
            self.estimate((metric,), estimate)
        self.number(("threshold",), threshold)
        self.tag(("summary",), summary)


def threshold_of(document: Document) -> float | None:
    """Return the threshold that was chosen, or that a final model has, or None if there is no such threshold."""
    if document.threshold:
        return document.threshold.value
    return document.final_model.threshold if document.final_model else None


def _accepted(part: str) -> str:
    """Return one part of a name in the characters that MLflow accepts on every system.

    A part that loses something ends in a digest, so that it has the same key in every run and shares it with no other.
    """
    spelled = part.translate(_SPELLED_OUT)
    kept = re.sub(r"[^\w.\- ]", "_", spelled)[:_LONGEST_PART].strip(". ")
    return kept if kept and kept == spelled else f"{kept}_{_digest(part)}"


def _digest(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:8]
