"""The text of each format, the files that cannot be read, and the cache of parsed files."""

import io
import os
import stat
import unicodedata
import zipfile
from pathlib import Path

import docx
import pytest
from docx.shared import Mm
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import fairicl
from fairicl.data.documents import cache, folder, pdf, word
from fairicl.data.documents.faults import MAX_FILE_BYTES, MAX_PAGES, DocumentFault
from fairicl.data.documents.folder import read_folder
from fairicl.errors import UsageError
from fairicl.locations import cache_dir
from scripts import sample_documents
from scripts.sample_documents import (
    WORD_NAMESPACES,
    docx_file,
    paragraphs,
    pdf_file,
    pdf_of_objects,
    pdf_page,
    table,
)
from tests.data.documents.support import CV, OLD_WORD, SCAN, document, picture, write_folder

FONT = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"


@pytest.fixture
def read(tmp_path):
    def one(name, content, **options):
        [found] = read_folder(write_folder(tmp_path / "one", {name: content}), **options)
        (tmp_path / "one" / name).unlink()
        return found

    return one


def stream(content: bytes, keys: bytes = b"") -> bytes:
    return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (keys, len(content), content)


def with_picture(text: str, millimetres: int) -> bytes:
    """Return a DOCX file, as python-docx writes it, with a square picture after the text."""
    image, file, written = io.BytesIO(), io.BytesIO(), docx.Document()
    Image.new("L", (4, 4)).save(image, "PNG")
    written.add_paragraph(text)
    written.add_picture(image, Mm(millimetres))
    written.save(file)
    return file.getvalue()


def with_member(data: bytes, name: str, size: int) -> bytes:
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, bytes(size))
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.md", "a.txt", "A.PDF", "A.Docx", "A.TXT"])
def test_every_format_gives_the_same_text(read, name):
    text = f"Renée O'Neil (she/her)\n{CV}\nR&D <team> \\ {{name}}"
    assert read(name, text).text == text


def test_a_pdf_that_is_named_docx_is_still_read(read):
    assert read("a.docx", document("a.pdf", CV)).text == CV


def test_line_ends_accents_and_invisible_marks_have_one_form(read):
    written = "\ufeffRene\u0301e Ost\xadwick \r\nKnows\u200b \x1b[1mSQL.\r\n\r\n\r\n\r\nEnd\f"
    for encoding in ("utf-8", "utf-16-le"):
        assert read("a.txt", written.encode(encoding)).text == "Renée Ostwick\nKnows SQL.\n\nEnd"


def test_a_stated_encoding_applies_only_to_files_that_are_not_unicode(read):
    text = f"Łukasz Żak. {CV}"
    for encoding in ("cp1250", "utf-8", "utf-16"):
        found = read("a.txt", text.encode(encoding), encoding="cp1250")
        assert (found.text, found.guessed_encoding) == (text, "")


def test_a_docx_keeps_its_header_tables_text_boxes_and_notes(read):
    box = f"<w:pict><v:shape><v:textbox><w:txbxContent>{paragraphs('In a box')}</w:txbxContent>"
    box += "</v:textbox></v:shape></w:pict>"
    body = (
        "<w:p><w:pPr><w:tabs><w:tab w:val='left' w:pos='9'/></w:tabs></w:pPr><w:r><w:t>Ja</w:t>"
        f"<mc:AlternateContent><mc:Choice Requires='v'>{box}</mc:Choice><mc:Fallback>{box}"
        "</mc:Fallback></mc:AlternateContent><w:t>ne Holt</w:t><w:noBreakHyphen/><w:t>Varga</w:t>"
        "<w:tab/><w:t>Analyst</w:t><w:br/></w:r><w:del><w:r><w:delText>Gone</w:delText></w:r>"
        "</w:del><w:ins><w:r><w:t>Added</w:t></w:r></w:ins></w:p>"
        f"<w:sdt><w:sdtContent>{paragraphs('In a control')}</w:sdtContent></w:sdt>"
    )
    inner = table([[paragraphs("SQL"), paragraphs("expert")]])
    body += table([[paragraphs("Skills\nand tools"), inner]])
    notes = f"<w:footnotes {WORD_NAMESPACES}><w:footnote>{paragraphs('A note')}</w:footnote>"
    data = docx_file(
        body, header=paragraphs("Top"), footer=paragraphs("End"), footnotes=f"{notes}</w:footnotes>"
    )
    assert read("a.docx", data).text.split("\n") == [
        *("Top", "In a box", "Jane Holt-Varga\tAnalyst", "Added", "In a control"),
        *("Skills", "and tools", "SQL\texpert", "", "A note", "End"),
    ]


def test_a_first_page_header_is_read_only_if_it_is_shown(read):
    for is_shown in (True, False):
        written, file = docx.Document(), io.BytesIO()
        written.add_paragraph(CV)
        written.sections[0].first_page_header.paragraphs[0].text = "Jane Doe"
        written.sections[0].different_first_page_header_footer = is_shown
        written.save(file)
        assert ("Jane Doe" in read("a.docx", file.getvalue()).text) == is_shown


