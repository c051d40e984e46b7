"""The findings: one function for each thing that fools people."""
