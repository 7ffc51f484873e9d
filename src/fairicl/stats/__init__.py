"""Counts, intervals and tests that every check shares. Nothing here reads or writes a file."""
