"""Makes a sweep's summary.csv, which has one line for each job."""

import json
import math
from typing import Any

import pandas as pd

from fairicl.comparison.naming import model_of, outermost, varying
from fairicl.comparison.study import Study
from fairicl.reporting.gate import gate_status
from fairicl.reporting.sweep_checks import check_columns

_USUAL_SETTINGS = ("data", "model", "shots", "rule", "fairness", "seed")
_TEST_FIELDS = (
    *("rows", "before", "after", "change", "low", "high", "p_value", "p_adjusted"),
    *("accuracy_change", "accuracy_low", "accuracy_high"),
)


def summary_frame(study: Study) -> pd.DataFrame:
    """Return each job's settings, metrics, paired tests, gate and cost, all as text."""
    infos = [record.info for record in study.records]
    swept = [key for info in infos for key in info.swept if key in info.settings]
    setting_keys = dict.fromkeys([*_USUAL_SETTINGS, *swept, *outermost(varying(infos))])
    job_numbers = {entry.record: entry.number for entry in study.jobs}
    results = [record.result for record in study.records if record.result]
    metric_keys = dict.fromkeys(key for result in results for key in result.metrics)
    metric_keys.pop("notes", None)
    check_changes = check_columns(study)
    lines = []
    for entry in study.jobs:
        record, info, effect = entry.record, entry.record.info, entry.effect
        result, comparison = record.result, effect and effect.comparison
        first, changes = study.against_first.get(entry, (None, None))
        line: dict[str, Any] = {
            "job": entry.number,
            "name": info.name,
            "status": "ok" if record.finished else "failed",
            **{key: info.settings.get(key) for key in setting_keys},
            "model_id": model_of(info),
            "criterion": result and result.design.criterion,
            **{key: result and result.metrics.get(key) for key in metric_keys},
            "baseline_job": job_numbers[effect.baseline] if effect and effect.baseline else None,
            "effect": effect and effect.outcome,
            "effect_metrics": effect and " ".join(effect.metrics),
            **{f"effect_{key}": comparison and getattr(comparison, key) for key in _TEST_FIELDS},
            "effect_note": effect and effect.remark,
            "first_job": first and first.number,
            "against_first": changes and changes.verdict,
            "changed_rate": changes and changes.changed_rate[0],
            **check_changes[entry],
            "gate": gate_status(record),
            "requests": info.requests,
            "bought": info.bought,
            "cost_usd": info.cost_usd,
            "error": info.error,
            "folder": record.folder,
            "command": info.command,
        }
        lines.append({key: _cell_text(value) for key, value in line.items()})
    return pd.DataFrame(lines)


def _cell_text(value: object) -> str:
    """Return a value as CSV text: empty if it is missing, and JSON if it is a flag or a list."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return json.dumps(value) if isinstance(value, bool | list | tuple | dict) else str(value)
