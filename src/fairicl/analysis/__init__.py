"""Runs as values, and what several of them show together. Nothing here lays out a page."""
