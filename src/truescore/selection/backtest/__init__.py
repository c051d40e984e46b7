"""Back-tests: series on a common calendar, rolling cut-offs, and columns that look past a cut-off."""
