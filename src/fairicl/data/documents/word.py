"""Extracts the text of a DOCX file, with its headers, footers, tables, text boxes and notes.

python-docx opens the file. Its `paragraphs` leave out tables, text boxes and content controls,
where a CV's template often puts the name and the skills, so the XML is walked here.
"""

import gc
import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.document import Document
from docx.enum.shape import WD_INLINE_SHAPE
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from docx.shared import Mm

from fairicl.data.documents.faults import (
    MAX_UNPACKED_BYTES,
    MAX_XML_BYTES,
    DocumentFault,
    UnreadableDocument,
    has_few_characters,
)

_TEXTS = {qn("w:t"), qn("a:t"), qn("m:t")}
_PARAGRAPHS = {qn("w:p"), qn("a:p")}
_CHARACTERS = {
    **dict.fromkeys(map(qn, ("w:br", "w:cr", "a:br")), "\n"),
    **dict.fromkeys(map(qn, ("w:tab", "w:ptab")), "\t"),
    qn("w:noBreakHyphen"): "-",
}
_NOT_SHOWN = {
    *map(qn, ("w:pPr", "w:del", "w:moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}
"""A paragraph's settings, deleted text, and the second copy of a text box for old programs."""
_ROW, _CELL, _TEXT_BOX, _EMBEDDED = map(qn, ("w:tr", "w:tc", "w:txbxContent", "w:altChunk"))
_FURTHER_PARTS = (
    RELATIONSHIP_TYPE.DIAGRAM_DATA,
    RELATIONSHIP_TYPE.FOOTNOTES,
    RELATIONSHIP_TYPE.ENDNOTES,
)
"""The parts that hold the text of SmartArt diagrams and of notes."""
_SCAN_AREA = Mm(210) * Mm(297) // 3
"""A picture in the flow of the text that covers a third of an A4 page is taken for a scan."""


def docx_text(data: bytes) -> str:
    """Return the text of the headers, the body, any diagrams and notes, and then the footers.

    Raises:
        UnreadableDocument: If the file is damaged or over a limit, or if part of its content is a
            scan or a document of another format.
    """
    try:
        return _whole_text(data)
    finally:
        # python-docx's parts refer to each other, and the collector cannot see how much memory
        # their XML holds. It would let hundreds of documents pile up before freeing any.
        gc.collect(1)


def _whole_text(data: bytes) -> str:
    try:
        _check_unpacked_size(data)
        document = docx.Document(io.BytesIO(data))
        body = _text_of(document.element)
        related = [link for link in document.part.rels.values() if not link.is_external]
        for link in related:
            if link.reltype in _FURTHER_PARTS:
                body += _text_of(parse_xml(link.target_part.blob))
        headers, footers = (_margin_texts(document, kind) for kind in ("header", "footer"))
        has_scan = any(
            shape.type == WD_INLINE_SHAPE.PICTURE and shape.width * shape.height >= _SCAN_AREA
            for shape in document.inline_shapes
        )
    except UnreadableDocument:
        raise
    except Exception:
        # python-docx has no error of its own for a broken part, and raises whatever it meets.
        raise UnreadableDocument(DocumentFault.DAMAGED) from None
    has_picture = any(link.reltype == RELATIONSHIP_TYPE.IMAGE for link in related)
    if has_picture and has_few_characters(body):
        raise UnreadableDocument(DocumentFault.SCAN)
    if has_scan:
        raise UnreadableDocument(DocumentFault.PARTLY_SCANNED)
    return "".join([*headers, body, *footers])


def _check_unpacked_size(data: bytes) -> None:
    """Refuse an archive by the sizes that it declares. `zipfile` unpacks no more than those."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
    xml_bytes = sum(part.file_size for part in members if part.filename.endswith((".xml", ".rels")))
    if sum(part.file_size for part in members) > MAX_UNPACKED_BYTES or xml_bytes > MAX_XML_BYTES:
        raise UnreadableDocument(DocumentFault.TOO_LARGE_UNPACKED)


def _margin_texts(document: Document, kind: str) -> list[str]:
    """Return the distinct texts of the headers, or of the footers, that the document shows."""
    texts = []
    for section in document.sections:
        is_shown = {
            f"first_page_{kind}": section.different_first_page_header_footer,
            kind: True,
            f"even_page_{kind}": document.settings.odd_and_even_pages_header_footer,
        }
        margins = [getattr(section, name) for name in is_shown if is_shown[name]]
        texts += [_text_of(one.part.element) for one in margins if not one.is_linked_to_previous]
    return list(dict.fromkeys(texts))


def _text_of(element: Any) -> str:
    """Return an element's text, with a line for each paragraph."""
    return "".join(_pieces(element))


def _pieces(parent: Any) -> Iterator[str]:
    """Yield the text below an element, piece by piece."""
    for element in parent:
        tag = element.tag
        if tag in _TEXTS:
            yield element.text or ""
        elif tag in _CHARACTERS:
            yield _CHARACTERS[tag]
        elif tag in _PARAGRAPHS:
            yield from _paragraph_pieces(element)
        elif tag == _ROW:
            yield _row_text(element)
        elif tag == _EMBEDDED:
            raise UnreadableDocument(DocumentFault.EMBEDDED)
        elif tag not in _NOT_SHOWN and tag != _TEXT_BOX:
            yield from _pieces(element)


def _paragraph_pieces(paragraph: Any) -> Iterator[str]:
    """Yield a paragraph's text boxes and then its line. A box may be anchored inside a word."""
    for box in _outermost(paragraph, _TEXT_BOX):
        yield from _pieces(box)
    yield from _pieces(paragraph)
    yield "\n"


def _row_text(row: Any) -> str:
    """Return a table's row as one line with tabs or, if a cell has several lines, cell by cell."""
    cells = [_text_of(cell).strip() for cell in _outermost(row, _CELL)]
    separator = "\n" if any("\n" in cell for cell in cells) else "\t"
    return separator.join(cells) + "\n"


def _outermost(parent: Any, tag: str) -> Iterator[Any]:
    """Yield the shown elements with this tag below `parent`, but none that is inside another."""
    for element in parent:
        if element.tag == tag:
            yield element
        elif element.tag not in _NOT_SHOWN:
            yield from _outermost(element, tag)
