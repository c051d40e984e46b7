"""Labels and ids that are written in more than one way, and numbers that are really codes."""

import unicodedata
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from functools import lru_cache

import polars as pl

from truescore.data import cells
from truescore.data.arrays import distinct
from truescore.data.cells import number_words
from truescore.data.labels import MAX_CLASSES, plain, spelling
from truescore.errors import quote

# Past this many, values are names or text, and nobody means two of them as one.
_MOST_COMPARED = 100_000
_SHOWN = 3
_MOST_NAMES = 1 << 13


# A table's names are compared many times over.
@lru_cache(maxsize=_MOST_NAMES)
def folded(text: str) -> str:
    """Normalise the letter case, spaces and Unicode form of a text, for comparing it."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def lose_spelling(text: pl.Series) -> bool:
    """Say whether some cell, such as 007 or 3.10, would be spelled otherwise as a number."""
    return any(word != str(plain(float(word))) for word in number_words(text))


def same_codes(columns: Sequence[pl.Series], exact: bool) -> list[pl.Series]:
    """Make all columns text if one holds codes, and spell 7 as the first column's 007 unless that is ambiguous."""
    uniques = [column.unique() for column in columns if column.dtype == pl.String]
    if not any(len(words) <= MAX_CLASSES and lose_spelling(words) for words in uniques):
        return list(columns)
    first, *others = map(_as_codes, columns)
    if first.dtype != pl.String:
        return list(columns)
    key: Callable[[str], Hashable] = spelling if exact else Decimal
    known = _grouped(number_words(first), key)
    respelled = [first]
    for column in others:
        spelled = _grouped(number_words(column), key) if column.dtype == pl.String else {}
        same = {
            words[0]: known[code][0] for code, words in spelled.items() if len(words) == len(known.get(code, ())) == 1
        }
        respelled.append(column.replace(same) if same else column)
    return respelled


def _as_codes(column: pl.Series) -> pl.Series:
    """Turn a column of few enough numbers into text, with 1.0 as 1. Other columns stay as they are."""
    if not column.dtype.is_numeric() or column.n_unique() > MAX_CLASSES:
        return column
    return cells.without_zero_decimals(column.cast(pl.String))


def _grouped(words: Sequence[str] | pl.Series, key: Callable[[str], Hashable]) -> dict[Hashable, list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for word in words:
        groups.setdefault(key(word), []).append(word)
    return groups


def merge_variants(columns: Sequence[pl.Series]) -> tuple[list[pl.Series], list[str]]:
    """Give labels that differ only in case or spaces one spelling, and return the columns and any note on that.

    It is their commonest spelling in the first column that has them.
    """
    counted = [column.drop_nulls().alias("word").value_counts() for column in columns if column.dtype == pl.String]
    if not counted or max(map(len, counted)) > _MOST_COMPARED:
        return list(columns), []
    by_frequency = pl.concat(counts.sort("count", "word", descending=[True, False])["word"] for counts in counted)
    variants = list(_grouped(by_frequency.unique(maintain_order=True), folded).values())
    changed = {word: same[0].strip() for same in variants for word in same if word != same[0].strip()}
    merged = [column.replace(changed) if changed and column.dtype == pl.String else column for column in columns]
    shown = _examples(variants)
    return merged, [f"Labels that differ only in case or spaces are one class: {shown}."] if shown else []


def as_booleans(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Turn the columns of text into booleans, if their only words are one for true and one for false."""
    texts = [column for column in columns if column.dtype == pl.String]
    if not texts or any(
        spelling(word) not in ("true", "false") for text in texts for word in text.drop_nulls().head(1)
    ):
        return list(columns)
    words = pl.concat(text.drop_nulls().unique() for text in texts).unique()
    if sorted(words.str.to_lowercase()) != ["false", "true"]:
        return list(columns)
    return [column.str.to_lowercase() == "true" if column.dtype == pl.String else column for column in columns]


def similar_ids(ids: pl.Series) -> list[str]:
    """Return a note on any ids that differ only in case or leading zeros. Many systems tell those apart."""
    filled = ids.drop_nulls()
    keys = filled.str.to_lowercase()
    if filled.str.contains(r"^[+-]?\d+\.?0*$").any():
        keys = cells.without_zero_decimals(keys).str.replace(r"^0+(\d+)$", "${1}")
    # Sorting hashes is several times faster than comparing texts, and nearly always shows that no ids are alike.
    if keys.equals(filled) or len(distinct(keys.hash().to_numpy())) == len(distinct(filled.hash().to_numpy())):
        return []
    spelled = pl.DataFrame({"id": filled, "key": keys}).unique("id", maintain_order=True)
    alike = spelled.filter(pl.col("key").is_duplicated())
    shown = _examples(alike.group_by("key", maintain_order=True).agg("id")["id"].to_list())
    if not shown:
        return []
    return [
        f"Column {quote(ids.name)} has ids that differ only in case or zeros, and they count as different: {shown}. "
        "If they are the same id, use one spelling."
    ]


def _examples(groups: Sequence[Sequence[str]]) -> str:
    """List the first few groups that have several spellings, for a message."""
    several = [same for same in groups if len(same) > 1]
    shown = "; ".join(" and ".join(map(quote, same)) for same in several[:_SHOWN])
    return f"{shown}, and {len(several) - _SHOWN:,} more" if len(several) > _SHOWN else shown
