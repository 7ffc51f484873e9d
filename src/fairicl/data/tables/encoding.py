"""From a text file's bytes to UTF-8."""

import codecs
import re

from charset_normalizer import from_bytes

from fairicl.data.tables.guesses import non_ascii_word
from fairicl.data.tables.source import TableSource, quoted
from fairicl.words import Remark

_UNICODE = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_LATIN = ["cp1250", "cp1252", "cp1254", "cp850", "mac_roman"]
_OTHER = ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256"]
_EAST_ASIAN = ["cp932", "euc_jp", "gb18030", "big5", "cp949"]
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1e]")


def to_utf8(data: bytes, source: TableSource) -> bytes:
    """The text, less the marks that belong to no cell. Line ends stay as they are."""
    encoding = codecs.lookup(source.options.encoding or _detect(data, source)).name
    source.encoding = "utf-8" if encoding == "ascii" else encoding
    if source.options.encoding or source.encoding != "utf-8":
        data = _recode(data, encoding, source)
    head = data[:65536].removesuffix(b"\x1a")
    # A long run of NUL is what a failed copy leaves in place of rows.
    if len(_CONTROLS.findall(head)) > len(head) / 50 or bytes(256) in data:
        raise source.binary()
    # DOS tools end a file with Ctrl-Z, joined files have a byte-order mark at each seam, and
    # some exports end a text with NUL.
    data = data.removesuffix(b"\x1a").replace(codecs.BOM_UTF8, b"").replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\r\n")
    # Text copied from a chat or a README may still have its code fence.
    if fence := re.match(rb"```\w*", data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if not data or data.isspace():
        raise source.empty()
    return data


def _detect(data: bytes, source: TableSource) -> str:
    # The default threshold is for prose. It would reject valid UTF-8 that is full of symbols.
    known = _UNICODE + _LATIN + _OTHER + _EAST_ASIAN
    matches = from_bytes(data, cp_isolation=known, threshold=3.0, preemptive_behaviour=False)
    if (best := matches.best()) is None:
        raise source.binary()
    # Among close matches the usual ones win: left to itself, the library reads £500 as Ł500.
    close = best.chaos + (0.5 if best.encoding in _LATIN else 0)
    usual = [m.encoding for m in matches if m.encoding in ("ascii", "utf_8")]
    usual += ["cp1252" for m in matches if "cp1252" in m.could_be_from_charset and m.chaos <= close]
    return usual[0] if usual else best.encoding


def _recode(data: bytes, encoding: str, source: TableSource) -> bytes:
    try:
        text = data.decode(encoding)
        recoded = text.encode()
    except UnicodeError:
        raise source.error(
            f"the file is not {encoding} text: it is binary, cut short or in another encoding. "
            f"Save it as UTF-8, or set {source.override('encoding', 'NAME')}."
        ) from None
    if not source.options.encoding and not encoding.startswith("utf"):
        _warn_of_guess(data, text, source)
    return recoded


def _warn_of_guess(data: bytes, text: str, source: TableSource) -> None:
    setting = source.override("encoding", "NAME")
    as_utf8 = data.decode(errors="replace")
    faults = as_utf8.count("\ufffd")
    if len(as_utf8) - len(as_utf8.encode("ascii", errors="ignore")) > 2 * faults:
        line = as_utf8.count("\n", 0, as_utf8.find("\ufffd")) + 1
        raise source.error(
            f"the file is UTF-8, but line {line:,} is in another encoding. Mend that line, or "
            f"name the whole file's encoding with {setting}."
        )
    source.guessed_encoding = True
    fact = f"is not UTF-8, and was read as {source.encoding}."
    fix = f"If {quoted(non_ascii_word(text) or text)} is misspelt, set {setting}."
    source.warnings.append(Remark(f"{source.name} {fact}", fix, formal=f"The file {fact}"))
