"""Runs the examples of one page of the manual, and puts their real output into its text.

The examples of a page share one folder, which starts with the files of examples/write_files.py.

- In a `console` block, each line that starts with "$ " is run. Any lines under it are replaced by its output. A command
  with no lines under it is run, and its output is not shown. A command that fails must be followed by "$ echo $?".
- A `python` block is run. A `text` block that follows it is replaced by what it printed.
- Output that ends in a line "…" is cut to as many paragraphs as it has now.
- Blocks in any other language, such as `sh` or `py`, are not run.
"""

import logging
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from unittest.mock import patch

from matplotlib import pyplot

from truescore.cli.main import BAD_INPUT, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^```(python|console|text)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A command may go on after a backslash. What follows it, up to the next prompt, is its output.
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+\.png)\)")
_SHOW_STATUS = "echo $?"
_CUT = "…"
# A terminal without colours, narrow enough for GitHub to show its lines whole.
_TERMINAL = {"COLUMNS": "96", "TTY_COMPATIBLE": "0"}


class _Terminal(StringIO):
    def isatty(self) -> bool:
        return True


def with_real_output(text: str) -> str:
    """Run a page's examples in the current folder, and return the page with their output."""
    with redirect_stdout(StringIO()):
        runpy.run_path(str(ROOT / "examples/write_files.py"))
    scope: dict[str, object] = {}
    printed = ""

    def run_block(match: re.Match[str]) -> str:
        nonlocal printed
        language, block = match.groups()
        if language == "python":
            with redirect_stdout(StringIO()) as out:
                exec(block, scope)
            printed = out.getvalue()
            pyplot.close("all")
        elif language == "text":
            block = _as_shown(printed, block)
        else:
            block = _run_session(block)
        return f"```{language}\n{block}```"

    return _BLOCK.sub(run_block, text)


def picture_sources(page: Path) -> dict[Path, Path]:
    """Map each picture of a page to the chart or the report of the same name that its examples wrote."""
    sources = {}
    for link in _PICTURE.findall(page.read_text(encoding="utf-8")):
        picture = page.parent / link
        chart = Path(picture.name)
        sources[picture] = chart if chart.exists() else chart.with_suffix(".html")
    return sources


def _run_session(block: str) -> str:
    """Run the commands of a console block, and return the block with their output."""
    session = ""
    status = 0
    commands = _COMMAND.findall(block)
    for position, (command, shown) in enumerate(commands):
        if command == _SHOW_STATUS:
            output = f"{status}\n"
        else:
            status, output = run_command(command)
            is_status_shown = any(later == _SHOW_STATUS for later, _ in commands[position + 1 : position + 2])
            if status and not is_status_shown:
                raise RuntimeError(f"{command} exited with {status}:\n{output}")
        session += f"$ {command}\n{_as_shown(output, shown) if shown else ''}"
    return session


def run_command(command: str) -> tuple[int, str]:
    """Return a command's exit status and what it printed. truescore runs in this process, which saves its start-up."""
    words = shlex.split(command.replace("\\\n", " "))
    if words[0] != "truescore":
        return 0, subprocess.run(words, capture_output=True, encoding="utf-8", check=True).stdout
    status = 0
    with (
        patch.object(sys, "argv", words),
        patch.dict(os.environ, _TERMINAL),
        # The notice that kernels are being compiled appears only on a first run.
        patch.object(logging.getLogger("truescore"), "disabled", True),
        redirect_stdout(_Terminal()) as out,
        redirect_stderr(StringIO()) as err,
    ):
        try:
            main()
        except SystemExit as stop:
            status = int(stop.code or 0)
    # Short of an error, standard error holds only progress and the absolute paths of the files written.
    return status, (err if status >= BAD_INPUT else out).getvalue()


def _as_shown(output: str, shown: str) -> str:
    """Return the output without trailing spaces, and cut short if the text that it replaces was."""
    text = "\n".join(line.rstrip() for line in output.strip("\n").splitlines())
    if not text:
        raise RuntimeError(f"Nothing was printed where the page shows:\n{shown}")
    if shown.splitlines()[-1:] == [_CUT]:
        kept = text.split("\n\n")[: shown.count("\n\n") + 1]
        text = "\n\n".join(kept) + f"\n{_CUT}"
    return text + "\n"
