"""Makes documents, readable or not, for the tests of folders."""

from pathlib import Path

from scripts.sample_documents import docx_file, paragraphs, pdf_file, pdf_page

CV = "Data analyst for six years, with SQL and Python. Built the weekly forecast of a large shop."
OLD_WORD = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)


def picture(width: int = 595, height: int = 842) -> bytes:
    """Return the PDF commands that stretch a picture of one pixel to this size."""
    return b"q %d 0 0 %d 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x80 EI Q " % (width, height)


SCAN = pdf_file([picture()])


def document(name: str, text: str) -> bytes:
    """Return a file with this text, in the format that the name's extension says."""
    suffix = Path(name).suffix.lower()
    if suffix == ".pdf":
        return pdf_file([pdf_page(text)])
    return docx_file(paragraphs(text)) if suffix == ".docx" else text.encode()


def write_folder(folder: Path, files: dict[str, str | bytes]) -> str:
    """Write files, each given by its text or by its bytes, and return the folder's path."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else document(name, content)
        (folder / name).write_bytes(data)
    return str(folder)
