"""What monitoring found, in words: whether the model keeps its promise now, since when it has not, and why."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace as with_fields

from truescore.analysis.findings import Finding
from truescore.analysis.period_status import NO_LABELS, is_free_of_class_mix
from truescore.document import wording as say
from truescore.document.records import CALIBRATION, Document, MonitoringRecord, MovedColumn, PeriodRecord, ShareChange
from truescore.document.sentences import joined
from truescore.errors import in_sentence, plural, quote
from truescore.inference.estimate import BETTER, WORSE

# The other findings are about all labelled rows together, and are left to the details.
MONITORING_CODES = ("doubtful-promise", "qualified-promise", "uneven-labels", "odd-values")
# On fewer rows the intervals are so wide that nearly any model agrees with its promise.
_FEW_ROWS = 30


def monitoring_findings(record: MonitoringRecord) -> Iterator[Finding]:
    """Yield a finding on periods whose labels are uneven, and one on the latest odd values."""
    if uneven := [period.period for period in record.periods if period.has_uneven_labels]:
        yield Finding(
            "uneven-labels",
            f"In {joined(uneven)}, the labelled rows may be unlike the rows that have no label yet. That happens when "
            "some outcomes are reported sooner than others. Metrics that this would distort are not judged there. Run "
            "again once the other labels have arrived.",
        )
    if odd := [period for period in record.periods if period.odd_values]:
        first, *others = odd[-1].odd_values
        count = len(others) + sum(len(period.odd_values) for period in odd[:-1])
        more = f" The details have {plural(count, 'more warning')} of this kind." if count else ""
        yield Finding("odd-values", f"In {odd[-1].period}, {first[0].lower()}{first[1:]}{more}")


def headline(document: Document, record: MonitoringRecord) -> str:
    """Say how the model stands in the latest period that has labels."""
    latest = record.latest
    if latest is None:
        target = quote(document.target)
        if not record.has_target:
            return f"The model's promise was not checked, since the table has no column {target}."
        if not document.rows:
            return f"The model's promise was not checked, since no row has a label in column {target} yet."
        return f"The model's promise was not checked, since no {record.every} has the labels that the check needs."
    when = f"{latest.period}, the latest {record.every}"
    if latest is not record.periods[-1]:
        # Rows that got no prediction, which are among the odd values, may have labels too.
        later = (period for period in record.periods if period.start > latest.start)
        when += (
            " that can be judged" if any(period.labelled or period.odd_values for period in later) else " with labels"
        )
    if latest.status == WORSE:
        return f"The model does worse than promised in {when}."
    if unresolved := record.unresolved:
        return f"The model did worse than promised in {unresolved.period}, and is not shown to have recovered."
    standing = "does better than promised" if latest.status == BETTER else "keeps its promise"
    sentence = f"The model {standing} in {when}."
    if latest.labelled < _FEW_ROWS:
        sentence = (
            f"Nothing contradicts the promise in {when}, but {plural(latest.labelled, 'row')} can show very little."
        )
    if bad := [period.period for period in record.periods if period.status == WORSE]:
        sentence += f" The model did worse than promised in {joined(bad)}."
    return sentence


def support(record: MonitoringRecord) -> Iterator[str]:
    """Yield the first bad period with its evidence and likely cause, and then the latest period's figures."""
    latest = record.latest
    bad = [period for period in record.periods if period.status == WORSE]
    if bad:
        yield f"The first bad {record.every} is {bad[0].period}. {_evidence(record, bad[0])}"
        yield likely_cause(record, bad[0])
    if latest is None:
        return
    main = latest.figures[0]
    if latest.status == WORSE and latest is not bad[0]:
        yield f"In {latest.period}: {_evidence(record, latest)}"
        if _cause_kind(record, latest) != _cause_kind(record, bad[0]):
            yield likely_cause(record, latest)
    elif latest.status != WORSE and main.status != NO_LABELS:
        promised = record.promised[0]
        places = say.decimals(main, promised)
        yield (
            f"In {latest.period}, {in_sentence(promised.title)} is {say.with_span(main, places)}, against the promised "
            f"{say.with_span(promised, places)}."
        )
    if not bad and (judged := sum(period.status != NO_LABELS for period in record.periods)) > 1:
        yield f"None of the {judged:,} {record.every}s that were judged is worse than promised."


def highlights(record: MonitoringRecord) -> Iterator[str]:
    """Yield what else is true now: labels that are still missing, calibration, and what has moved."""
    latest = record.latest
    last = record.periods[-1]
    if latest:
        if latest.labelled < latest.rows:
            yield f"In {latest.period}, {latest.labelled:,} of {latest.rows:,} rows have a label and were scored."
        if unjudged := _titles(record, latest, NO_LABELS):
            yield f"Not judged in {latest.period}: {joined(unjudged, most=len(unjudged))}."
        if any(figure.metric == CALIBRATION and figure.status not in (WORSE, NO_LABELS) for figure in latest.figures):
            yield f"The probabilities are still calibrated in {latest.period}, as far as its rows can show."
    if last.flagged:
        yield f"In {last.period}, the model {_flags_in_words(last.flagged)}"
    yield columns_sentence(record)


def columns_sentence(record: MonitoringRecord) -> str:
    """Say which columns are far from training in the last period, or else which were in earlier periods."""
    if not record.has_profile:
        return "The columns were not compared with training, since the model has no record of them."
    last = record.periods[-1]
    if last.moved:
        return f"In {last.period}, {_columns([last])} far from training."
    if moved := [period for period in record.periods if period.moved]:
        names = joined([period.period for period in moved])
        return f"No column is far from training in {last.period}. Some columns were far from training in {names}."
    return f"No column has moved far from training in any {record.every}."


