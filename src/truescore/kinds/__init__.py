"""The kinds of task. Only this folder knows how they differ."""