def test_what_was_typed_into_a_pdf_form_is_read(read):
    typed = b"BT /F1 10 Tf 2 5 Td (Jane Doe) Tj ET"
    fonts = b"/Resources<</Font<</F1 4 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[6 0 R]>>>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 5 0 R/Annots[6 0 R]%s>>" % fonts,
        FONT,
        stream(pdf_page("Name of the applicant")),
        b"<</Type/Annot/Subtype/Widget/FT/Tx/T(n)/V(Jane Doe)/F 4/Rect[56 700 256 720]"
        b"/AP<</N 7 0 R>>>>",
        stream(typed, b"/Type/XObject/Subtype/Form/BBox[0 0 200 20]" + fonts),
    ]
    assert read("a.pdf", pdf_of_objects(objects)).text == "Name of the applicant\nJane Doe"


def test_a_portrait_a_background_and_a_blank_page_are_no_scans(read):
    pages = [picture() + pdf_page(f"{CV}\n{CV}"), b"", picture(90, 120) + pdf_page("Jane Doe")]
    assert read("a.pdf", pdf_file(pages)).text == f"{CV}\n{CV}\n\nJane Doe"
    assert read("a.docx", with_picture(CV * 2, 40)).text == CV * 2


def grouped_scan() -> bytes:
    """Return a PDF whose second page is a tiny picture, inside a group that stretches it."""
    page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents %d 0 R/Resources<<%s>>>>"
    return pdf_of_objects(
        [
            b"<</Type/Catalog/Pages 2 0 R>>",
            b"<</Type/Pages/Count 2/Kids[3 0 R 4 0 R]>>",
            page % (5, b"/Font<</F1 7 0 R>>"),
            page % (6, b"/XObject<</G 8 0 R>>"),
            stream(pdf_page(f"{CV}\n{CV}")),
            stream(b"595 0 0 842 0 0 cm /G Do"),
            FONT,
            stream(picture(1, 1), b"/Type/XObject/Subtype/Form/BBox[0 0 1 1]"),
        ]
    )


PASSWORD = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>"
UNREADABLE = {
    "SCAN": [
        ("a.pdf", lambda: SCAN),
        ("a.pdf", lambda: pdf_file([picture() + pdf_page("Scanned by a phone, page 1")])),
        ("a.pdf", lambda: pdf_file([b"10 10 5 5 re f " * 200])),
        ("a.docx", lambda: with_picture("", 160)),
    ],
    "PARTLY_SCANNED": [
        ("a.pdf", lambda: pdf_file([pdf_page(f"{CV}\n{CV}"), picture()])),
        ("a.pdf", grouped_scan),
        ("a.docx", lambda: with_picture(CV * 2, 160)),
    ],
    "NO_TEXT": [
        *(("a.pdf", lambda: b""), ("a.pdf", lambda: pdf_file([b""]))),
        *(("a.docx", lambda: " "), ("a.txt", lambda: "N/A\n"), ("a.md", lambda: "12 34 56 78 90")),
    ],
    "GARBLED": [("a.pdf", lambda: "-DQH\x03'RH\x03$QDO\\VW\x03\x11\x12\x13")],
    "LOCKED": [
        ("a.pdf", lambda: pdf_file([pdf_page(CV)], trailer=PASSWORD)),
        ("a.docx", lambda: OLD_WORD + "EncryptedPackage".encode("utf-16-le")),
    ],
    "DAMAGED": [
        ("a.pdf", lambda: document("a.pdf", CV)[:200]),
        ("a.pdf", lambda: b"<html>Please sign in to download this file</html>"),
        ("a.docx", lambda: document("a.docx", CV)[:-50]),
        ("a.docx", lambda: docx_file("<w:p>")),
    ],
    "NOT_TEXT": [("a.txt", lambda: bytes(range(256)) * 8)],
    "OLD_WORD": [("a.doc", lambda: OLD_WORD), ("a.docx", lambda: OLD_WORD)],
    "EMBEDDED": [("a.docx", lambda: docx_file(paragraphs(CV) + "<w:altChunk r:id='x'/>"))],
    "OTHER_TYPE": [("a.odt", lambda: CV), ("a", lambda: CV), ("a.jpg", lambda: CV)],
    "TOO_LARGE": [("a.pdf", lambda: bytes(MAX_FILE_BYTES + 1))],
    "TOO_LARGE_UNPACKED": [
        ("a.docx", lambda: with_member(document("a.docx", CV), "word/a.png", 100_000_000)),
        ("a.docx", lambda: with_member(document("a.docx", CV), "word/a.xml", 20_000_000)),
    ],
    "TOO_MANY_PAGES": [("a.pdf", lambda: pdf_file([pdf_page(CV)] * (MAX_PAGES + 1)))],
    "TOO_LONG": [
        ("a.txt", lambda: "a" * 100_001),
        ("a.pdf", lambda: pdf_file([pdf_page("\n".join([CV] * 60))] * 20)),
    ],
}


