"""Reads tables as people save them into one tidy form, and writes CSV files that are safe to open.

`read.py` tells a file's format and hands it to that format's reader, which gives a `RawTable`.
`clean.py` turns any `RawTable` into a `Table`.
"""

from fairicl.data.tables.clean import Table
from fairicl.data.tables.lookup import find_column, find_value
from fairicl.data.tables.options import ReadOptions
from fairicl.data.tables.raw import cell_text
from fairicl.data.tables.read import read_table, tidy
from fairicl.data.tables.safe_csv import read_csv, write_csv

__all__ = [
    "ReadOptions",
    "Table",
    "cell_text",
    "find_column",
    "find_value",
    "read_csv",
    "read_table",
    "tidy",
    "write_csv",
]
