"""Text cells as numbers, in the ways that people and spreadsheets write them."""

from functools import partial

import polars as pl

from truescore.data.text import by_word

MISSING_WORDS = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "?", "-", "."]
_GROUPED = r"^[+-]?(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+)(?:{point}\d*)?(?:[eE][+-]?\d+)?$"


def without_missing_words(text: pl.Series, words: list[str] = MISSING_WORDS) -> pl.Series:
    """Strip the cells, and put null in place of the words that mean a missing value."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(words).fill_null(False), None)


def read_numbers(text: pl.Series, mark: str) -> pl.Series:
    """Parse text with `mark` as the decimal mark and the other between thousands. Unreadable cells become null."""
    plain = text.cast(pl.Float64, strict=False)
    if mark == "." and plain.null_count() == text.null_count():
        return plain
    return by_word(partial(_read_formatted, mark), text)


def _read_formatted(mark: str, text: pl.Series) -> pl.Series:
    """Parse numbers that may have currencies, percent signs, brackets and separators."""
    group = "," if mark == "." else "."
    bare = (
        text.str.normalize("NFKC")
        .str.replace(r"^(.*\d)-$", "-${1}")
        .str.replace_all(r"[$€£¥₩%]", "")
        .str.strip_chars()
        .str.replace("−", "-")
        .str.replace(r"^\((.+)\)$", "-${1}")
    )
    bare = bare.str.replace_all(r"[\s'’](\d{3})", "${1}")
    fits = bare.str.contains(_GROUPED.format(group=f"[{group}]", point=f"[{mark}]") + r"|(?i)^[+-]?inf(inity)?$")
    digits = (
        bare.set(~fits.fill_null(False), None)
        .str.replace_all(group, "", literal=True)
        .str.replace(mark, ".", literal=True)
    )
    # Moving the decimal point in the text gives exactly the number that 0.855 would; dividing by 100 does not.
    return (digits + "e-2").zip_with(text.str.ends_with("%").fill_null(False), digits).cast(pl.Float64, strict=False)


def has_codes(text: pl.Series) -> bool:
    """Say whether some digits would not survive as a float: leading zeros, or more than it holds exactly."""
    return bool(text.str.contains(r"^\s*(?:0\d+|\d{16,})\s*$").any())


def without_zero_decimals(text: pl.Series) -> pl.Series:
    """Spell 1.0 as 1, since that is how a whole number comes back from a column that once had a gap."""
    return text.str.replace(r"^([+-]?\d+)\.0*$", "${1}")


def whole_if_exact(text: pl.Series) -> pl.Series:
    """Turn text into whole numbers only if nothing is lost, so that 007 and 7 stay apart."""
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() > text.null_count():
        return text
    # Only a plus sign or a leading zero would be lost, and one digit has neither.
    may_differ = (text.str.len_bytes() > 1).any()
    return text if may_differ and text.str.contains(r"^(?:\+|-0|0\d)").any() else whole


def number_words(text: pl.Series) -> pl.Series:
    """Return the distinct cells that are plainly finite numbers."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    return distinct.filter(distinct.cast(pl.Float64, strict=False).is_finite())


def share_a_number(text: pl.Series) -> bool:
    """Say whether cells such as 3.1 and 3.10 would become one as numbers. 1 and 1.0 are one anyway."""
    words = without_zero_decimals(number_words(text)).replace("-0", "0").unique()
    return words.cast(pl.Float64).n_unique() < len(words)
