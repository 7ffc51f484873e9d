"""Pytest marks that several test files share."""

import pytest

no_warnings = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
"""Fails a test that raises a warning.

A `ResourceWarning` does not count. The garbage collector raises one whenever it happens to close an
earlier test's idle connection, so it says nothing about the test that is running.
"""
