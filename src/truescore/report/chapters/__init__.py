"""The page's first screen and its sections, each with the sentence that answers its question."""
