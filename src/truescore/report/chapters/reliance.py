"""The section on which columns a model relies on."""

from truescore.document import wording as say
from truescore.document.details import of_model
from truescore.document.records import ColumnImportance, Document
from truescore.document.sections import Reference
from truescore.document.sentences import sentence_case
from truescore.errors import in_sentence
from truescore.report import search_tables
from truescore.report.blocks import Block, Chapter, Chart, by_model
from truescore.report.chapters.phrases import called, so_many
from truescore.report.sheets import sheets_of
from truescore.report.tracks import Track, TrackRow

_MOST_COLUMNS = 12
_QUESTION = "What does the model rely on?"


def reliance_chapter(document: Document) -> Chapter | None:
    """Return the section on the columns that matter most, or None if the result measured none."""
    columns = {model: of_model(document.column_importances, model) for model in document.shown_models}
    measured = {model: listed for model, listed in columns.items() if listed}
    final = document.final_model
    is_other_model = final and final.expected and not final.is_winner
    terms = None if is_other_model else search_tables.built_in_table(document, _MOST_COLUMNS, levels=False)
    if measured:
        charts: dict[str, list[Block]] = {model: [_chart(document, listed)] for model, listed in measured.items()}
        note = (
            "A column's importance is how much worse the score on held-out rows gets when the column's values are "
            "shuffled. When two columns carry the same information, both can look unimportant."
        )
        if final and final.expected:
            note += " The importances were measured on the cross-validation's fits, and not on the saved model."
        blocks = [*by_model(charts, len(document.models) > 1), *sheets_of([terms], "Coefficients")]
        return Chapter(_QUESTION, _conclusion(document, *next(iter(measured.items()))), note, blocks)
    if terms and terms.rows:
        name, size = terms.rows[0]
        conclusion = f"{name} ranks first among the chosen model's {terms.header[1].lower()}s, at {size}."
        return Chapter(_QUESTION, conclusion, "", sheets_of([terms]))
    return None


def _chart(document: Document, columns: list[ColumnImportance]) -> Chart:
    """Chart how much of the main metric is lost with each of the most important columns."""
    rows = [
        TrackRow(say.printable(column.column, 60), column, "main" if column.low > 0 else "plain")
        for column in columns[:_MOST_COLUMNS]
    ]
    caption = f"Bars are {document.level} intervals. Blue marks a loss beyond chance." if document.intervals else ""
    if len(rows) < len(columns):
        caption += f" These are the first {len(rows)} of {len(columns):,} columns."
    track = Track(rows, Reference("No loss", 0), is_signed=True, given_places=say.decimals(columns[0]))
    return Chart(f"{document.main.title} lost when a column is shuffled", caption.strip(), track)


def _conclusion(document: Document, model: str, columns: list[ColumnImportance]) -> str:
    """Name the column that matters most to a model, and count those that clearly matter."""
    first = columns[0]
    title = in_sentence(document.main.title)
    if not first.value > 0:
        return f"Shuffling any single column does not make {title} worse."
    loss = say.number(first.value, say.decimals(first))
    subject = sentence_case(called(document, model))
    claim = f"{subject} relies most on {first.column}: shuffling that column makes {title} worse by {loss}."
    if not say.has_interval(first) or len(columns) == 1:
        return claim
    clear = sum(column.low > 0 for column in columns)
    return f"{claim} The loss is beyond chance for {so_many(clear, len(columns))} columns measured."
