"""Writes what a run leaves for people and for CI: files, reports, and views for the terminal."""
