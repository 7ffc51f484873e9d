"""summary.csv: one line for each job."""

import json
import math
from typing import Any

import pandas as pd

from fairicl.comparison.naming import model_of, outermost, varying
from fairicl.comparison.study import Study
from fairicl.reporting.check_sweeps import check_columns
from fairicl.reporting.gate import gate_status

_ALWAYS = ("data", "model", "shots", "rule", "fairness", "seed")
_PAIRED = (
    *("rows", "before", "after", "change", "low", "high", "p_value", "p_adjusted"),
    *("accuracy_change", "accuracy_low", "accuracy_high"),
)


def summary_frame(study: Study) -> pd.DataFrame:
    infos = [record.info for record in study.records]
    swept = [key for info in infos for key in info.swept if key in info.settings]
    keys = dict.fromkeys([*_ALWAYS, *swept, *outermost(varying(infos))])
    numbers = {entry.record: entry.number for entry in study.jobs}
    metrics = dict.fromkeys(k for r in study.records if r.result for k in r.result.metrics)
    metrics.pop("notes", None)
    lines, of_checks = [], check_columns(study)
    for entry in study.jobs:
        record, info, effect = entry.record, entry.record.info, entry.effect
        result, comparison = record.result, effect and effect.comparison
        first, changes = study.against_first.get(entry, (None, None))
        line: dict[str, Any] = {
            "job": entry.number,
            "name": info.name,
            "status": "ok" if record.finished else "failed",
            **{key: info.settings.get(key) for key in keys},
            "model_id": model_of(info),
            "criterion": result and result.design.criterion,
            **{key: result and result.metrics.get(key) for key in metrics},
            "baseline_job": numbers[effect.baseline] if effect and effect.baseline else None,
            "effect": effect and effect.outcome,
            "effect_metrics": effect and " ".join(effect.metrics),
            **{f"effect_{key}": comparison and getattr(comparison, key) for key in _PAIRED},
            "effect_note": effect and effect.remark,
            "first_job": first and first.number,
            "against_first": changes and changes.verdict,
            "changed_rate": changes and changes.changed_rate[0],
            **of_checks[entry],
            "gate": gate_status(record),
            "requests": info.requests,
            "bought": info.bought,
            "cost_usd": info.cost_usd,
            "error": info.error,
            "folder": record.folder,
            "command": info.command,
        }
        lines.append({key: _text(value) for key, value in line.items()})
    return pd.DataFrame(lines)


def _text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return json.dumps(value) if isinstance(value, bool | list | tuple | dict) else str(value)
