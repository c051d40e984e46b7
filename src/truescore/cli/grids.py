"""The values of --grid."""

import re
from ast import literal_eval
from typing import Any

import truescore as ts
from truescore.errors import InputError, quote

_WORDS = {"none": None, "null": None, "true": True, "false": False, "inf": float("inf")}
_RANGE = r"([-+]?[\d.]*\d(?:e[-+]?\d+)?)\s*\.\.\s*([-+]?[\d.]*\d(?:e[-+]?\d+)?)\s*(:.*)?"


def grid_of(specs: list[str] | None) -> dict[str, Any] | None:
    grid: dict[str, Any] = {}
    for spec in specs or []:
        name, _, listed = spec.partition("=")
        # A comma inside brackets belongs to one value, as in hidden_layer_sizes=(50,),(50,50).
        words = [
            word.strip() for word in re.findall(r"(?:\([^)]*\)|\[[^\]]*\]|\{[^}]*\}|[^,])+", listed) if word.strip()
        ]
        if not name.strip() or not words:
            raise InputError(
                f"Cannot read --grid {quote(spec)}. Write it as NAME=V1,V2, such as C=0.1,1,10, or as a range."
            )
        values = [_range(word) or _value(word) for word in dict.fromkeys(words)]
        grid.setdefault(name.strip(), []).extend(values)
    for name, values in grid.items():
        if any(isinstance(value, ts.Range) for value in values):
            if len(values) > 1:
                raise InputError(f"--grid gives {quote(name)} a range and other values too. Give one range, or a list.")
            (grid[name],) = values
    return grid or None


def _range(word: str) -> "ts.Range | None":
    if not (match := re.fullmatch(_RANGE, word.lower())):
        return None
    if match[3] and match[3][1:].strip() != "log":
        raise InputError(f"Cannot read the range {quote(word)}. Write it as 2..64, or as 0.01..0.3:log.")
    return ts.Range(_value(match[1]), _value(match[2]), log=bool(match[3]))


def _value(word: str) -> Any:
    try:
        return _WORDS[word.lower()] if word.lower() in _WORDS else literal_eval(word)
    except (ValueError, SyntaxError):
        return word
