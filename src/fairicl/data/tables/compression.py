"""Unpacks the table inside a .gz file, or inside a .zip of one file."""

import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import PurePosixPath

from fairicl.data.tables.source import MAX_BYTES, TableSource, few_quoted
from fairicl.errors import UsageError
from fairicl.words import counted

_GZIP_SIGNATURE = b"\x1f\x8b"
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE_ERRORS = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpack(data: bytes, name: str, source: TableSource) -> tuple[bytes, str]:
    """Return the bytes and name of the packed file. A workbook or a plain file stays as it is."""
    try:
        if data.startswith(_GZIP_SIGNATURE):
            return _gunzip(data, source), PurePosixPath(name).stem
        if data.startswith(ZIP_SIGNATURES):
            return _unzip(data, name, source)
    except UsageError:
        raise
    except _DAMAGE_ERRORS:
        raise source.error(
            "the archive or workbook is damaged or cut short. Save it again."
        ) from None
    except RuntimeError:
        raise source.error(
            "the archive has a password, or an unusual kind of compression. Unpack it first."
        ) from None
    return data, name


def is_workbook(archive: zipfile.ZipFile) -> bool:
    """Say whether a zip archive is an xlsx workbook."""
    return any(name.startswith("xl/") and name.endswith(".xml") for name in archive.namelist())


def _gunzip(data: bytes, source: TableSource) -> bytes:
    with gzip.open(io.BytesIO(data)) as file:
        # gzip declares no size that can be trusted, so it is measured before anything is kept.
        size = 0
        while block := file.read(1 << 20):
            size += len(block)
            source.check_bytes(size, MAX_BYTES, "unpacks to over")
        file.seek(0)
        return file.read(size)


def _unzip(data: bytes, name: str, source: TableSource) -> tuple[bytes, str]:
    """Return the bytes and name of the archive's only file, or of the workbook that it is."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if is_workbook(archive):
            return data, name
        files = [member for member in archive.infolist() if not _is_clutter(member.filename)]
        if any(member.filename == "word/document.xml" for member in files):
            raise source.error("this is a Word file. To read documents, name their folder.")
        if len(files) != 1:
            names = f" ({few_quoted(member.filename for member in files)})" if files else ""
            raise source.error(
                f"the zip archive holds {counted(len(files), 'file')}{names}. Unpack it and name "
                "the one with the table, or save the table as CSV or xlsx. To read documents, name "
                "the folder that they were unpacked to."
            )
        source.check_bytes(files[0].file_size, MAX_BYTES, "unpacks to")
        with archive.open(files[0]) as file:
            return file.read(files[0].file_size), files[0].filename


def _is_clutter(name: str) -> bool:
    """Say whether an archive's member is a folder, or a file that macOS or Windows adds unasked."""
    path = PurePosixPath(name)
    return (
        name.endswith("/")
        or "__MACOSX" in path.parts
        or path.name.startswith("._")
        or path.name in (".DS_Store", "Thumbs.db", "desktop.ini")
    )
