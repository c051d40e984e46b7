"""The sentences and number formats that the terminal, Markdown and the page share."""

import re
from math import floor, log10
from typing import Any, TypeAlias

from truescore.data.predictions import BASELINE, LONE_MODEL
from truescore.errors import plural

Document: TypeAlias = dict[str, Any]
_TASKS = {"binary": "Binary classification", "multiclass": "Multiclass classification", "regression": "Regression"}
_SCORES = {"probability": "probabilities", "logit": "logits", "margin": "margins", "rank": "ranks only"}
# Control characters, and those that reverse the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object, longest: int | None = None) -> str:
    """A user's text with anything that could steer a terminal spelled out, and cut in the middle if too long."""
    text = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))
    if longest is None or len(text) <= longest:
        return text
    return f"{text[: longest * 2 // 3]}…{text[-(longest // 3 - 1) :]}"


def records(document: Document, section: str, **wanted: Any) -> list[Document]:
    return [record for record in document.get(section, []) if all(record.get(k) == v for k, v in wanted.items())]


def record(document: Document, section: str, **wanted: Any) -> Document:
    return next(iter(records(document, section, **wanted)), {})


def model_names(document: Document) -> list[str]:
    return [model["name"] for model in document["models"]]


def title_of(document: Document, metric: str | None = None) -> str:
    return str(document["glossary"][metric or document["main_metric"]]["title"])


def level(document: Document) -> str:
    return f"{100 * document['confidence']:g}%"


def decimals(*estimates: Document) -> int:
    """Enough digits to show the narrowest interval to two figures, and no more."""
    widths = [e["high"] - e["low"] for e in estimates if e.get("low") is not None and e.get("high") is not None]
    sizes = [abs(e["value"]) / 10 for e in estimates if e.get("value")]
    finest = min([width for width in widths if width > 1e-12 * max(sizes, default=0)] or sizes or [0.01])
    if all(e.get("low") and e["low"] > 0 for e in estimates):
        # However wide a skewed interval is, the value keeps two figures.
        finest = min([finest, *(10 * size for size in sizes)])
    return max(1 - floor(log10(finest)), 0)


def number(value: float | None, places: int = 3, sign: str = "") -> str:
    if value is None:
        return "undefined"
    if value and (places > 9 or abs(value) >= 1e12):
        return f"{value:{sign}.3g}"
    return f"{value:{sign}z,.{min(places, 9)}f}"


def count(value: float) -> str:
    return f"{value:,.0f}" if value == round(value) or value >= 100 else f"{value:,.1f}"


def percent(share: float | None) -> str:
    return "undefined" if share is None else f"{share:.1%}"


def span(estimate: Document, places: int) -> str:
    if estimate.get("low") is None:
        return ""
    high = "infinity" if estimate["high"] is None else number(estimate["high"], places)
    return f"{number(estimate['low'], places)} to {high}"


def with_span(estimate: Document, places: int | None = None, sign: str = "") -> str:
    places = decimals(estimate) if places is None else places
    if sign and any(estimate.get(end) and not round(estimate[end], places) for end in ("low", "high")):
        # Which side of zero a bound lies on is the verdict, so it gets one more digit to show it.
        places += 1
    value = number(estimate["value"], places, sign)
    return f"{value} ({span(estimate, places)})" if estimate.get("low") is not None else value


def p_value(comparison: Document) -> str:
    value = comparison.get("p_adjusted") or comparison.get("p_value")
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def settings_text(params: Document) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items()) or "the defaults"


