"""Tables as people save them, read into one tidy form."""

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
