"""The earlier name of `codebook`."""

from fairicl.data.codebook import RecodedTable as Worded

__all__ = ["Worded"]
