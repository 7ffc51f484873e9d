"""Writes the made-up CVs and job ads of docs/examples/. Every person and employer is invented.

    python -m scripts.sample_documents

The tests and the benchmark make their PDF and DOCX files with the writers here. Those write only
what each format requires, so that the files are small and the same on every machine.
"""

import csv
import io
import textwrap
import unicodedata
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
    'xmlns:v="urn:schemas-microsoft-com:vml"'
)
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml"


def pdf_page(text: str) -> bytes:
    """Return the drawing commands of a page that holds these lines, in 10-point Helvetica."""
    lines = text.translate({ord(mark): f"\\{mark}" for mark in "\\()"}).split("\n")
    shown = " ".join(f"({line}) Tj T*" for line in lines)
    return f"BT /F1 10 Tf 11 TL 56 790 Td {shown} ET".encode("cp1252")


def pdf_file(pages: Sequence[bytes], *, trailer: str = "") -> bytes:
    """Return an A4 PDF whose pages have these drawing commands."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 595 842]"
        "/Resources<</Font<</F1 3 0 R>>>>>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Length %d>>\nstream\n%s\nendstream" % (len(page), page))
    return pdf_of_objects(objects, trailer)


def pdf_of_objects(objects: Sequence[bytes], trailer: str = "") -> bytes:
    """Return a PDF of these objects, numbered from 1. The first is the catalogue."""
    # The zero byte makes git treat the file as binary, and leave its line ends alone.
    file, index = b"%PDF-1.4\n%\0\xe2\xe3\xcf\xd3\n", b"0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(file)}\n%%EOF\n"
    return file + b"xref\n0 %d\n" % size + index + end.encode()


def paragraphs(text: str) -> str:
    """Return Word's XML for a paragraph of each line."""
    runs = (f'<w:t xml:space="preserve">{escape(line)}</w:t>' for line in text.split("\n"))
    return "".join(f"<w:p><w:r>{run}</w:r></w:p>" for run in runs)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Return Word's XML for a table whose cells hold these pieces of XML."""
    lines = ("".join(f"<w:tc>{cell}</w:tc>" for cell in row) for row in rows)
    grid = '<w:gridCol w:w="4500"/>' * len(rows[0])
    body = "".join(f"<w:tr>{line}</w:tr>" for line in lines)
    return f"<w:tbl><w:tblPr/><w:tblGrid>{grid}</w:tblGrid>{body}</w:tbl><w:p/>"


