"""`truescore cache`."""

import json as json_format
from pathlib import Path
from typing import Annotated, Literal

import typer

from truescore.cli import options as o
from truescore.errors import InputError, plural


def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="Show the stored fits, or remove them.")] = "show",
    folder: Annotated[Path, typer.Option("--cache", metavar="DIR", help="The cache's folder.")] = Path(".truescore"),
    json: o.Json = False,
) -> None:
    """Show or clear the fits that searches have stored.

    \b
    Examples:
      truescore cache
      truescore cache clear
    """
    from truescore.fitting.cache import Cache

    store = Cache(folder.expanduser())
    try:
        sizes = [path.stat().st_size for path in store.entries()]
        if action == "clear":
            store.clear()
    except OSError as error:
        raise InputError(f'Cannot use the cache in "{folder}": {error.strerror}. Check its permissions.') from None
    if json:
        facts = {"folder": str(folder), "fits": len(sizes), "bytes": sum(sizes), "cleared": action == "clear"}
        print(json_format.dumps(facts))
        return
    contents = f"{plural(len(sizes), 'stored fit')} ({sum(sizes) / 1e6:,.1f} MB)"
    if not sizes:
        print(f'The cache in "{folder}" holds no stored fits.')
    elif action == "clear":
        print(f'Removed {contents} from "{folder}".')
    else:
        print(f'The cache in "{folder}" holds {contents}.')
