"""Choosing the parser for each column of a large table, from how its schema sample was read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from truescore.data.arrays import Categorical, Codes, Rows
from truescore.data.output import BASELINE
from truescore.data.parsing import ColumnFormat, TextColumn, dates_or_text
from truescore.data.predictions import Predictions
from truescore.data.rows import RowFacts
from truescore.errors import NeedsAllRows, arg, quote
from truescore.io.table import DOUBTFUL_LABELS
from truescore.scan.columns import HashedIds, Lookup, Quantities, Ranges, Reader
from truescore.scan.reading import COUNTS, GROUP_IDS, TIMES, TRUTH, WEIGHTS, ColumnReader, Role
from truescore.scan.schema_sample import SchemaSample
from truescore.scan.schema_scan import FEW_VALUES
from truescore.tasks.inputs import PredictionInputs, outputs_by_model


def column_reader(
    schema_sample: SchemaSample, read: Predictions, facts: RowFacts, sliced: Mapping[str, Categorical]
) -> ColumnReader:
    """Return a reader that parses any chunk as the schema sample was parsed into `read`, `facts` and `sliced`."""
    kept = np.arange(len(schema_sample.batch.positions)) if schema_sample.kept is None else schema_sample.kept
    chooser = _ParserChooser(schema_sample, kept)
    readers = {
        role: (name, parser) for role, name, parser in (*chooser.scored(read), *chooser.described(facts, sliced))
    }
    types = {name: column.dtype for name, column in schema_sample.batch.columns.items()}
    return ColumnReader(readers, types, bool(schema_sample.options and schema_sample.options.drop_missing))


@dataclass(frozen=True)
class _ParserChooser:
    """Chooses each column's parser from the schema sample, of which the rows `kept` were scored."""

    schema_sample: SchemaSample
    kept: Rows

    def scored(self, read: Predictions) -> Iterator[tuple[Role, str, Reader]]:
        """Yield the role, the name and the parser of each column that holds the truth, predictions or scores."""
        named = self.schema_sample.named
        has_classes = "labels" in read.task.outputs
        (truth,) = named["y_true"]
        yield TRUTH, truth, self._lookup(truth, read.truth) if has_classes else self._quantities(truth)
        _, predicted, scores, _ = outputs_by_model(
            PredictionInputs(named.get("y_pred"), named.get("y_score") or None), False
        )
        if read.baseline_model is not None:
            for columns_by_model in (predicted, scores):
                if read.baseline_model in columns_by_model:
                    columns_by_model[BASELINE] = columns_by_model[read.baseline_model]
        elif read.baseline is not None:
            (scores if "scores" in read.baseline else predicted)[BASELINE] = named["baseline"]
        outputs = read.models | ({BASELINE: read.baseline} if read.baseline else {})
        for model, (name, *others) in predicted.items():
            if others:
                raise NeedsAllRows.of(f"A matrix as {arg('y_pred')}", "Give one column", argument="y_pred")
            output = outputs[model]
            yield (
                ("y_pred", model, 0),
                name,
                self._lookup(name, output["labels"]) if has_classes else self._quantities(name),
            )
        for model, names in scores.items():
            yield from ((("y_score", model, index), name, self._quantities(name)) for index, name in enumerate(names))

    def described(self, facts: RowFacts, sliced: Mapping[str, Categorical]) -> Iterator[tuple[Role, str, Reader]]:
        """Yield the role, the name and the parser of each column of weights, counts, groups, time or slices."""
        named = self.schema_sample.named
        options = self.schema_sample.options
        for role in (WEIGHTS, COUNTS):
            for name in named.get(role[0]) or ():
                yield role, name, self._quantities(name)
        if facts.groups is not None:
            (name,) = named["groups"]
            words = None if options is None else [] if options.keep_na else DOUBTFUL_LABELS
            yield GROUP_IDS, name, self._lookup(name, facts.groups.codes) if self._has_few(name) else HashedIds(words)
        if facts.time is not None:
            (name,) = named["time"]
            yield TIMES, name, self._lookup(name, facts.time.codes) if self._has_few(name) else self._quantities(name)
        for (title, column), (name,) in zip(sliced.items(), (named.get("by") or {}).values(), strict=True):
            yield (
                ("by", title, 0),
                name,
                self._lookup(name, column.codes, needs_value=False)
                if self._has_few(name)
                else self._ranges(name, column),
            )

    def _stored(self, name: str) -> pl.Series:
        """Return the schema sample's column of this name, unparsed."""
        return self.schema_sample.batch.columns[name]

    def _has_few(self, name: str) -> bool:
        """Return whether the column has so few distinct values that the schema sample holds them all."""
        return self._stored(name).n_unique() <= FEW_VALUES

    def _lookup(self, name: str, codes: Codes, needs_value: bool = True) -> Lookup:
        """Return a parser that gives the column's values the codes that they got in the schema sample."""
        if not self._has_few(name):
            raise NeedsAllRows.of(
                f"Column {quote(name)}, with over {FEW_VALUES:,} spellings of its classes,", "Spell each class one way"
            )
        return Lookup.of(self._stored(name), self.kept, codes, needs_value)

    def _quantities(self, name: str) -> Quantities:
        """Return a parser of the column's numbers or dates, in the format that the schema sample shows."""
        stored = self._stored(name)
        options = self.schema_sample.options
        source = self.schema_sample.described
        if stored.dtype not in (pl.String, pl.Enum):
            return Quantities()
        text = TextColumn(name, stored := stored.cast(pl.String))
        if options and source:
            text = TextColumn(name, stored, options.decimal, source.decimal, point_in_doubt=source.point_in_doubt)
        written = ColumnFormat("numbers", text.mark) if text.holds_numbers else dates_or_text(stored, name)
        if written.kind == "text":
            raise NeedsAllRows.of(
                f"Column {quote(name)}, which holds neither plain numbers nor dates,",
                "Convert the column to numbers or dates",
            )
        return Quantities(written)

    def _ranges(self, name: str, column: Categorical) -> Ranges:
        """Return a parser that cuts the column into the ranges that `column` has in the schema sample."""
        quantities = self._quantities(name)
        values = quantities(self._stored(name))[0][self.kept]
        return Ranges(
            quantities, np.array([values[column.codes == code].min() for code in range(1, len(column.values) - 1)])
        )
