"""Reads a folder of PDF, Word, Markdown and text files as a table with a row for each file.

`folder.py` lists the files and has each one read, by `pdf.py`, by `word.py` or as plain text.
`cache.py` keeps what those two parsers gave, and `metadata.py` matches a table's rows to the files.
"""
