"""Checks of a feature table: leaks, identifiers, repeated entities, time order and copied rows."""
