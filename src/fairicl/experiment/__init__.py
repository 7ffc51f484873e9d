"""Carries out one run or one audit, from its settings to its result."""
