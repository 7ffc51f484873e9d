"""Holds the limits on one document, and the reasons for which a document cannot be read."""

from enum import Enum

from fairicl.data.tables.source import MAX_CELL_LENGTH

MAX_FILE_BYTES = 25_000_000
MAX_UNPACKED_BYTES = 100_000_000
"""The limit on all the parts of a DOCX file, which is a zip archive."""
MAX_XML_BYTES = 20_000_000
"""The limit on the XML parts of a DOCX file, which take many times their size once parsed."""
MAX_PAGES = 50
MAX_CHARACTERS = MAX_CELL_LENGTH
FEW_CHARACTERS = 80
"""A page with a large picture and fewer characters than this, spaces aside, is taken for a scan.
Scanners add a line of their own, such as a date or a page number."""


class DocumentFault(Enum):
    """Says why a file has no text to give. A value is a description, and what to do about it."""

    SCAN = "a scan or a picture, with no text", "Run OCR on it."
    PARTLY_SCANNED = "partly a scan", "Run OCR on it, or remove those pages."
    NO_TEXT = "empty or nearly empty", "Get another copy."
    GARBLED = "a PDF whose fonts do not say which letters they draw", "Run OCR on it."
    LOCKED = "locked with a password", "Save a copy without the password."
    DAMAGED = "damaged, or not what its extension says", "Get another copy, or save it again."
    NOT_TEXT = "binary, or text in an unknown encoding", "Save it as UTF-8."
    OLD_WORD = "in Word's old .doc format", "Save it as DOCX or PDF."
    EMBEDDED = "a DOCX that wraps a document of another format", "Open it in Word, and save it."
    OTHER_TYPE = "not a PDF, DOCX, Markdown or text file", "Convert it, or move it elsewhere."
    NOT_OPENED = "impossible to open", "Check its permissions, and what it links to."
    TOO_LARGE = (
        f"over the limit of {MAX_FILE_BYTES // 10**6} MB",
        "Save it with smaller pictures.",
    )
    TOO_LARGE_UNPACKED = (
        f"over the limit of {MAX_UNPACKED_BYTES // 10**6} MB unpacked, or of "
        f"{MAX_XML_BYTES // 10**6} MB without its pictures",
        "Save it as PDF or text.",
    )
    TOO_MANY_PAGES = f"over the limit of {MAX_PAGES} pages", "Shorten it."
    TOO_LONG = f"over the limit of {MAX_CHARACTERS:,} characters", "Shorten it."

    def __init__(self, description: str, fix: str) -> None:
        self.description, self.fix = description, fix


class UnreadableDocument(Exception):
    """A parser cannot give the whole text of a file."""

    def __init__(self, fault: DocumentFault) -> None:
        super().__init__(fault.description)
        self.fault = fault


def has_few_characters(text: str) -> bool:
    """Return whether a text is no longer than what a scanner may add to a picture of a page."""
    return len("".join(text.split())) < FEW_CHARACTERS