def _columns(periods: Sequence[PeriodRecord]) -> str:
    names = list(dict.fromkeys(quote(move.column) for period in periods for move in period.moved))
    return f"column {names[0]} is" if len(names) == 1 else f"columns {joined(names)} are"


def _titles(record: MonitoringRecord, period: PeriodRecord, status: str) -> list[str]:
    pairs = zip(record.promised, period.figures, strict=True)
    return [in_sentence(promised.title) for promised, figure in pairs if figure.status == status]


def _evidence(record: MonitoringRecord, period: PeriodRecord) -> str:
    """Return the figures of the first part of the promise that a period breaks, and name the other such parts."""
    first = next(figure for figure in period.figures if figure.status == WORSE)
    others = _titles(record, period, WORSE)[1:]
    return f"{first.reason} Also worse: {joined(others, most=len(others))}." if others else str(first.reason)


def _mix_in_words(mix: ShareChange) -> str:
    return (
        f"Class {quote(mix.label)} is {say.percent(mix.share)} of the labelled rows, against "
        f"{say.percent(mix.usual)} in training."
    )


def _flags_in_words(flagged: ShareChange) -> str:
    return f"flags {say.percent(flagged.share)} of the rows, against the promised {say.percent(flagged.usual)}."


def changes_in_words(period: PeriodRecord) -> Iterator[str]:
    """Yield a sentence for each moved column, odd value and changed share of a period."""
    yield from (f"Column {quote(move.column)} {move.change}." for move in period.moved)
    yield from period.odd_values
    if period.class_mix:
        yield _mix_in_words(period.class_mix)
    if period.flagged:
        yield f"The model {_flags_in_words(period.flagged)}"


def _sound_before(record: MonitoringRecord, period: PeriodRecord) -> PeriodRecord | None:
    """Return the last period that is not worse, before those that give the evidence against this period."""
    since = period.figures[0].pooled_since or period.period
    earlier = (other for other in reversed(record.periods) if other.period < since and other.status != WORSE)
    return next(earlier, None)


def _newly_moved(record: MonitoringRecord, period: PeriodRecord) -> list[MovedColumn]:
    """Return the moves of those columns that were not yet far from training while the model was sound."""
    before = _sound_before(record, period)
    known = {move.column for move in before.moved} if before else set()
    return [move for move in period.moved if move.column not in known]


def _cause_kind(record: MonitoringRecord, period: PeriodRecord) -> str:
    """Say whether a column, the class mix or the relation to the target best explains a bad period."""
    if _newly_moved(record, period):
        return "column"
    broken = (figure.metric.split(">")[0].strip() for figure in period.figures if figure.status == WORSE)
    return "class mix" if period.class_mix and not any(map(is_free_of_class_mix, broken)) else "relation"


def likely_cause(record: MonitoringRecord, period: PeriodRecord) -> str:
    """Name the likely cause of a bad period. A column that moved only then is a better suspect than any other."""
    kind = _cause_kind(record, period)
    mix = period.class_mix
    if kind == "class mix" and mix:
        ranks_well = any(figure.metric == "roc_auc" and figure.status != NO_LABELS for figure in period.figures)
        ranking = " ROC AUC shows no fault in how the model ranks the rows." if ranks_well else ""
        moved = f" Also, {_columns([period])} far from training." if period.moved else ""
        effect = joined(_titles(record, period, WORSE))
        return (
            f"The likely cause in {period.period} is the class mix. {_mix_in_words(mix)} That alone can move {effect}."
            f"{ranking}{moved}"
        )
    also = f" The class mix changed too. {_mix_in_words(mix)}" if mix and not period.has_uneven_labels else ""
    if not record.has_profile:
        return "The cause is unknown, since the model has no record of its training columns."
    if suspects := _newly_moved(record, period):
        first = suspects[0]
        others = list(dict.fromkeys(quote(move.column) for move in suspects if move.column != first.column))
        more = f" {'Column' if len(others) == 1 else 'Columns'} {joined(others)} moved too." if others else ""
        return f"The likely cause in {period.period} is column {quote(first.column)}, which {first.change}.{more}{also}"
    if period.moved and (before := _sound_before(record, period)):
        return (
            f"In {period.period}, {_columns([period])} far from training, as in {before.period} already. The cause "
            f"may be that, or a change in the relation to the target.{also}"
        )
    odd = " The odd values there may also be the cause." if period.odd_values else ""
    return (
        f"In {period.period} the columns look the same as in training, so the relation to the target has probably "
        f"changed.{odd}{also}"
    )


def without_cells(document: Document) -> Document:
    """Return the document without the cells that monitoring quotes as examples. Any other document stays as it is."""
    if document.monitoring is None:
        return document
    record = with_fields(document.monitoring, periods=tuple(map(_period_without_cells, document.monitoring.periods)))
    reworded = {finding.code: finding for finding in monitoring_findings(record)}
    findings = tuple(reworded.get(finding.code, finding) for finding in document.findings)
    return with_fields(document, monitoring=record, findings=findings)


def _period_without_cells(period: PeriodRecord) -> PeriodRecord:
    # One part may be the start of another.
    parts = sorted(period.private, key=len, reverse=True)

    def cleared(text: str) -> str:
        return next(("".join(text.rsplit(part, 1)) for part in parts if part in text), text)

    moved = tuple(MovedColumn(move.column, cleared(move.change)) for move in period.moved)
    return with_fields(period, moved=moved, odd_values=tuple(map(cleared, period.odd_values)), private=())
