"""Adding the search for weak spots to a result."""

from dataclasses import replace

from msgspec.structs import replace as with_fields

from truescore.analysis.assessment import Assessment
from truescore.analysis.requirements import spot_rule_result
from truescore.analysis.rules import WEAK_SPOTS
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.analysis.weak_spots.exploring import explore
from truescore.analysis.weak_spots.records import Explored
from truescore.api.sources import Computed
from truescore.data.predictions import Predictions


def explored(source: Computed, table: BinnedTable, sample: Predictions | None = None) -> Computed:
    """Return the source with the weak spots that these columns show, and with any rules on weak spots settled.

    For a table that is read in chunks, the columns hold the rows of a random `sample`.
    """
    search = explore(source.assessment, table) if sample is None else _in_sample(source, table, sample)
    results = (
        spot_rule_result(result.rule, result.model, search.record, source.gate)
        if result.metric == WEAK_SPOTS
        else result
        for result in source.document.requirements
    )
    document = with_fields(source.document, exploration=search.record, requirements=tuple(results))
    return replace(source, document=document, spot_rules=search.rules)


def _in_sample(source: Computed, table: BinnedTable, sample: Predictions) -> Explored:
    """Explore a sample, and scale the spots' rows to the table. No rule is kept, since its bins are the sample's."""
    whole = source.assessment
    ranked = [standing.model for standing in source.document.leaderboard]
    record = explore(Assessment(sample, whole.metrics, whole.settings), table, ranked).record
    if sample.rows == whole.data.rows:
        return Explored(record)

    def scaled(rows: int) -> int:
        # More digits would suggest that the rows were counted.
        return int(float(f"{rows * whole.data.rows / sample.rows:.3g}"))

    spots = tuple(replace(spot, rows=scaled(spot.rows)) for spot in record.spots)
    sensitivity = record.sensitivity and replace(record.sensitivity, rows=scaled(record.sensitivity.rows))
    return Explored(replace(record, spots=spots, sensitivity=sensitivity, sampled_rows=sample.rows))
