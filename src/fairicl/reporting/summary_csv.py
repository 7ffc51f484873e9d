"""Makes a sweep's summary.csv, which has one line for each job."""

import json
import math
from typing import Any

import pandas as pd

from fairicl.checks.overall_rates import RATE_KEYS, overall_metrics
from fairicl.comparison.contrasts import SettingEffect
from fairicl.comparison.naming import model_of, outermost, varying
from fairicl.comparison.study import RuleEffect, Study
from fairicl.reporting.gate import gate_status
from fairicl.reporting.sweep_checks import check_columns
from fairicl.results.record import RunInfo

_USUAL_SETTINGS = ("data", "model", "shots", "rule", "fairness", "seed")
_CLASSIFIER_GROUPS = ("model", "prompt", "reply")
_TEST_FIELDS = (
    *("rows", "before", "after", "change", "low", "high", "p_value", "p_adjusted"),
    *("accuracy_change", "accuracy_low", "accuracy_high", "changed_rate"),
)


def summary_frame(study: Study) -> pd.DataFrame:
    """Return summary.csv, in which every value is text."""
    lines = summary_lines(study)
    return pd.DataFrame([{key: _cell_text(value) for key, value in line.items()} for line in lines])


def summary_lines(study: Study) -> list[dict[str, Any]]:
    """Return each job's settings, metrics, paired tests, gate and cost."""
    infos = [record.info for record in study.records]
    swept = [key for info in infos for key in info.swept]
    setting_keys = dict.fromkeys([*_USUAL_SETTINGS, *swept, *outermost(varying(infos))])
    job_numbers = {entry.record: entry.number for entry in study.jobs}
    results = [record.result for record in study.records if record.result]
    metric_keys = dict.fromkeys(key for result in results for key in result.flat_metrics)
    metric_keys.pop("notes", None)
    check_changes = check_columns(study)
    contrasts = _leading_contrasts(study)
    lines = []
    for entry in study.jobs:
        record, info, effect = entry.record, entry.record.info, entry.effect
        result, comparison = record.result, effect and effect.comparison
        contrast = contrasts.get(entry.number)
        metrics = result.flat_metrics if result else {}
        line: dict[str, Any] = {
            "job": entry.number,
            "name": info.name,
            "status": "ok" if record.finished else "failed",
            **_setting_values(info, list(setting_keys)),
            "model_id": model_of(info),
            "criterion": result and result.design.criterion,
            **{key: metrics.get(key) for key in metric_keys},
            "baseline_job": job_numbers[effect.baseline] if effect and effect.baseline else None,
            "effect": effect and effect.outcome,
            "effect_metrics": effect and " ".join(effect.metrics),
            **{f"effect_{key}": comparison and getattr(comparison, key) for key in _TEST_FIELDS},
            **_baseline_rates(effect),
            "effect_note": effect and effect.remark,
            **_wording_columns(effect),
            "first_job": contrast and contrast.first,
            "against_first": contrast and contrast.outcome,
            "changed_rate": contrast and contrast.changes and contrast.changes.changed_rate[0],
            **check_changes[entry],
            "gate": gate_status(record),
            "requests": info.requests,
            "bought": info.bought,
            "cost_usd": info.cost_usd,
            "error": info.error,
            "folder": record.folder and str(record.folder),
            "command": info.command,
        }
        lines.append(line)
    return lines


def _setting_values(info: RunInfo, keys: list[str]) -> dict[str, Any]:
    """Return a job's value of each key. A swept key at its default is read from the config."""
    defaults = {key: _plain_value(info.config, key) for key in info.swept}
    return {key: info.settings.get(key, defaults.get(key)) for key in keys}


def _plain_value(config: Any, key: str) -> Any:
    """Return a config's value at a dotted key, or None if it has none or the key names a group."""
    for name in key.split("."):
        config = config.get(name) if isinstance(config, dict) else None
    return None if isinstance(config, dict) else config


def _leading_contrasts(study: Study) -> dict[int, SettingEffect]:
    """Return one comparison for each job that has any: of model or prompt, or else its first."""
    by_job: dict[int, list[SettingEffect]] = {}
    for contrast in study.contrasts:
        if contrast.changes:
            by_job.setdefault(contrast.other, []).append(contrast)
    return {
        job: min(contrasts, key=lambda one: one.key.split(".")[0] not in _CLASSIFIER_GROUPS)
        for job, contrasts in by_job.items()
    }


def _baseline_rates(effect: RuleEffect | None) -> dict[str, Any]:
    """Return the columns with the overall rates of the job that has no rule."""
    baseline = effect.baseline.result if effect and effect.baseline else None
    figures = overall_metrics(baseline).values if baseline else {}
    return {f"effect_{key}_before": figures.get(key) for key in RATE_KEYS}


def _wording_columns(effect: RuleEffect | None) -> dict[str, Any]:
    """Return the columns that set a rule's effect beside the changes made by rewording alone."""
    spread, test = (effect.spread, effect.comparison) if effect else (None, None)
    return {
        "wordings": spread and spread.wordings,
        "wording_change_low": spread and spread.low,
        "wording_change_high": spread and spread.high,
        "wording_changed_rate": spread and spread.changed_rate,
        "beyond_wording": spread and test and spread.is_exceeded_by(test),
    }


def _cell_text(value: object) -> str:
    """Return a value as CSV text: empty if it is missing, and JSON if it is a flag or a list."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return json.dumps(value) if isinstance(value, bool | list | tuple | dict) else str(value)
