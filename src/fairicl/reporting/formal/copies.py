"""Copies of runs that hold only what may be sent. A formal page is given nothing else.

Fields and settings are copied by name, so a new one stays out until it is listed here.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, ClassVar

from fairicl.comparison.naming import model_of
from fairicl.messages import digest
from fairicl.reporting.formal.earlier import reworded
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.stats.names import TINY
from fairicl.words import counted

_FIELDS = ("swept", "data_digest", "gate_exempt", "provenance", "alternatives")
_READABLE = (
    *("data", "model", "fairness", "rule", "prompt", "retriever", "demos", "mitigation", "swap"),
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
    *("data.weight", "data.id", "reply.field", "reply.labels", "reply.positive", "swap.by"),
    *("mitigation.basis", "fairness.abstract", "fairness.detail"),
)
_MODELS = ("model.id", "model.function", "model.replaces")
_FILES = ("file", "data.path", "data.test_path", "prompt.file", "swap.names")
_ROOTED = re.compile(r"(^|:)[/~.]|\\")


class FormalInfo(RunInfo, frozen=True):
    JOINER: ClassVar[str] = ": "


def formal_copy(record: RunRecord) -> RunRecord:
    return RunRecord(
        formal_info(record.info), record.result and _result(record.result, record.info)
    )


def formal_info(info: RunInfo) -> FormalInfo:
    warnings = _worded((*info.answer_warnings, *info.warnings), info)
    if lost := withheld(info):
        warnings += (
            f"Not shown here, in case they quote the data: {counted(len(lost), 'more warning')} "
            "or notes on the mitigation. Whoever prepared this report has them.",
        )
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
        notes=_worded(info.notes, info),
        warnings=warnings,
        mitigation=_worded(info.mitigation, info),
        stale="stale" * bool(info.stale),
        trials=tuple(t | {"name": t["name"].replace("=", ": ")} for t in info.trials),
        gate=gate,
        error=info.error and "It stopped before every row was answered.",
    )


def withheld(info: RunInfo) -> list[str]:
    """The warnings and the notes on a mitigation that have no formal wording."""
    texts = (*info.answer_warnings, *info.warnings, *info.mitigation)
    return [text for text in texts if not _worded([text], info)]


def _worded(texts: Iterable[str], info: RunInfo) -> tuple[str, ...]:
    wording = info.formal.get if info.provenance else reworded
    return tuple(dict.fromkeys(filter(None, map(wording, texts))))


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
        by_label=tuple(rates for rates in result.by_label if rates.label in known),
        warnings=tuple(text for text in result.warnings if text not in info.answer_warnings),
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