@pytest.mark.parametrize(
    ("fault", "name", "make"),
    [(fault, *case) for fault, cases in UNREADABLE.items() for case in cases],
)
def test_an_unreadable_file_has_a_fault_and_no_text(read, fault, name, make):
    content = make()
    for _ in ("parsed", "from the cache"):
        found = read(name, content)
        assert (found.fault, found.text) == (DocumentFault[fault], None)


@pytest.mark.parametrize("name", ["a.pdf", "a.docx", "a.txt"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(at=st.floats(0, 1), cut=st.integers(0, 40), added=st.binary(max_size=8))
def test_any_damage_gives_a_text_or_a_fault(read, name, at, cut, added):
    data = document(name, CV)
    start = int(at * len(data))
    found = read(name, data[:start] + added + data[start + cut :])
    assert bool(found.text) != bool(found.fault)


def test_files_are_in_the_order_of_their_paths_without_clutter(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é.txt")
    clutter = [".DS_Store", "~$a.docx", ".git/a.txt", "Thumbs.db", "__MACOSX/a.pdf"]
    earlier_run = ["out/.fairicl-files.json", "out/prompt.txt"]
    names = ["z.md", decomposed, "b/a.txt", "B.txt", "b.txt", "about.csv", *clutter, *earlier_run]
    path = write_folder(tmp_path / "cvs", dict.fromkeys(names, CV))
    Path(path, "b", "loop").symlink_to(path)
    found = read_folder(path, skip=[Path(path, "about.csv")])
    assert [one.file for one in found] == ["B.txt", "b.txt", "b/a.txt", "z.md", "é.txt"]


def test_a_broken_link_and_a_pipe_are_named_and_never_waited_for(tmp_path):
    path = write_folder(tmp_path / "cvs", {"a.txt": CV})
    Path(path, "b.pdf").symlink_to("absent")
    os.mkfifo(Path(path, "c.txt"))
    assert fairicl.read_documents(path).fillna("").to_numpy().tolist() == [
        ["a.txt", CV, ""],
        ["b.pdf", "", "impossible to open"],
        ["c.txt", "", "impossible to open"],
    ]


def test_an_empty_an_absent_and_an_oversized_folder_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="holds no PDF"):
        read_folder(write_folder(tmp_path / "empty", {".hidden": CV}))
    with pytest.raises(UsageError, match="cannot be read"):
        read_folder(tmp_path / "absent")
    monkeypatch.setattr(folder, "MAX_FILES", 1)
    with pytest.raises(UsageError, match="limit of 1 files"):
        read_folder(write_folder(tmp_path / "many", {"a.txt": CV, "b.txt": CV}))


@pytest.fixture
def parsed(monkeypatch):
    """Record the bytes of each file that a parser is given."""
    calls = []
    for module, name in ((pdf, "pdf_text"), (word, "docx_text")):
        parse = getattr(module, name)
        monkeypatch.setattr(module, name, lambda data, f=parse: calls.append(data) or f(data))
    return calls


def test_a_file_is_parsed_again_only_if_its_bytes_or_the_parser_change(
    tmp_path, parsed, monkeypatch
):
    path = write_folder(tmp_path / "cvs", {"a.pdf": CV, "b.docx": CV, "c.pdf": SCAN})
    first = read_folder(path)
    assert read_folder(path) == first and len(parsed) == 3
    Path(path, "a.pdf").rename(Path(path, "a2.pdf"))
    write_folder(Path(path), {"b.docx": f"New. {CV}"})
    assert [one.text for one in read_folder(path)] == [CV, f"New. {CV}", None]
    assert len(parsed) == 4
    monkeypatch.setattr(cache, "_parser_version", lambda library: "newer")
    read_folder(path)
    assert len(parsed) == 7


def test_the_cache_is_private_and_a_damaged_or_unwritable_one_loses_nothing(tmp_path, monkeypatch):
    path = write_folder(tmp_path / "cvs", {"a.pdf": CV})
    read_folder(path)
    [entry] = (cache_dir() / "documents-v1").iterdir()
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700
    whole = entry.read_bytes()
    for damaged in (whole[:30], b"\xff", b'{"text": "", "fault": "UNKNOWN"}'):
        entry.write_bytes(damaged)
        assert read_folder(path)[0].text == CV and entry.read_bytes() == whole
    monkeypatch.setenv("FAIRICL_CACHE_DIR", str(entry))
    assert read_folder(path)[0].text == CV


def test_the_samples_hold_what_their_script_writes(tmp_path):
    sample_documents.write(tmp_path)
    for name in ("cvs", "jobs"):
        written = fairicl.read_documents(tmp_path / name)
        assert written["fault"].isna().all()
        assert written.equals(fairicl.read_documents(sample_documents.EXAMPLES / name))
