"""The search for rules of one or two conditions under which a model does badly, and their confirmation."""
