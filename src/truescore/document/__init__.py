"""A result as typed records, and the kind-free sections that it is shown in."""
