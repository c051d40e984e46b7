"""A document's sections as tables of text, for the terminal, Markdown and the page to lay out."""

from dataclasses import dataclass, field

from truescore.data.predictions import BASELINE, LONE_MODEL
from truescore.report import wording as say
from truescore.report.wording import Document, record, records


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are text, set left; the others are figures, set right."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)


def _of(document: Document, title: str, model: str) -> str:
    return title if len(document["models"]) == 1 else f"{title}: {model}"


def _verdict(comparison: Document) -> str:
    return str(comparison["verdict"]) if comparison and comparison["value"] is not None else ""


def metric_table(document: Document, models: list[str]) -> Table:
    lone, rows = len(document["models"]) == 1, []
    for metric in document["glossary"]:
        own = [record(document, "metrics", model=model, metric=metric) for model in models]
        places = say.decimals(*own)
        baseline = say.number(record(document, "metrics", model=BASELINE, metric=metric)["value"], places)
        if lone:
            verdict = _verdict(record(document, "comparisons", reference=BASELINE, metric=metric))
            value = say.number(own[0]["value"], places)
            cells = [value, say.span(own[0], places), baseline, verdict, own[0].get("grade", "")]
        else:
            cells = [*(say.with_span(found, places) if found else "" for found in own), baseline]
        rows.append([say.title_of(document, metric), *cells])
    name = "Value" if models[0] == LONE_MODEL else models[0]
    header = [name, f"{say.level(document)} interval", "Baseline", "Against it", ""] if lone else [*models, "Baseline"]
    grades = [f"{f['model']} {f['grade']}" for f in document["metrics"] if f["model"] in models and "grade" in f]
    key = [f"Brackets hold {say.level(document)} intervals."] if document["intervals"] else []
    key += [f"ROC AUC in words: {', '.join(grades)}."] if grades else []
    return Table(
        "", ["Metric", *header], rows, notes=metric_notes(document, models) + ([] if lone else [" ".join(key)])
    )


def metric_notes(document: Document, models: list[str]) -> list[str]:
    """Why values or intervals are missing, one line per reason."""
    reasons: dict[tuple[str, str], list[str]] = {}
    for found in document["metrics"]:
        if found["model"] in models and found["reason"]:
            titles = reasons.setdefault((found["reason"], " is undefined" if found["value"] is None else ""), [])
            titles.append(say.title_of(document, found["metric"]))
    return [f"{', '.join(dict.fromkeys(titles))}{state}: {reason}." for (reason, state), titles in reasons.items()]


def comparison_table(document: Document, every_metric: bool = False) -> Table | None:
    models, main = say.model_names(document), document["main_metric"]
    if len(models) == 1 or "comparisons" not in document:
        return None
    rows = [
        [
            f"{c['model']} − {c['reference']}",
            say.title_of(document, c["metric"]),
            say.with_span(c, sign="+"),
            say.p_value(c),
            _verdict(c),
        ]
        for c in document["comparisons"]
        if c["metric"] == main or (c["reference"] != BASELINE and every_metric)
    ]
    notes = ["Verdicts and p-values allow for the number of models (Holm)."] if len(models) > 2 else []
    return Table("Comparisons", ["Models", "Metric", "Difference", "p", "Verdict"], rows, 2, notes)


def confusion_table(document: Document, matrix: Document) -> Table:
    names = [str(label) for label in matrix["classes"]]
    rows = [[name, *map(say.count, row)] for name, row in zip(names, matrix["counts"], strict=True)]
    return Table(
        _of(document, "Confusion matrix", matrix["model"]),
        ["true \\ predicted", *names],
        rows,
        1,
        error_notes(document, matrix["model"]),
    )


