"""Cross-validation and search: which fits to run, and what their predictions say."""
