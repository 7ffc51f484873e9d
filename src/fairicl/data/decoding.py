"""Turns the bytes of a user's file into text."""

import codecs
from typing import NamedTuple

_UNICODE = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
)


class DecodedText(NamedTuple):
    """Holds a file's text, and says how it was decoded."""

    text: str
    encoding: str
    """The name of the Python codec that was used."""
    is_guess: bool
    """Whether the text may be garbled, because it is not Unicode and no encoding was stated.

    Such text must not reach a language model.
    """


def decode_text(
    data: bytes, encoding: str | None = None, *, unless_unicode: bool = False
) -> DecodedText:
    """Decode `data` in the stated encoding, or else as Unicode or Windows-1252.

    No other code page is considered, since no detector can tell them apart from a few words.
    With `unless_unicode`, the stated encoding is shared by several files, and Unicode overrules it.

    Raises:
        UnicodeError: The bytes are not text in the stated encoding, or in any of the usual ones.
    """
    if unless_unicode and encoding and codecs.lookup(_detect(data) or "cp1252").name in _UNICODE:
        encoding = None
    codec = encoding or _detect(data)
    if codec is None:
        raise UnicodeError("The bytes are neither Unicode nor Windows-1252.")
    codec, text = codecs.lookup(codec).name, data.decode(codec)
    return DecodedText(text, codec, not (encoding or codec in _UNICODE or text.isascii()))


def _detect(data: bytes) -> str | None:
    import chardet

    return chardet.detect(
        data,
        include_encodings=(*_UNICODE, "cp1252"),
        max_bytes=len(data) + 1,
        no_match_encoding=None,
    )["encoding"]