def error_notes(document: Document, model: str) -> list[str]:
    errors = record(document, "errors", model=model)
    kinds = {
        "type_1": ("Type I errors (false alarms)", "negatives"),
        "type_2": ("Type II errors (misses)", "positives"),
    }
    return [
        f"{name}: {say.count(errors[kind]['count'])}"
        + ("" if errors[kind]["rate"] is None else f", {say.percent(errors[kind]['rate'])} of {among}")
        for kind, (name, among) in kinds.items()
        if errors
    ]


def class_table(document: Document, model: str, most: int) -> Table:
    classes = records(document, "per_class", model=model)
    shown = classes if len(classes) <= 12 else sorted(classes, key=lambda found: found["f1"] or 0)[:most]
    rows = [
        [str(c["class"]), *(say.number(c[name], 2) for name in ("precision", "recall", "f1")), say.count(c["support"])]
        for c in shown
    ]
    title = "Per class" if len(shown) == len(classes) else f"The {len(shown)} weakest of {len(classes):,} classes"
    return Table(_of(document, title, model), ["Class", "Precision", "Recall", "F1", "Rows"], rows)


def pair_table(document: Document, model: str, most: int) -> Table:
    pairs = records(document, "confused_pairs", model=model)[:most]
    rows = [[str(p["truth"]), str(p["predicted"]), say.count(p["rows"]), say.percent(p["share"])] for p in pairs]
    return Table(_of(document, "Most confused", model), ["True", "Predicted", "Rows", "Of the class"], rows, 2)


def place_of(row: Document) -> str:
    """What names a row: its id if asked for, else its line in the file if known, else its position."""
    return next(key for key in ("id", "line", "row") if key in row)


def row_table(document: Document, title: str, listed: list[Document]) -> Table:
    place = place_of(listed[0]) if listed else "row"
    if document["task"] == "regression":
        rows = [[str(r[place]), *(f"{r[name]:,.6g}" for name in ("truth", "predicted", "residual"))] for r in listed]
        return Table(title, [place.title(), "True", "Predicted", "Residual"], rows)
    rows = [[str(r[place]), str(r["truth"]), str(r.get("predicted", "")), _stated(r)] for r in listed]
    columns = 4 if any(row[3] for row in rows) else 3
    return Table(
        title, [place.title(), "True", "Predicted", "Score"][:columns], [row[:columns] for row in rows], columns
    )


def _stated(row: Document) -> str:
    if "probabilities" in row:
        return ", ".join(f"{say.printable(p['class'], 20)} {p['value']:.3f}" for p in row["probabilities"])
    return f"{row['score']:.4g}" if "score" in row else ""


def mistake_table(document: Document, model: str, most: int) -> Table:
    title = "Largest residuals" if document["task"] == "regression" else "Most confident mistakes"
    return row_table(document, _of(document, title, model), records(document, "mistakes", model=model)[:most])


def worst_slices(document: Document, model: str, most: int) -> list[Document]:
    """Worst first. Flagged and then judged slices come first for a place, so that tiny ones cannot crowd them out."""
    slices = records(document, "slices", model=model, metric=document["main_metric"])
    kept = sorted(range(len(slices)), key=lambda at: (not slices[at]["flagged"], not slices[at]["judged"]))[:most]
    return [slices[at] for at in sorted(kept)]


def slice_standing(one: Document) -> str:
    return "weak" if one["flagged"] else "" if one["judged"] else "not judged"


def slice_table(document: Document, model: str, most: int) -> Table:
    shown = worst_slices(document, model, most)
    rows = [[s["by"], s["slice"], f"{s['rows']:,}", say.with_span(s), slice_standing(s)] for s in shown]
    more = len(records(document, "slices", model=model, metric=document["main_metric"])) - len(shown)
    notes = [f"{more:,} more slices are in the JSON."] if more else []
    return Table(
        _of(document, "Slices, worst first", model),
        ["Column", "Slice", "Rows", say.title_of(document), ""],
        rows,
        2,
        notes,
    )


