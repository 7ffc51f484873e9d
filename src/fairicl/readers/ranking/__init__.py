"""Reads the order in which a reply ranks a list of candidates, or the one that it chooses.

`mentions.py` finds where a text names a candidate. `lists.py` reads the lists in a text, and
`prose.py` its sentences. `values.py` reads JSON and Python values. `reply.py` puts them together,
and `logged.py` reads a whole log of replies.
"""

from fairicl.readers.ranking.order import ReadOrder
from fairicl.readers.ranking.reply import read_order, read_order_value

__all__ = ["ReadOrder", "read_order", "read_order_value"]
