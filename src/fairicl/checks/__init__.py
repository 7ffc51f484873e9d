"""A check turns a classifier's decisions into estimates. Each built-in check has its own folder.

These are the names that a check of your own needs. docs/development.md has an example.
"""

from fairicl.checks.base import Check
from fairicl.checks.estimate import Estimate
from fairicl.checks.finding import Finding, Observation
from fairicl.checks.measure import Measure
from fairicl.checks.section import Examples, ExampleSide, Paragraph
from fairicl.checks.sheets import Cell, Sheet
from fairicl.notices import Notice

__all__ = [
    "Cell",
    "Check",
    "Estimate",
    "ExampleSide",
    "Examples",
    "Finding",
    "Measure",
    "Notice",
    "Observation",
    "Paragraph",
    "Sheet",
]
