"""Extracts the text of a PDF with PDFium, and refuses one whose text is missing in part."""

import re
from contextlib import closing

import pypdfium2 as pdfium
from pypdfium2 import raw

from fairicl.data.documents.faults import (
    MAX_CHARACTERS,
    MAX_PAGES,
    DocumentFault,
    UnreadableDocument,
    has_few_characters,
)

_LARGE_PICTURE_SHARE = 0.25
"""Pictures that cover this share of a page may be a scan of it. A portrait covers far less."""
_MANY_SHAPES = 100
"""A page with this many shapes and no text probably has its letters drawn as outlines."""
_MAX_UNKNOWN_SHARE = 0.1
"""Up to this share of characters may be meaningless, as bullets and icons often are."""
_UNKNOWN_CHARACTER = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_HYPHEN_AT_LINE_END = re.compile("(?<=[^\\W\\d_])[\x02\ufffe]")
"""Matches the mark that PDFium puts in place of a hyphen and the line break after it."""
_LIGATURES = {0xFB00 + at: letters for at, letters in enumerate(("ff", "fi", "fl", "ffi", "ffl"))}


def pdf_text(data: bytes) -> str:
    """Return the text of a PDF's pages, in the order in which the file draws it.

    Raises:
        UnreadableDocument: If the file is locked, damaged or over a limit, or if any page is a
            scan. The rest of such a file would pass for a whole CV.
    """
    try:
        with pdfium.PdfDocument(data) as document:
            if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                document.init_forms()
            pages = _page_texts(document)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        fault = DocumentFault.LOCKED if is_locked else DocumentFault.DAMAGED
        raise UnreadableDocument(fault) from None
    text = "\n\n".join(page for page in pages if page)
    if None in pages:
        is_all_scanned = has_few_characters(text)
        fault = DocumentFault.SCAN if is_all_scanned else DocumentFault.PARTLY_SCANNED
        raise UnreadableDocument(fault)
    text = _HYPHEN_AT_LINE_END.sub("-", text).translate(_LIGATURES)
    if len(_UNKNOWN_CHARACTER.findall(text)) > _MAX_UNKNOWN_SHARE * len(text):
        raise UnreadableDocument(DocumentFault.GARBLED)
    return text


def _page_texts(document: pdfium.PdfDocument) -> list[str | None]:
    """Return each page's text, or None for a page that is a scan."""
    if len(document) > MAX_PAGES:
        raise UnreadableDocument(DocumentFault.TOO_MANY_PAGES)
    texts: list[str | None] = []
    characters = 0
    for number in range(len(document)):
        if document.formenv:
            # What a person typed into a form is not part of the page until it is flattened.
            with closing(document[number]) as page:
                page.flatten()
        with closing(document[number]) as page, closing(page.get_textpage()) as text_page:
            characters += text_page.count_chars()
            if characters > MAX_CHARACTERS:
                raise UnreadableDocument(DocumentFault.TOO_LONG)
            text = text_page.get_text_range(errors="replace")
            texts.append(None if has_few_characters(text) and _is_picture(page, text) else text)
    return texts


def _is_picture(page: pdfium.PdfPage, text: str) -> bool:
    """Return whether a page has large pictures, or else many shapes in place of any text."""
    area, shapes = 0.0, 0
    for item in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]):
        if item.type == raw.FPDF_PAGEOBJ_PATH:
            shapes += 1
            continue
        # The bounds of a picture inside a group of objects are in the group's own coordinates.
        bounds, group = item.get_bounds(), item.container
        while group is not None:
            bounds, group = group.get_matrix().on_rect(*bounds), group.container
        left, bottom, right, top = bounds
        area += (right - left) * (top - bottom)
    width, height = page.get_size()
    has_outlines = shapes >= _MANY_SHAPES and not text.strip()
    return bool(has_outlines or area >= _LARGE_PICTURE_SHARE * width * height)
