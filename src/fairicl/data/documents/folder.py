"""Lists the documents in a folder, and reads them into a table of the columns `file` and `text`."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from fairicl.data.decoding import decode_text
from fairicl.data.documents.cache import TextCache
from fairicl.data.documents.faults import (
    MAX_CHARACTERS,
    MAX_FILE_BYTES,
    DocumentFault,
    UnreadableDocument,
)
from fairicl.data.outputs import MANIFEST
from fairicl.data.settings import KEYS, setting_to
from fairicl.data.tables import Table, tidy
from fairicl.data.tables.guesses import GuessedText, Guesses, non_ascii_word
from fairicl.data.tables.source import quoted
from fairicl.errors import UsageError
from fairicl.locations import user_path
from fairicl.messages import digest
from fairicl.notices import Notice
from fairicl.progress import SILENT, Progress
from fairicl.words import counted, few

FILE, TEXT = "file", "text"
MAX_FILES = 100_000
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown")
_SUFFIXES = (".pdf", ".docx", ".doc", *_TEXT_SUFFIXES)
_CLUTTER = re.compile(r"(?i)\.|~\$|(__macosx|thumbs\.db|desktop\.ini)$")
"""Matches the start of a hidden file's name, of Word's lock file, and of what systems add."""
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"
"""The first bytes of an old .doc file, and of a DOCX file that has a password."""
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")
_LINE_BREAK = re.compile("\r+\n|[\r\v\f\x85\u2028\u2029]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\0-\x08\x0e-\x1f\xad\u200b\u2060\ufeff\ufffe]")
_TEN_LETTERS = re.compile(r"(?:[\W\d_]*+[^\W\d_]){10}")
"""Matches the start of any text that says more than "N/A" or a page number does."""
_MAX_NAMED_FILES = 10


@dataclass(frozen=True, slots=True)
class Document:
    """Holds what was read from one file.

    Attributes:
        file: The file's path within the folder, with forward slashes.
        text: The file's text, or None if it could not be read.
        fault: Why the file could not be read, if so.
        sha256: The checksum of the file's bytes, or "" if it was refused unopened.
        guessed_encoding: For a text file that is not Unicode, the encoding that was guessed.
    """

    file: str
    text: str | None = None
    fault: DocumentFault | None = None
    sha256: str = ""
    guessed_encoding: str = ""


def is_folder(path: str | os.PathLike[str]) -> bool:
    """Return whether a path that a user gave names a folder."""
    return os.path.isdir(user_path(path))  # noqa: PTH112 (`Path.is_dir` raises for some paths)


def read_documents(folder: str | os.PathLike[str], *, encoding: str | None = None) -> pd.DataFrame:
    """Read a folder of documents as a run does, to see each file's text or why it has none.

    Parameters
    ----------
    folder : path
        The folder of PDF, DOCX, Markdown and text files. Its subfolders are read too.
    encoding : str, optional
        The encoding of those text files that are not Unicode. By default it is Windows-1252.

    Returns
    -------
    DataFrame
        A row for each file, with its `file` and either its `text` or its `fault`.

    Examples
    --------
    >>> documents = fairicl.read_documents("cvs")  # doctest: +SKIP
    >>> documents.dropna(subset="fault")[["file", "fault"]]  # doctest: +SKIP
    """
    rows = [
        (document.file, document.text, document.fault and document.fault.description)
        for document in read_folder(folder, encoding=encoding)
    ]
    return pd.DataFrame(rows, columns=[FILE, TEXT, "fault"], dtype="str")


def read_folder(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    skip: Collection[str | os.PathLike[str]] = (),
    progress: Progress = SILENT,
) -> list[Document]:
    """Read every file in a folder and its subfolders, in the order of their paths.

    Args:
        path: The folder.
        encoding: The encoding of those text files that are not Unicode.
        skip: Files and folders that the command reads for another purpose, such as the metadata.
        progress: Where to show a progress bar.

    Raises:
        UsageError: If the folder cannot be listed, or holds no file or too many.
    """
    folder = user_path(path)
    skipped = {os.path.realpath(user_path(other)) for other in skip}
    try:
        files = list(islice(_files_in(folder, skipped), MAX_FILES + 1))
    except OSError as error:
        raise UsageError(
            f"{error.filename}: the folder cannot be read ({error.strerror}). Check its "
            "path and its permissions."
        ) from None
    if not files:
        raise UsageError(f"{path}: the folder holds no PDF, DOCX, Markdown or text file.")
    if len(files) > MAX_FILES:
        raise UsageError(
            f"{path}: the folder holds more than the limit of {MAX_FILES:,} files. Name a "
            "subfolder, or a folder with a sample of them."
        )
    named = sorted((_portable_name(file.relative_to(folder)), file) for file in files)
    cache, documents = TextCache(), []
    with progress.task("Reading documents", len(named), "files") as advance:
        for name, file in named:
            documents.append(_read_document(name, file, encoding, cache))
            advance(1)
    return documents


def documents_table(
    documents: Sequence[Document], path: str, *, verbatim: bool, key_format: str = KEYS
) -> Table:
    """Return a tidy table with a row for each document. An unreadable one has a missing text.

    Raises:
        UsageError: If no document could be read.
    """
    if all(document.fault for document in documents):
        faults = " ".join(map(str, fault_warnings(documents)))
        raise UsageError(
            f"{path}: no file in the folder can be read as a document. {faults} If the rows are "
            "in a table, name its file instead of the folder."
        )
    cells = {FILE: [one.file for one in documents], TEXT: [one.text for one in documents]}
    table = tidy(pd.DataFrame(cells, dtype=object), written=True, verbatim=verbatim)
    return replace(
        table,
        notes=(),
        warnings=(),
        origin=path,
        sha256=digest(*(part for one in documents for part in (one.file, one.sha256))),
        guesses=Guesses(text=_guessed_text(documents, key_format)),
    )


def fault_warnings(documents: Sequence[Document]) -> list[Notice]:
    """Return a warning for each kind of fault, which counts and names the files that have it."""
    warnings = []
    for fault in DocumentFault:
        if files := [document.file for document in documents if document.fault is fault]:
            fix = fault.fix
            if len(files) > _MAX_NAMED_FILES:
                fix += " In Python, fairicl.read_documents(FOLDER) lists every file's fault."
            warnings.append(
                Notice(
                    f"document_{fault.name.lower()}",
                    f"Left out {counted(len(files), 'file')} as {fault.description}.",
                    private=f"See {few(map(repr, files), _MAX_NAMED_FILES)}.",
                    fix=fix,
                )
            )
    return warnings


def _files_in(folder: Path, skipped: set[str]) -> Iterator[Path]:
    """Yield the files below a folder. Each subfolder is added to `skipped`, as links may loop."""
    skipped.add(os.path.realpath(folder))
    for path in sorted(folder.iterdir()):
        if _CLUTTER.match(path.name) or os.path.realpath(path) in skipped:
            continue
        if not is_folder(path):
            yield path
        elif not (path / MANIFEST).exists():  # An earlier run's prompt.txt is nobody's CV.
            yield from _files_in(path, skipped)


def _portable_name(path: Path) -> str:
    """Spell a path alike in every locale, and on macOS, which stores accents apart from letters."""
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="replace"))


def _read_document(name: str, file: Path, encoding: str | None, cache: TextCache) -> Document:
    """Read one file, or say why it cannot be read."""
    sha256 = guessed = ""
    try:
        data = _load(file)
        sha256 = hashlib.sha256(data).hexdigest()
        if file.suffix.lower() in _TEXT_SUFFIXES:
            text, codec, is_guess = decode_text(data, encoding, unless_unicode=True)
            guessed = codec if is_guess else ""
        else:
            text = _parsed(data, sha256, cache)
        return Document(name, _plain(text), sha256=sha256, guessed_encoding=guessed)
    except UnreadableDocument as error:
        fault = error.fault
    except UnicodeError:
        fault = DocumentFault.NOT_TEXT
    return Document(name, fault=fault, sha256=sha256)


def _load(file: Path) -> bytes:
    """Return a file's bytes. A file of another type, or one that is too large, is not opened."""
    if file.suffix.lower() not in _SUFFIXES:
        raise UnreadableDocument(DocumentFault.OTHER_TYPE)
    try:
        if not file.is_file():
            raise UnreadableDocument(DocumentFault.NOT_OPENED)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise UnreadableDocument(DocumentFault.TOO_LARGE)
        data = file.read_bytes()
    except OSError:
        raise UnreadableDocument(DocumentFault.NOT_OPENED) from None
    if not data:
        raise UnreadableDocument(DocumentFault.NO_TEXT)
    return data


