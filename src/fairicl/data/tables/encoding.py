"""From a text file's bytes to UTF-8 with plain line ends."""

import codecs
import re
from itertools import islice

from fairicl.data.tables.context import Context, quoted

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1e]")
_HIGH = re.compile(rb"[\x80-\xff]+")
_WORD = re.compile(rb"[@-~\x80-\xff]+")
# Western text has few accents in a row, and no symbols inside its words.
_NOT_WESTERN = re.compile(
    r"[\xc0-\xff]{4}|[\ufffd\u0192\u02c6\u02dc\u2020\u2021\u2030\xa4\xa6\xa8\xac\xaf\xb8]"
    r"|[^\W\d][\xa2-\xa9\xb1\xb3\xb6\xb9\xbc-\xbf\u201a\u201e][^\W\d]|[a-z][\u017d\u0178]"
)


def to_utf8(data: bytes, context: Context) -> bytes:
    encoding = context.options.encoding or _wide_encoding(data)
    if encoding:
        data = _recode(data, encoding, context)
    # DOS tools end a file with Ctrl-Z.
    data = data.removesuffix(b"\x1a")
    head = data[:65536]
    # A long run of NUL is what a failed copy leaves in place of rows.
    if len(_CONTROLS.findall(head)) > len(head) / 50 or bytes(256) in data:
        raise context.error(
            "this is a binary file, not a table. Save the table as CSV, xlsx, Parquet or "
            "JSON Lines."
        )
    if not encoding and not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError as fault:
            data = _from_legacy(data, fault.start, context)
    # Joined files have a byte-order mark at each seam, and some exports end a text with NUL.
    data = data.replace(codecs.BOM_UTF8, b"").replace(b"\0", b"")
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Text copied from a chat or a README may still have its code fence.
    if fence := re.match(rb"```\w*", data):
        data = data[fence.end() :].rstrip().removesuffix(b"```")
    if not data or data.isspace():
        raise context.empty()
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if len(data) % 2 == 0 and max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _recode(data: bytes, encoding: str, context: Context) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise context.error(
            f"the file is not {encoding} text: it is binary, cut short or in another encoding. "
            f"Save it as UTF-8, or set {context.override('encoding', 'NAME')}."
        ) from None


def _from_legacy(data: bytes, first_fault: int, context: Context) -> bytes:
    runs = [match.group() for match in islice(_HIGH.finditer(data), 2000)]
    if sum(b"" != run.decode(errors="ignore").encode() == run for run in runs) > len(runs) / 2:
        line = data.count(b"\n", 0, first_fault) + 1
        raise context.error(
            f"the file is UTF-8, but line {line:,} is in another encoding. Mend that line, or "
            f"name the whole file's encoding, as in {context.override('encoding', 'cp1252')}."
        )
    start = data.rfind(b"\n", 0, first_fault) + 1
    lines = [line for line in data[start : start + 1_000_000].split(b"\n") if not line.isascii()]
    sample = b"\n".join(lines[:-1][:500] or lines)
    words = list(dict.fromkeys(word for word in _WORD.findall(sample) if not word.isascii()))
    encoding = _guess(words)
    if encoding is None:
        raise context.error(
            "this is a binary file, or text in an encoding that could not be told. Save it as "
            f"UTF-8, or name its encoding, as in {context.override('encoding', 'cp1252')}."
        )
    example = quoted(words[0].decode(encoding, errors="replace"))
    context.warnings.append(
        f"{context.name} is not UTF-8, and was read as {encoding}. If {example} is misspelt, "
        f"set {context.override('encoding', 'NAME')}."
    )
    return _recode(data, encoding, context)


def _guess(words: list[bytes]) -> str | None:
    # Detectors often take a few accents in Windows text for a rarer code page.
    texts = [word.decode("cp1252", errors="replace") for word in words]
    if not any(map(_NOT_WESTERN.search, texts)) and not all(
        len(text) > 1 and not re.search("[A-Za-z]", text) for text in texts
    ):
        return "cp1252"
    from charset_normalizer import from_bytes

    common = "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp850 mac_roman koi8_r"
    asian = "cp932 euc_jp gb18030 big5 cp949"
    best = from_bytes(b" ".join(words), cp_isolation=f"{common} {asian}".split()).best()
    return best.encoding if best else None
