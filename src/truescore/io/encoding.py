"""Bytes as UTF-8 text. chardet names the encoding."""

import re
from dataclasses import dataclass

from truescore.errors import InputError
from truescore.io import remedies

# chardet is built for prose. On tables of a few labels, the guesses that it got wrong scored about 0.01 or less.
_LEAST_CONFIDENCE = 0.03
_START = 1 << 16


@dataclass(frozen=True)
class Decoded:
    """Text as UTF-8, with what was guessed about its encoding."""

    text: bytes
    # The legacy encoding that was guessed, if any, and whether on too little evidence.
    guess: str | None = None
    is_doubtful: bool = False


def decode(raw: bytes, encoding: str | None, title: str) -> Decoded:
    """Convert bytes to UTF-8 from the given encoding, or else from the one that is detected."""
    if encoding is not None:
        return Decoded(_as_utf8(raw, encoding, title))
    # chardet takes ASCII with control characters for no text at all. UTF-16 spells ASCII with zero bytes.
    if raw.isascii() and b"\0" not in raw[:_START]:
        return Decoded(_with_newlines(raw))
    import chardet

    detected = chardet.detect(raw, max_bytes=len(raw), encoding_era=chardet.EncodingEra.MODERN_WEB)
    guess = detected["encoding"]
    if guess is None:
        raise InputError(f"{title} is not a table. Give CSV, TSV, Parquet, Arrow, JSON Lines or xlsx, gzipped or not.")
    text = _as_utf8(raw, guess, title)
    if guess.lower().startswith("utf"):
        return Decoded(text)
    # Most legacy files are Western, so that reading needs no more evidence than that it is the best.
    is_western = raw.decode(guess) == raw.decode("cp1252", "replace")
    return Decoded(text, guess, detected["confidence"] < _LEAST_CONFIDENCE and not is_western)


def _as_utf8(raw: bytes, encoding: str, title: str) -> bytes:
    if encoding == "utf-8" and raw.isascii():
        return _with_newlines(raw)
    try:
        return _with_newlines(raw.decode(encoding).removeprefix("\ufeff").encode())
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{title} cannot be read as {encoding}: {error}. {remedies.for_encoding()}",
            argument="encoding",
        ) from None


def _with_newlines(text: bytes) -> bytes:
    """Turn all line ends into LF if any is a lone CR, which polars does not take for one."""
    return re.sub(rb"\r*\n|\r", b"\n", text) if b"\r" in text and re.search(rb"\r[^\n]", text) else text
