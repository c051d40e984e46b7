"""Adding the search for weak spots to a result."""

from dataclasses import replace

from msgspec.structs import replace as with_fields

from truescore.analysis.requirements import spot_rule_result
from truescore.analysis.rules import WEAK_SPOTS
from truescore.analysis.weak_spots.conditions import BinnedTable
from truescore.analysis.weak_spots.exploring import explore
from truescore.api.sources import Computed


def explored(source: Computed, table: BinnedTable) -> Computed:
    """Return the source with the weak spots that these columns show, and with any rules on weak spots settled."""
    search = explore(source.assessment, table)
    results = (
        spot_rule_result(result.rule, result.model, search.record, source.gate)
        if result.metric == WEAK_SPOTS
        else result
        for result in source.document.requirements
    )
    document = with_fields(source.document, exploration=search.record, requirements=tuple(results))
    return replace(source, document=document, spot_rules=search.rules)
