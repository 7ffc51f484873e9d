"""Reports a Local Law 144 bias audit: in the terminal, as a page, and as files."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, model_validator
from rich.console import RenderableType

from fairicl.checks.ll144.figures import BiasAudit
from fairicl.checks.ll144.sections import (
    audit_warnings,
    impact_frame,
    law_section,
    summary_sentences,
    table_sections,
)
from fairicl.data.files import write_text
from fairicl.data.outputs import Outputs
from fairicl.data.tables import write_csv
from fairicl.reporting.console import hanging, labelled, section_views, spaced
from fairicl.reporting.earlier_folders import upgrade_info
from fairicl.reporting.page import eyebrow, provenance_facts
from fairicl.reporting.page_elements import (
    Banner,
    Bullets,
    CodeBlock,
    Element,
    Fact,
    FactList,
    Heading,
    take_care,
)
from fairicl.reporting.page_sections import section_elements
from fairicl.reporting.run_folder import ANOTHER_FOLDER, LL144_FILE, run_files
from fairicl.reporting.templating import render
from fairicl.results.record import RunInfo

_FOOTER = (
    "An impact ratio is a category's rate over the highest category's. It is no legal finding."
)


class BiasAuditRecord(BaseModel, frozen=True, extra="forbid"):
    """Defines ll144.json, which holds an audit's counts and no person's row.

    Attributes:
        format: The file's version. Version 1 took 2% of the known rows only, and let any category
            set the highest rate. Versions 1 and 2 held their warnings as plain strings.
    """

    format: Literal[1, 2, 3] = 3
    info: RunInfo
    audit: BiasAudit

    @model_validator(mode="before")
    @classmethod
    def _upgrade_warnings(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and stored.get("format") in (1, 2):
            upgrade_info(stored.get("info", {}))
        return stored


def bias_audit_page(record: BiasAuditRecord) -> str:
    """Return the HTML of an audit's report."""
    audit, info = record.audit, record.info
    headline = f"{audit.rate_name} rates and impact ratios for {info.model_id}"
    facts = [
        Fact("Source of the data", [audit.source or "Not stated"]),
        Fact("Tool first used", [str(audit.first_used or "Not stated")]),
        *provenance_facts([info], "Date of the audit"),
    ]
    body: list[Element] = [
        eyebrow("Bias audit", "New York City's Local Law 144"),
        Banner("plain", headline, [Bullets(summary_sentences(audit))]),
        *take_care([*audit_warnings(audit), *info.warnings]),
        FactList(facts),
        *section_elements([*table_sections(audit), law_section()]),
        Heading("How it was counted"),
        Bullets(info.notes),
        CodeBlock(info.command),
    ]
    return render(f"Bias audit of {info.data_name}", body, _FOOTER)


def bias_audit_view(record: BiasAuditRecord) -> RenderableType:
    """Return an audit as the terminal shows it."""
    audit, info = record.audit, record.info
    made = f", {info.provenance.date}" if info.provenance else ""
    lines = labelled("Audit", [f"New York City's Local Law 144{made}."])
    lines += labelled("Data", [f"{info.data_name}. Source: {audit.source or 'not stated'}"])
    lines += labelled("Tool", [f"First used: {audit.first_used or 'not stated'}"])
    lines += labelled("Finding", summary_sentences(audit))
    lines += labelled("Warning", audit_warnings(audit), "yellow")
    return spaced([hanging(lines), *section_views([*table_sections(audit), law_section()])])


def write_bias_audit(record: BiasAuditRecord, folder: Path) -> None:
    """Write an audit's files, replacing those of an earlier run only once all are made."""
    with Outputs(run_files(folder), ANOTHER_FOLDER).replacing() as draft:
        write_text(draft(folder / LL144_FILE), record.model_dump_json(indent=2, exclude_none=True))
        write_csv(impact_frame(record.audit), draft(folder / "impact.csv"))
        write_text(draft(folder / "report.html"), bias_audit_page(record))
