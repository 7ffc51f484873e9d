"""Readers turn a model's reply into a value: a label, a JSON field, a pattern's match or a number.

A reader never guesses. If a reply is unclear, the reader reports it as refused or unparsed.
`spec.py` chooses the reader from the config.
"""

from fairicl.readers.base import ParsedReply, ReplyReader
from fairicl.readers.json_field import JsonFieldReader
from fairicl.readers.label import LabelReader
from fairicl.readers.number import NumberReader
from fairicl.readers.pattern import PatternReader

__all__ = [
    "JsonFieldReader",
    "LabelReader",
    "NumberReader",
    "ParsedReply",
    "PatternReader",
    "ReplyReader",
]
