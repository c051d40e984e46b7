"""A table as LaTeX that needs no package."""

import re

from truescore.document import wording as say
from truescore.document.sections import Table

_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    # After the end of a row, these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    | {"²": r"\textsuperscript{2}", "≥": r"$\geq$", "≤": r"$\leq$", "×": r"$\times$", "−": "$-$", "…": r"\ldots{}"}
)
# About this many characters of the table's type fit across a page of the standard classes.
_CHARACTERS_A_LINE = 84
_GAP = 2


def _escaped(text: str) -> str:
    """Escape text so that nothing in a user's label becomes a command or a dash."""
    return re.sub(r"-(?=-)", "-{}", say.printable(text).translate(_ESCAPES))


def _prose(text: str) -> str:
    """Escape sentences, and give them typographic quotation marks."""
    parts = re.split(r'"([^"]*)"', text)
    return "".join(f"``{_escaped(part)}''" if index % 2 else _escaped(part) for index, part in enumerate(parts))


def _figure(text: str) -> str:
    """Escape a cell of figures, and give it real minus signs."""
    return re.sub(r"(?<!\w)-(?=\d)", "$-$", _escaped(text))


def _lines_of(row: list[str], labels: int, is_stacked: bool) -> list[list[str]]:
    """Return a row as one line or, if `is_stacked`, with its closing brackets on a second line."""
    matches = [re.fullmatch(r"(.+) (\([^()]+\))", cell) if is_stacked else None for cell in row[labels:]]
    if not any(matches):
        return [row]
    first = [match[1] if match else cell for match, cell in zip(matches, row[labels:], strict=True)]
    return [[*row[:labels], *first], [*[""] * labels, *(match[2] if match else "" for match in matches)]]


def _width(table: Table, is_stacked: bool) -> int:
    """Return the table's width in characters."""
    lines = [line for row in (table.header, *table.rows) for line in _lines_of(row, table.labels, is_stacked)]
    return sum(max(map(len, column)) + _GAP for column in zip(*lines, strict=True))


def latex(table: Table) -> str:
    """Return a floating table with its caption and notes. In a wide table, intervals stand under their values."""
    is_stacked = _width(table, False) > _CHARACTERS_A_LINE
    size = "scriptsize" if _width(table, is_stacked) > _CHARACTERS_A_LINE else "footnotesize"
    labels = table.labels
    header = [" & ".join(map(_escaped, line)) + r" \\" for line in _lines_of(table.header, labels, is_stacked)]
    body = []
    for row in table.rows:
        lines = _lines_of(row, labels, is_stacked)
        cells = (" & ".join([*map(_escaped, line[:labels]), *map(_figure, line[labels:])]) for line in lines)
        body.append(" \\\\\n".join(cells) + (r" \\[3pt]" if is_stacked else r" \\"))
    columns = "l" * labels + "c" * (len(table.header) - labels)
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_prose(table.title)}.}}",
            rf"\smallskip\{size}\setlength{{\tabcolsep}}{{4pt}}\renewcommand{{\arraystretch}}{{1.15}}",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            *(r"\hline", *header, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            *(rf"\par\smallskip\parbox{{\linewidth}}{{{_prose(note)}}}" for note in table.notes if note),
            r"\end{table}",
        ]
    )
