"""Slices pooled as sites: the average site, and the range to expect at a new site."""

import re
from math import inf, isnan, log

import numpy as np

from truescore.analysis.site_errors import FEWEST_SCARCE
from truescore.data.clusters import MIN_CLUSTERS, ROWS
from truescore.data.slicing import MISSING
from truescore.document import wording as say
from truescore.document.records import AcrossRecord, Document, SliceRecord
from truescore.document.sentences import joined, model_in_words, places_of
from truescore.errors import InputError, arg, in_sentence, listing, plural, quote
from truescore.inference.random_effects import FEWEST_SITES, Scale, pooled

_RANGE = re.compile(r"#?-?[\d.]+ to #?-?[\d.]+")
# A count of 0 is taken as this many events, which is the usual continuity correction.
_HALF_EVENT = 0.5
_MOST_NAMED = 8
# With fewer sites, Student's t more than doubles the range for a new site.
_FEW_SITES = 5


def across_records(document: Document, by: str) -> tuple[AcrossRecord, ...]:
    """Pool every model's metrics over the slices of the column `by`, or refuse a column that holds no sites."""
    _check_sites(document, by)
    sites: dict[tuple[str, str], list[SliceRecord]] = {}
    for record in document.slices:
        if record.by == by:
            sites.setdefault((record.model, record.metric), []).append(record)
    pairs = ((model, metric) for model in document.model_names for metric in document.glossary)
    return tuple(_pool(document, sites[pair]) for pair in pairs if pair in sites)


def _check_sites(document: Document, by: str) -> None:
    """Refuse a column whose slices are missing, too few or no sites, or have no standard errors."""
    columns = list(dict.fromkeys(record.by for record in document.slices))
    if not isinstance(by, str) or by not in columns:
        sliced = f"is sliced only by {listing(columns)}" if columns else "has no slices"
        raise InputError(
            f"Pooling across {quote(by)} needs that column's slices, and this result {sliced}. Evaluate again with the "
            f"column in {arg('by')}.",
            argument="by",
        )
    if not document.intervals:
        raise InputError("Pooling across sites needs intervals, which were turned off. Evaluate again with intervals.")
    if document.slice_pooling is None:
        raise InputError(
            "The release that saved this result kept no standard errors of slices. Evaluate the data again."
        )
    names = sorted({record.slice for record in document.slices if record.by == by} - {MISSING})
    if len(names) < FEWEST_SITES:
        raise InputError(
            f"Pooling needs at least {FEWEST_SITES} sites to tell how much sites differ, and {quote(by)} has "
            f"{len(names)}. Report each site's own score instead, which {arg('by')} gives.",
            argument="by",
        )
    if ranges := list(filter(_RANGE.fullmatch, names)):
        raise InputError(
            f"The slices of {quote(by)} are ranges of numbers, such as {quote(ranges[0])}, and not sites. If the "
            "numbers name sites, write them as text, such as site-12.",
            argument="by",
        )


def _pool(document: Document, sites: list[SliceRecord]) -> AcrossRecord:
    """Pool one model's estimates of one metric."""
    assert document.slice_pooling is not None
    place = sites[0].by, sites[0].model, sites[0].metric
    if (ends := document.slice_pooling.ranges.get(sites[0].metric)) is None:
        return AcrossRecord(*place, reason="noise alone raises this metric, and most at small sites")
    scale = Scale(-inf if ends[0] is None else ends[0], inf if ends[1] is None else ends[1])
    left_out = {site.slice: why for site in sites if (why := _why_left_out(document, site, scale))}
    kept = [site for site in sites if site.slice not in left_out]
    if len(kept) < FEWEST_SITES:
        reason = f"pooling needs {FEWEST_SITES} usable sites, and {len(kept)} of the {len(sites):,} can be used"
        return AcrossRecord(*place, left_out=left_out, reason=reason)
    if 2 * sum(_is_at_a_limit(site, scale) for site in kept) > len(kept):
        return AcrossRecord(*place, reason="most sites have the lowest or highest possible value")
    values, variances = np.array([_on_scale(site, scale, document.alpha) for site in kept]).T
    errors = document.slice_pooling.shared_errors
    shared = next((error.value for error in errors if (error.by, error.model, error.metric) == place), 0.0)
    if shared:
        shared *= scale.forward(float(scale.back(np.median(values))))[1]
    figures = scale.back(pooled(values, variances, shared**2, document.alpha)).tolist()
    value, low, high, new_low, new_high = figures
    return AcrossRecord(*place, value, low, high, new_low, new_high, len(kept), scale.name, left_out)


def _is_at_a_limit(site: SliceRecord, scale: Scale) -> bool:
    return bool(np.isclose(site.value, [scale.least, scale.most], rtol=1e-12, atol=1e-300).any())


def _why_left_out(document: Document, site: SliceRecord, scale: Scale) -> str | None:
    """Return why a slice cannot be pooled, or None if it can."""
    if site.slice == MISSING:
        return f"these {document.row_names[1]} have no {site.by}"
    if site.rows < MIN_CLUSTERS:
        return f"a site needs {MIN_CLUSTERS} {document.row_names[1]}"
    if isnan(site.value) or not say.has_interval(site):
        return site.reason or "there is no interval"
    if site.standard_error is None:
        clusters = document.row_names[1] if document.units.kind == ROWS else document.units.kind
        return site.reason or f"fewer than {FEWEST_SCARCE} {clusters} there have the rarer outcome"
    if _is_at_a_limit(site, scale):
        return None if 0 < site.high - site.low < inf else "the interval cannot show how much the value varies"
    return None if site.standard_error > 0 and scale.least < site.value < scale.most else "the standard error is 0"


