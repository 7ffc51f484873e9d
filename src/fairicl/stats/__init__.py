"""Holds the counts, intervals and tests that all checks share. Nothing here touches a file."""