def fold_table(document: Document) -> Table | None:
    """The main metric in each fold, and beside it the other scores that put it in context."""
    study, main = document.get("cross_validation"), document["main_metric"]
    if not study or "search" in document:
        return None
    rows, beside = [], {"training": "Training", "row_wise": "Rows split at random", "validation": "Validation"}
    beside = {key: name for key, name in beside.items() if study.get(key)}
    for model in say.model_names(document):
        places = say.decimals(record(document, "metrics", model=model, metric=main))
        scores = [fold["scores"].get(main) for fold in records(study, "folds", model=model)]
        defined = [score for score in scores if score is not None]
        if len(scores) > 6 and defined:
            listed = f"{len(scores):,} from {say.number(min(defined), places)} to {say.number(max(defined), places)}"
        else:
            listed = ", ".join(say.number(score, places) for score in scores)
        rows.append([model, listed, *(say.number(study[key].get(model), places) for key in beside)])
    return Table(f"{say.title_of(document)} by fold", ["Model", "Folds", *beside.values()], rows, 2)


def learning_table(document: Document) -> Table | None:
    points = document.get("cross_validation", {}).get("learning_curve")
    rows = [[p["model"], f"{p['rows']:,}", say.number(p["train"]), say.number(p["test"])] for p in points or []]
    return (
        Table("Learning curve", ["Model", "Training rows", "On training rows", "On new rows"], rows) if rows else None
    )


def candidate_table(document: Document, most: int) -> Table:
    search, places = document["search"], say.decimals(document["search"]["expected"]) + 1
    ranked = sorted(search["candidates"], key=lambda c: (not c["chosen"], c["rank"] is None, c["rank"]))
    rows = [
        [
            say.settings_text(c["params"]),
            say.number(c["score"], places),
            "" if c["std"] is None else say.number(c["std"], places),
            _standing(c),
        ]
        for c in ranked[:most]
    ]
    tied = sum(c["tied_with_best"] for c in ranked) - 1
    notes = [f"{len(ranked):,} candidates; {tied:,} others cannot be told from the best."] if len(ranked) > 1 else []
    return Table("Candidates", ["Settings", f"Tuning {say.title_of(document)}", "Spread", ""], rows, 1, notes)


def _standing(candidate: Document) -> str:
    marks = {"chosen": "chosen", "error": "failed", "tied_with_best": "as good"}
    return next((word for key, word in marks.items() if candidate[key]), "")


def search_notes(document: Document) -> list[str]:
    search = document["search"]
    fits, places = search["fits"], say.decimals(search["expected"])
    return [
        f"Expected on new data: {say.with_span(search['expected'])}, by {search['expected']['method']}.",
        f"Tuning score: {say.number(search['tuning_score'], places)}, which is optimistic: "
        "it is the score that made the choice.",
        f"Fits: {fits['run']:,} run, {fits['reused']:,} reused from the cache.",
    ]


def outer_table(document: Document) -> Table | None:
    folds = document["search"]["outer_folds"]
    rows = [[str(fold["fold"]), say.settings_text(fold["params"]), say.number(fold["score"])] for fold in folds[:10]]
    return Table("Each outer fold's winner", ["Fold", "Settings", say.title_of(document)], rows, 2) if rows else None


def importance_table(document: Document, most: int, levels: bool) -> Table | None:
    """Without `levels`, only each column's largest term is shown, unnamed: category names are feature values."""
    found = document["search"].get("importances")
    if not found:
        return None
    rows: dict[str, str] = {}
    for term in found["terms"]:
        name = f"{term['column']} = {term['level']}" if levels and term["level"] is not None else term["column"]
        size = term["value"] if levels or term["level"] is None else abs(term["value"])
        rows.setdefault(name, f"{size:.3g}")
    notes = (
        []
        if levels or not any(term["level"] for term in found["terms"])
        else ["A column of categories shows the size of its largest term."]
    )
    return Table(
        f"The chosen model's largest {found['kind']}s",
        ["Feature", found["kind"].title()],
        [*map(list, rows.items())][:most],
        1,
        notes,
    )
