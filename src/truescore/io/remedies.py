"""Remedies for a table that cannot be read as it is. Only commands have options for these, and not every command."""

from truescore.errors import arg, if_flag


def leave_rows_out() -> str:
    """Return a clause on how to do without the rows that the message has just named."""
    return if_flag("drop_missing", f"pass {arg('drop_missing')} to leave those rows out", "remove those rows")


def set_encoding() -> str:
    """Return a clause on how to correct an encoding that was guessed."""
    return if_flag("encoding", f"set {arg('encoding')}", "save the file as UTF-8")


def for_encoding() -> str:
    """Return a sentence on how to read a file whose encoding is not known."""
    with_flag = f"Name the file's encoding with {arg('encoding')}, or save the file as UTF-8."
    return if_flag("encoding", with_flag, "Save the file as UTF-8.")
