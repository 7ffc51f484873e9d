"""From what a model said to a value: a label, a JSON field, a pattern's match or a number."""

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