def setting(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _subject(name: str) -> str:
    return {LONE_MODEL: "The model", BASELINE: "The baseline"}.get(name, name)


def comparison_sentence(comparison: Document, title: str) -> str:
    model, reference = _subject(comparison["model"]), comparison["reference"]
    reference = "the baseline" if reference == BASELINE else reference
    figures = f"{title} {with_span(comparison, sign='+')}"
    if comparison["verdict"] != "inconclusive":
        return f"{model} is {comparison['verdict']} than {reference}: {figures}."
    sentence = f"{model} cannot be told apart from {reference}: {figures}."
    if comparison["reason"]:
        return f"{sentence[:-1]}; {comparison['reason']}."
    settle = (
        f" About {comparison['rows_needed']:,} rows would settle a difference this size."
        if comparison["rows_needed"]
        else ""
    )
    return sentence + settle


def rule_sentence(result: Document) -> str:
    measure = result["metric"] if result["against"] is None else f"{result['metric']} minus that of {result['against']}"
    why = f"; {result['reason']}" if result["reason"] else ""
    # One more digit than usual, since a bound may be close to the bar.
    figures = with_span(result, decimals(result) + 1, "" if result["against"] is None else "+")
    return f"{result['rule']} {result['result']} for {result['model']}: {measure} is {figures}{why}."


def headline(document: Document) -> str:
    """The result in a sentence."""
    title, main, models = title_of(document), document["main_metric"], model_names(document)
    if "threshold" in document:
        return _threshold_headline(document, document["threshold"])
    if "search" in document:
        search = document["search"]
        return (
            f"Expect {title} {with_span(search['expected'])} on new data, with {settings_text(search['best_params'])}."
        )
    rivals = [c for c in records(document, "comparisons", metric=main, reference=models[0]) if c["value"] is not None]
    if rivals:
        direction = 1 if document["glossary"][main]["best"] == "higher" else -1
        leader = max(rivals, key=lambda c: (c["verdict"] == "better", c["value"] * direction))
        return comparison_sentence(leader, title)
    model = next(name for name in models if record(document, "metrics", model=name, metric=main))
    own, constant = (record(document, "metrics", model=name, metric=main) for name in (model, BASELINE))
    if own["value"] is None:
        return f"{title} is undefined: {own['reason']}."
    verdict = record(document, "comparisons", metric=main, reference=BASELINE, model=model).get("verdict")
    claim = {None: "has", "inconclusive": "is not shown to beat the baseline:"}.get(
        verdict, f"is {verdict} than the baseline:"
    )
    against = f" against {number(constant['value'], decimals(own))}" if verdict else ""
    return f"{_subject(model)} {claim} {title} {with_span(own)}{against}."


def _threshold_headline(document: Document, cut: Document) -> str:
    # repr is the shortest text that reads back as the very same number.
    if cut["value"] is None:
        return f"No threshold can be certified for {cut['goal']}: {cut['reason']}."
    if cut["certified"]:
        return f"Threshold {cut['value']!r} meets {cut['goal']} on new data, with {level(document)} confidence."
    return f"Threshold {cut['value']!r} gives {cut['goal']}: expect {with_span(cut['expected'])} on new data."


def facts(document: Document) -> list[str]:
    """What was given or inferred, in a few words each."""
    said = [_TASKS[document["task"]], plural(document["rows"], "weighted row" if document["weighted"] else "row")]
    if document["units"]["kind"] != "rows":
        said[-1] += f" in {document['units']['count']:,} {document['units']['kind']}"
    if "positive" in document:
        said.append(f"positive class {document['positive']}")
    elif "classes" in document:
        said.append(
            f"{len(document['classes']):,} classes" + (", none positive" if document["task"] == "binary" else "")
        )
    uses = {model["name"]: _score_use(document, model) for model in document["models"] if model["score_type"]}
    if len(set(uses.values())) == 1 and len(uses) == len(document["models"]):
        return [*said, *set(uses.values())]
    return said + [f"{name}: {use}" for name, use in uses.items()]


def _score_use(document: Document, model: Document) -> str:
    kind = _SCORES[model["score_type"]]
    if model["threshold"] is not None:
        return f"{'scores' if model['score_type'] == 'rank' else kind} at threshold {model['threshold']!r}"
    if "positive" not in document:
        return kind
    return (
        f"{kind}, with the model's own labels"
        if record(document, "errors", model=model["name"])
        else f"{kind}, no threshold"
    )


def notes(document: Document) -> list[str]:
    """How the rows were read and split, and how to read the numbers."""
    said = [document["cross_validation"]["description"]] if "cross_validation" in document else []
    if cut := document.get("threshold"):
        if cut["value"] is None:
            said.append(
                f"The figures below are at {cut['uncertified']!r}, the best threshold on these rows. "
                "It is not certified."
            )
        elif not cut["certified"]:
            said.append(
                "The expected score is cross-fitted. "
                "The figures below are on the rows that chose the threshold, so they are optimistic."
            )
    return said + list(document["notes"])
