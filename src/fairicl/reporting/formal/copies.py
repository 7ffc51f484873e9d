"""Makes copies of runs that hold only what may be sent. A formal page is given nothing else.

Fields and settings are copied by name, so a new one stays out until it is listed here.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, ClassVar

from fairicl.checks.built_in import FILE_SETTINGS, READABLE_SETTINGS
from fairicl.comparison.naming import model_of
from fairicl.messages import digest
from fairicl.notices import Notice
from fairicl.prompts.row_wording import ROW_STYLES
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import TINY
from fairicl.words import counted

_COPIED_FIELDS = (
    "swept",
    "data_digest",
    "gate_exempt",
    "provenance",
    "alternatives",
    "fitted_to_criterion",
)
_READABLE_KEYS = (
    *("data", "model", "fairness", "rule", "prompt", "retriever", "demos", "mitigation"),
    *READABLE_SETTINGS,
    *(
        "protocol",
        "until",
        "label",
        "protected",
        "privileged",
        "positive",
        "cutoff",
        "weight",
        "id",
    ),
    *("model.version", "model.revision", "model.dtype", "prompt.file.digest", "prompt.layout"),
    *("prompt.label_order", "prompt.example_order"),
    *("data.label", "data.protected", "data.privileged", "data.positive", "data.drop"),
    *("by", "control", "not_by", "amount", "data.by", "data.control", "data.not_by", "data.amount"),
    *("data.weight", "data.id", "reply.field", "reply.labels", "reply.positive", "field"),
    *("rank", "list", "position", "names", "score"),
    *("mitigation.basis", "fairness.abstract", "fairness.detail"),
)
_MODEL_KEYS = ("model.id", "model.function", "model.replaces")
_FILE_KEYS = (
    *("file", "data.path", "data.test_path", "data.metadata", "data.cross"),
    *("prompt.file", *FILE_SETTINGS),
)
_LOOKS_LIKE_PATH = re.compile(r"(^|:)[/~.]|\\")


class FormalInfo(RunInfo, frozen=True):
    """Holds the facts about a run that may be sent. Its names do not look like commands."""

    JOINER: ClassVar[str] = ": "


def formal_copy(record: RunRecord) -> RunRecord:
    """Return a run without its folder, and without whatever may quote a row or name a path."""
    result = record.result and _formal_result(record.result, record.info)
    return RunRecord(formal_info(record.info), result)


def formal_info(info: RunInfo) -> FormalInfo:
    """Return those facts about a run that may be sent, with a count of the warnings left out."""
    warnings = _facts_alone((*info.answer_warnings, *info.warnings))
    if hidden := withheld(info):
        fact = (
            f"Not shown here, in case they quote the data: {counted(len(hidden), 'more warning')} "
            "or notes on the mitigation. Whoever prepared this report has them."
        )
        warnings += (Notice("withheld", fact),)
    rule = info.config.get("fairness")
    gate = info.gate and info.gate.model_copy(
        update={"checks": [check.model_copy(update={"detail": ""}) for check in info.gate.checks]}
    )
    model = _model_name(model_of(info))
    return FormalInfo(
        **{name: getattr(info, name) for name in _COPIED_FIELDS},
        name=model,
        model_id=model,
        served_models=tuple(map(_model_name, info.served_models)),
        data_name=PureWindowsPath(info.data_name).name,
        config={"fairness": {"judged_by": rule.get("judged_by")}} if isinstance(rule, dict) else {},
        settings={key: _formal_setting(key, value) for key, value in info.settings.items()},
        sent={key: _formal_setting(f"sent.{key}", value) for key, value in info.sent.items()},
        notes=_facts_alone(info.notes),
        warnings=warnings,
        mitigation=_facts_alone(info.mitigation),
        stale="stale" if info.stale else "",
        trials=tuple(
            trial | {"name": trial["name"].replace("=", FormalInfo.JOINER)} for trial in info.trials
        ),
        gate=gate,
        error=info.error and "It stopped before every row was answered.",
    )


def withheld(info: RunInfo) -> list[Notice]:
    """Return the warnings and the notes on a mitigation that have no fact that may be sent."""
    notices = (*info.answer_warnings, *info.warnings, *info.mitigation)
    return [notice for notice in notices if not notice.fact]


def _facts_alone(notices: Iterable[Notice]) -> tuple[Notice, ...]:
    """Return copies of the notices without their private sentences and their fixes."""
    copies = (Notice(notice.code, notice.fact) for notice in notices if notice.fact)
    return tuple(dict.fromkeys(copies))


def known_answers(result: Result, info: RunInfo) -> set[str]:
    """Return the answers that are labels: those that were declared, or that many rows got.

    Where any reply counts as an answer, a rare one may be a sentence about its row.
    """
    rows = result.predictions
    given = rows["prediction"].value_counts()
    return {*given.index[given >= TINY], *rows["label"], *info.settings.get("reply.labels", ())}


def _formal_result(result: Result, info: RunInfo) -> Result:
    """Return a result without its replies, errors, examples, and notices' private sentences."""
    rows, known = result.predictions, known_answers(result, info)
    return replace(
        result,
        predictions=rows.drop(columns=["reply", "error"], errors="ignore"),
        findings={name: finding.for_outsiders(known) for name, finding in result.findings.items()},
        notices=_facts_alone(
            notice for notice in result.notices if notice not in info.answer_warnings
        ),
    )


def _formal_setting(key: str, value: Any) -> Any:
    """Return a setting's value if it may be read, and otherwise a file's name or a digest.

    Equal settings stay equal, and others still differ, so that the same runs are paired.
    """
    if isinstance(value, int | float | None) or key in _READABLE_KEYS:
        return value
    if key == "prompt.row" and value in ROW_STYLES:  # Any other value is the user's own text.
        return value
    if key in _MODEL_KEYS:
        return _model_name(str(value))
    if key in _FILE_KEYS:
        return _without_folder(str(value))
    return f"#{digest(json.dumps(value, sort_keys=True))[:8]}"


def _model_name(name: str) -> str:
    """Return a model's name, without its folder if it is a path. `owner/name` is no path."""
    return _without_folder(name) if _LOOKS_LIKE_PATH.search(name) else name


def _without_folder(path: str) -> str:
    """Return a path's last part, with a digest that tells apart files of the same name."""
    name = PureWindowsPath(path).name
    return name if name == path else f"{name} (#{digest(path)[:4]})"