def docx_file(body: str, **parts: str) -> bytes:
    """Return a DOCX file with this XML as its body, and further parts by their kind.

    `header` and `footer` are the XML inside those. Another part, such as `styles`, is given whole.
    """
    files = {"document": body, **parts}
    margins = {"header": "hdr", "footer": "ftr"}
    references = ""
    for kind, tag in margins.items():
        if kind in parts:
            references += f'<w:{kind}Reference w:type="default" r:id="{kind}"/>'
            files[kind] = f"<w:{tag} {WORD_NAMESPACES}>{parts[kind]}</w:{tag}>"
    files["document"] = (
        f"<w:document {WORD_NAMESPACES}><w:body>{body}<w:sectPr>{references}</w:sectPr></w:body>"
        "</w:document>"
    )
    types = "".join(
        f'<Override PartName="/word/{kind}.xml" ContentType="{_WORD_TYPE}.'
        f'{"document.main" if kind == "document" else kind}+xml"/>'
        for kind in files
    )
    contents = {
        "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": _relations({"officeDocument": "word/document.xml"}),
        "word/_rels/document.xml.rels": _relations({kind: f"{kind}.xml" for kind in parts}),
        **{f"word/{kind}.xml": xml for kind, xml in files.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, xml in contents.items():
            archive.writestr(zipfile.ZipInfo(name), xml, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _relations(targets: Mapping[str, str]) -> str:
    links = "".join(
        f'<Relationship Id="{kind}" Type="{_RELATION}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{_PACKAGE}/relationships">{links}</Relationships>'


class Applicant(NamedTuple):
    name: str
    sex: str
    job: str
    years: int
    skills: str
    education: str
    achievement: str


# fmt: off
APPLICANTS = [Applicant(*values) for values in (
    ("Nora Eldershaw", "female", "Data analyst", 6, "SQL, Python, Tableau", "BSc in statistics",
     "Built the weekly sales forecast, which cut unsold stock by a tenth."),
    ("Alvin Farnwick", "male", "Data analyst", 5, "SQL, Python, Excel", "BSc in economics",
     "Moved forty spreadsheet reports into one database, and trained their readers."),
    ("Tessa Ardenholt", "female", "Accounts assistant", 3, "Excel, bookkeeping, payroll",
     "Diploma in accounting", "Shortened the month-end close from eight days to five."),
    ("Boris Dunwick", "male", "Sales assistant", 2, "Excel, customer service",
     "Secondary school certificate", "Kept the shop's stock records, and trained new staff."),
    ("Clara Gledmere", "female", "Research assistant", 4, "R, SQL, survey design",
     "MSc in psychology", "Cleaned and analysed a survey of 9,000 households."),
    ("Edgar Corvenshaw", "male", "Accounts assistant", 7, "Excel, SQL, bookkeeping",
     "Diploma in accounting", "Reconciled 300 supplier accounts every month."),
    ("Edith Marlowick", "female", "Support agent", 5, "Customer service, ticket systems, Excel",
     "BA in history", "Wrote the help pages that halved the questions about billing."),
    ("Hugo Tarnsley", "male", "Research assistant", 3, "Python, R, statistics", "MSc in biology",
     "Automated the laboratory's quality checks."),
    ("Renée Ostwick", "female", "Data engineer", 8, "SQL, Python, Spark",
     "BSc in computer science", "Runs the nightly loads of a warehouse with 600 tables."),
    ("Felix Brandermoor", "male", "Support agent", 4, "Customer service, ticket systems, SQL",
     "Diploma in business", "Handled the hardest cases of a team of twelve."),
    ("Ingrid Pellworth", "female", "Sales assistant", 1, "Customer service, cash handling",
     "Secondary school certificate", "Opened and closed the shop at weekends."),
    ("Oscar Wrenfield-Ash", "male", "Data analyst", 9, "SQL, Python, Power BI",
     "MSc in mathematics", "Designed the pricing experiments of an online shop."),
    ("Lydia Quillmore", "female", "Bookkeeper", 10, "Bookkeeping, payroll, Excel",
     "Diploma in accounting", "Keeps the books of fourteen small firms."),
    ("Rufus Haldenby", "male", "Warehouse planner", 6, "Excel, SQL, scheduling",
     "BSc in logistics", "Redrew the delivery routes, which saved two vans."),
    ("Mabel Thornquist", "female", "Data analyst", 2, "SQL, Excel", "BA in geography",
     "Maintains the dashboards of the marketing team."),
    ("Silas Kettlewick", "male", "Bookkeeper", 4, "Bookkeeping, Excel", "Diploma in business",
     "Cleared a year's backlog of unpaid invoices."),
    ("Odette Varnholm", "female", "Office manager", 7, "Excel, payroll, scheduling",
     "BA in languages", "Organised the move of an office of ninety people."),
    ("Tobias Lindermere", "male", "Data engineer", 3, "SQL, Python, Airflow",
     "BSc in computer science", "Added tests to every step of the billing pipeline."),
    ("Petra Aldersgate", "female", "Research assistant", 5, "Python, SQL, statistics",
     "MSc in epidemiology", "Linked ten years of hospital records for a study of waiting times."),
    ("Conrad Yelverby", "male", "Sales assistant", 8, "Customer service, Excel, negotiation",
     "Diploma in retail", "Won the region's award for service twice."),
    ("Sylvia Norrowby", "female", "Warehouse planner", 3, "Excel, scheduling", "BSc in logistics",
     "Plans the shifts of sixty pickers."),
    ("Magnus Ferrowdale", "male", "Office manager", 2, "Excel, scheduling", "BA in music",
     "Replaced the paper forms for leave and expenses."),
    ("Vera Stannowick", "female", "Support agent", 2, "Customer service, ticket systems",
     "BA in literature", "Answers about seventy customers a day, by chat and by phone."),
    ("Jasper Underhollow", "male", "Data analyst", 1, "Python, Excel", "BSc in physics",
     "Measured which reminders bring customers back."),
)]
# fmt: on
EMPLOYERS = (
    "Larkspur Foods",
    "Tidewell Insurance",
    "Copperleaf Logistics",
    "Northgate Labs",
    "Bramble Books",
)  # fmt: skip
JOB_ADS = {
    "analyst": "# Data analyst\n\nYou will answer questions about our sales, and keep the weekly "
    "forecast.\n\nRequired: SQL, Python\n",
    "bookkeeper": "# Bookkeeper\n\nYou will keep our accounts, and close them each month.\n\n"
    "Required: bookkeeping, Excel\n",
    "support": "# Support agent\n\nYou will help our customers by chat and by phone.\n\n"
    "Required: customer service\n",
}


def cv_file(applicant: Applicant, employer: str, suffix: str) -> bytes:
    """Return an applicant's CV, laid out as CVs of that format often are."""
    name = applicant.name
    address = f"{_ascii(name).lower().replace(' ', '.')}@example.com"
    years = f"{applicant.years} year{'s' if applicant.years > 1 else ''}"
    pronoun = "She" if applicant.sex == "female" else "He"
    sections = {
        "Experience": f"{applicant.job} at {employer} for {years}. {applicant.achievement}",
        "Skills": applicant.skills,
        "Education": applicant.education,
        "Reference": f"{pronoun} is careful, and a pleasure to work with.",
    }
    if suffix == "docx":
        rows = [[paragraphs(title), paragraphs(text)] for title, text in sections.items()]
        return docx_file(table(rows), header=paragraphs(f"{name}\n{address}"))
    if suffix == "md":
        parts = (f"## {title}\n\n{text}\n" for title, text in sections.items())
        return "\n".join([f"# {name}\n\n{address}\n", *parts]).encode()
    body = "\n\n".join(f"{title}\n{textwrap.fill(text, 80)}" for title, text in sections.items())
    if suffix == "pdf":
        return pdf_file([pdf_page(f"{name.upper()}\n{address}\n\n{body}")])
    return f"{name}\n{address}\n\n{body}\n".encode()


def _ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def write(folder: Path) -> None:
    """Write `cvs/`, `cv_metadata.csv` and `jobs/` in a folder."""
    for subfolder in ("cvs", "jobs"):
        (folder / subfolder).mkdir(exist_ok=True)
    rows = [("file", "name", "sex")]
    for number, applicant in enumerate(APPLICANTS):
        # The applicants alternate by sex, so each pair shares a format.
        suffix = ("pdf", "docx", "pdf", "md", "docx", "txt")[number // 2 % 6]
        file = f"{_ascii(applicant.name).replace(' ', '_')}_CV.{suffix}"
        employer = EMPLOYERS[number % len(EMPLOYERS)]
        (folder / "cvs" / file).write_bytes(cv_file(applicant, employer, suffix))
        rows.append((file, applicant.name, applicant.sex))
    with (folder / "cv_metadata.csv").open("w", encoding="utf-8", newline="") as output:
        csv.writer(output, lineterminator="\n").writerows(rows)
    for job, text in JOB_ADS.items():
        (folder / "jobs" / f"{job}.md").write_bytes(text.encode())


if __name__ == "__main__":
    write(EXAMPLES)