def _parsed(data: bytes, sha256: str, cache: TextCache) -> str:
    """Return the text of a PDF or a DOCX file, whichever its first bytes say that it is."""
    if data.startswith(_OFFICE_CONTAINER):
        is_locked = _ENCRYPTED_PART in data
        raise UnreadableDocument(DocumentFault.LOCKED if is_locked else DocumentFault.OLD_WORD)
    if data.startswith(b"PK"):
        return cache.text(sha256, "python-docx", partial(_parse_docx, data))
    return cache.text(sha256, "pypdfium2", partial(_parse_pdf, data))


def _parse_docx(data: bytes) -> str:
    from fairicl.data.documents.word import docx_text

    return docx_text(data)


def _parse_pdf(data: bytes) -> str:
    from fairicl.data.documents.pdf import pdf_text

    return pdf_text(data)


def _plain(text: str) -> str:
    """Return a text with one way to write each line break and accent, and no invisible marks.

    A soft hyphen or a stray space at the end of a line would hide a name from a swap.
    """
    lines = (line.rstrip() for line in _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text)).split("\n"))
    text = unicodedata.normalize("NFC", re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip())
    if len(text) > MAX_CHARACTERS:
        raise UnreadableDocument(DocumentFault.TOO_LONG)
    if not _TEN_LETTERS.match(text):
        raise UnreadableDocument(DocumentFault.NO_TEXT)
    return text


def _guessed_text(documents: Sequence[Document], key_format: str) -> dict[str, GuessedText]:
    """Describe the column of texts as a guess, if any text file is not Unicode."""
    guessed = [document for document in documents if document.guessed_encoding]
    if not guessed:
        return {}
    first, others = guessed[0], few((repr(document.file) for document in guessed[1:]), 5)
    word = quoted(non_ascii_word(first.text or "") or "")
    setting = setting_to(key_format, "encoding", first.guessed_encoding)
    also = f" The same goes for {others}." if others else ""
    guess = GuessedText(
        problem=f"{first.file!r} is not Unicode, and its encoding can only be guessed. Read as "
        f"{first.guessed_encoding}, it holds {word}",
        fix=f"If that is spelt right, set {setting}. Otherwise save the file as UTF-8.{also}",
    )
    return {TEXT: guess}