def _on_scale(site: SliceRecord, scale: Scale, alpha: float) -> tuple[float, float]:
    """Return a site's value and variance on the scale.

    A value at a limit, such as a recall of 1, moves inward by half an event, since leaving out the best or worst
    sites would bias the rest. The exact interval of a count of 0 is log(2 / alpha) events wide.
    """
    if _is_at_a_limit(site, scale):
        step = _HALF_EVENT * (site.high - site.low) / log(2 / alpha)
        is_least = site.value - scale.least < scale.most - site.value
        return scale.forward(scale.least + step if is_least else scale.most - step)[0], 1 / _HALF_EVENT
    assert site.standard_error is not None
    value, slope = scale.forward(site.value)
    return value, (slope * site.standard_error) ** 2


def pooled_record(document: Document, model: str, metric: str) -> AcrossRecord | None:
    """Return a model's record for a metric among those that the document lists, or None if there is none."""
    return next((record for record in document.across if (record.model, record.metric) == (model, metric)), None)


def sites_of(document: Document, record: AcrossRecord) -> list[SliceRecord]:
    """Return the slices behind a pooled record, with any that were left out, by name and with site 2 before site 10."""
    wanted = record.by, record.model, record.metric
    sites = (site for site in document.slices if (site.by, site.model, site.metric) == wanted)
    return sorted(sites, key=lambda site: re.sub(r"\d+", lambda digits: digits[0].zfill(20), site.slice.casefold()))


def places_across(document: Document, record: AcrossRecord) -> int:
    """Return the decimal places for a pooled record, which are those of the metric on all rows or else fewer."""
    return min(places_of(document, record.metric), say.decimals(record) + 1)


def new_site_sentence(document: Document) -> str:
    """Say what to expect of the leader's main metric at a new site, or return "" if no pooling was asked for."""
    record = pooled_record(document, document.leader, document.main_metric)
    if record is None:
        return ""
    title = in_sentence(document.main.title)
    if record.reason:
        return f"No range can be given for {title} at a new {record.by}: {record.reason}."
    model = model_in_words(record.model) if len(document.models) > 1 else "the model"
    places = places_across(document, record)
    low, high = (say.number(end, places) for end in (record.new_low, record.new_high))
    sites = plural(record.sites, "site")
    if record.left_out:
        sites = f"{record.sites:,} of the {record.sites + len(record.left_out):,} sites"
    return (
        f"At a new {record.by}, expect {model}'s {title} to lie between {low} and {high} "
        f"({document.level} prediction interval). The average over {sites} is {say.with_span(record, places)}."
        + (" So few sites make the range wide." if record.sites < _FEW_SITES else "")
    )


def _omissions(record: AcrossRecord) -> list[tuple[tuple[str, ...], str]]:
    """Return each set of sites that were left out with its reason. An empty set says why nothing was pooled."""
    by_reason: dict[str, list[str]] = {record.reason: []} if record.reason else {}
    for site, why in sorted(record.left_out.items()):
        by_reason.setdefault(why, []).append(quote(site))
    return [(tuple(sites), why) for why, sites in by_reason.items()]


def _omission_sentence(sites: tuple[str, ...], why: str, most: int, scope: str = "") -> str:
    return f"Left out {joined(sites, most=most)}{scope}: {why}." if sites else f"Not pooled{scope}: {why}."


def omissions(record: AcrossRecord) -> str:
    """Say why nothing was pooled, and name every site that was left out with its reason."""
    return " ".join(_omission_sentence(sites, why, len(sites)) for sites, why in _omissions(record))


def omission_notes(document: Document, listed: list[AcrossRecord]) -> list[str]:
    """Return a note for each omission from these records, which names the metrics unless it holds for all."""
    affected: dict[tuple[tuple[str, ...], str], list[AcrossRecord]] = {}
    for record in listed:
        for omission in _omissions(record):
            affected.setdefault(omission, []).append(record)
    notes = []
    for (sites, why), records in affected.items():
        titles = {record.metric: in_sentence(document.glossary[record.metric].title) for record in records}
        names = list(titles.values())
        if len(records) < sum(record.metric in titles for record in listed):
            names = [f"{record.model}'s {titles[record.metric]}" for record in records]
        is_general = len(records) == sum(bool(record.sites or record.left_out or not sites) for record in listed)
        scope = "" if is_general else f" for {joined(names, most=len(names))}"
        notes.append(_omission_sentence(sites, why, _MOST_NAMED, scope))
    return notes


def _scale_in_words(document: Document, record: AcrossRecord) -> str:
    """Name the logit or log scale of a record, with its range where that is not the usual one."""
    assert document.slice_pooling is not None
    least, most = document.slice_pooling.ranges[record.metric]
    if least == 0 and most in (1, None):
        return f"the {record.scale} scale"
    if least is None or most is None:
        return f"the log scale of the distance from {most if least is None else least:g}"
    return f"the logit scale from {least:.3g} to {most:.3g}"


def method_sentence(document: Document) -> str:
    """Name the method of pooling and the metrics' scales, as a paper would."""
    titles: dict[str, dict[str, None]] = {}
    for record in document.across:
        if record.scale in ("logit", "log"):
            titles.setdefault(_scale_in_words(document, record), {})[
                in_sentence(document.glossary[record.metric].title)
            ] = None
    scales = [f"{scale} for {joined(list(names), most=len(names))}" for scale, names in titles.items()]
    used = f", on {'; '.join(scales)}" if scales else ""
    return (
        f"Sites were pooled by random-effects meta-analysis (REML, with Hartung-Knapp intervals){used}. The prediction "
        "interval is for a new site's true value. Its degrees of freedom are the number of sites minus 2."
    )
