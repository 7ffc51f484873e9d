"""A whole command: every job prepared, bought as one plan, written and logged."""
