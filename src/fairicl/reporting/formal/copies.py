"""Copies of runs that hold only what may be sent. A formal page is given nothing else.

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
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import TINY
from fairicl.words import counted

_FIELDS = (
    "swept",
    "data_digest",
    "gate_exempt",
    "provenance",
    "alternatives",
    "fitted_to_criterion",
)
_READABLE = (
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
    *("data.label", "data.protected", "data.privileged", "data.positive", "data.drop"),
    *("data.weight", "data.id", "reply.field", "reply.labels", "reply.positive"),
    *("mitigation.basis", "fairness.abstract", "fairness.detail"),
)
_MODELS = ("model.id", "model.function", "model.replaces")
_FILES = ("file", "data.path", "data.test_path", "prompt.file", *FILE_SETTINGS)
_ROOTED = re.compile(r"(^|:)[/~.]|\\")


class FormalInfo(RunInfo, frozen=True):
    JOINER: ClassVar[str] = ": "


def formal_copy(record: RunRecord) -> RunRecord:
    return RunRecord(
        formal_info(record.info), record.result and _result(record.result, record.info)
    )


def formal_info(info: RunInfo) -> FormalInfo:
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
    model = _model(model_of(info))
    return FormalInfo(
        **{name: getattr(info, name) for name in _FIELDS},
        name=model,
        model_id=model,
        served_models=tuple(map(_model, info.served_models)),
        data_name=PureWindowsPath(info.data_name).name,
        config={"fairness": {"judged_by": rule.get("judged_by")}} if isinstance(rule, dict) else {},
        settings={key: _setting(key, value) for key, value in info.settings.items()},
        sent={key: _setting(f"sent.{key}", value) for key, value in info.sent.items()},
        notes=_facts_alone(info.notes),
        warnings=warnings,
        mitigation=_facts_alone(info.mitigation),
        stale="stale" * bool(info.stale),
        trials=tuple(t | {"name": t["name"].replace("=", ": ")} for t in info.trials),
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


def _result(result: Result, info: RunInfo) -> Result:
    rows, known = result.predictions, known_answers(result, info)
    return replace(
        result,
        predictions=rows.drop(columns=["reply", "error"], errors="ignore"),
        findings={name: finding.for_outsiders(known) for name, finding in result.findings.items()},
        notices=_facts_alone(n for n in result.notices if n not in info.answer_warnings),
    )


def _setting(key: str, value: Any) -> Any:
    """Equal settings stay equal, and others differ, so that the same runs are paired."""
    if isinstance(value, int | float | None) or key in _READABLE:
        return value
    if key in (*_MODELS, *_FILES):
        return (_model if key in _MODELS else _without_folder)(str(value))
    return f"#{digest(json.dumps(value, sort_keys=True))[:8]}"


def _model(name: str) -> str:
    """A model's name may be a folder, but `owner/name` is not."""
    return _without_folder(name) if _ROOTED.search(name) else name


def _without_folder(path: str) -> str:
    name = PureWindowsPath(path).name
    return name if name == path else f"{name} (#{digest(path)[:4]})"
