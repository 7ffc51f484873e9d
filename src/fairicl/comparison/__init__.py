"""Compares runs with each other: two classifiers, or all the jobs of a sweep."""
