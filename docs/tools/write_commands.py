"""Builds the text of docs/commands.md from the command's own help."""

import re
from inspect import cleandoc
from textwrap import dedent
from typing import Any

from rich.text import Text
from typer.main import get_command

from truescore.cli.main import app

INTRODUCTION = """# Commands

<!-- Written by docs/tools/write_commands.py from the command's help. Run `make docs-refresh` to update it. -->

`truescore COMMAND --help` prints the same text as this page. `truescore --version` shows the version, and
`truescore --install-completion` sets up tab completion in your shell. [Rules](rules.md#exit-statuses) explains the exit
statuses.
"""


def text() -> str:
    """Return the page, with a table of the commands and then a section for each."""
    commands = get_command(app).commands
    rows = [
        f"| [`{name}`](#truescore-{name}) | {_prose(_paragraphs(command)[0])} |\n" for name, command in commands.items()
    ]
    overview = "| Command | What it does |\n|---|---|\n" + "".join(rows)
    return "\n".join([INTRODUCTION, overview, *(_section(name, command) for name, command in commands.items())])


def _section(name: str, command: Any) -> str:
    """Return a command's usage, its description and a table for each panel of its options."""
    arguments = [_usage(parameter) for parameter in command.params if parameter.param_type_name == "argument"]
    parts = [f"## `truescore {name}`\n", f"```sh\n{' '.join(['truescore', name, *arguments])} [OPTIONS]\n```\n"]
    for paragraph in _paragraphs(command):
        if paragraph.startswith("\b"):
            title, _, lines = paragraph.removeprefix("\b\n").partition("\n")
            parts.append(f"{_prose(title)}\n\n```sh\n{dedent(lines)}\n```\n")
        else:
            parts.append(_prose(paragraph) + "\n")
    panels: dict[str, str] = {}
    for parameter in command.params:
        if not parameter.hidden:
            panel = parameter.rich_help_panel or "Arguments and options"
            panels[panel] = panels.get(panel, "") + f"| `{_cell(_usage(parameter))}` | {_meaning(parameter)} |\n"
    parts += [f"| {panel} | Meaning |\n|---|---|\n{rows}" for panel, rows in panels.items()]
    return "\n".join(parts)


def _paragraphs(command: Any) -> list[str]:
    return cleandoc(command.help).split("\n\n")


def _usage(parameter: Any) -> str:
    """Return an argument or an option as it is typed."""
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    choices = "|".join(map(str, parameter.type_descriptor.choices or ()))
    return f"{flags} {parameter.metavar or choices or 'VALUE'}"


def _meaning(parameter: Any) -> str:
    meaning = _prose(parameter.help or "")
    if parameter.show_default and parameter.default is not None and not isinstance(parameter.default, bool):
        meaning += f" Default: `{parameter.default}`."
    return _cell(meaning.strip())


def _prose(help_text: str) -> str:
    """Turn help into one line of Markdown, with its flags as code."""
    plain = " ".join(Text.from_markup(help_text).plain.split())
    escaped = re.sub(r"[*<\[]", r"\\\g<0>", plain)
    return re.sub(r"(?<![\w`-])--[a-z][a-z-]*", r"`\g<0>`", escaped)


def _cell(markdown: str) -> str:
    return markdown.replace("|", r"\|")
