"""Names runs by the settings that tell them apart, and finds the runs that repeat others."""

from collections.abc import Sequence
from typing import Any

from fairicl.checks.built_in import BUILT_IN_NAMES
from fairicl.comparison.pairing import apart_from, has_prompt, has_rule
from fairicl.results.record import RunInfo, RunRecord
from fairicl.words import clip, counted

_RULE_KEYS = ("fairness", "rule")
_ALWAYS_NAMED = ("data", "shots", "mitigation")
"""These are named whenever they differ, even if another setting already tells the runs apart."""


def model_of(info: RunInfo) -> str:
    """Return the id of a run's model. An option's name, such as `gpt4`, can stand for several."""
    return str(info.model_id or info.settings.get("model.id") or info.settings.get("model") or "")


def rule_name(fairness: object) -> str:
    """Return a value of the `fairness` setting in words, such as "equal opportunity"."""
    return "no rule" if fairness == "none" else str(fairness).replace("_", " ")


def rule_of(info: RunInfo) -> str:
    """Return a run's fairness rule and its level in words, or "" if it sent no prompt."""
    if not has_prompt(info.settings):
        return ""
    name, level = rule_name(info.settings["fairness"]), info.settings.get("rule")
    return f"{name}, {level}" if level and has_rule(info.settings) else name


def settings_in_use(info: RunInfo) -> dict[str, Any]:
    """Return a run's settings, without those of a prompt or of examples that it does not have."""
    if has_prompt(info.settings):
        return info.settings
    unused = [*_RULE_KEYS, "prompt"]
    if info.settings.get("model") in ("boosting", "python"):
        unused += ["shots", "retriever", "demos", "hold_demos"]
    return {key: value for key, value in info.settings.items() if key.split(".")[0] not in unused}


def varying(infos: Sequence[RunInfo]) -> list[str]:
    """Return the settings that differ between runs: the swept ones first, then the most general."""
    swept = {key for info in infos for key in info.swept}
    keys = dict.fromkeys(key for info in infos for key in info.settings)

    def differs(key: str) -> bool:
        group, dot, _ = key.partition(".")
        if dot and group in _RULE_KEYS:
            # Each rule has its own wording, which counts only if two runs of one rule differ in it.
            rules = _values(infos, group)
            return len(set(zip(rules, _values(infos, key), strict=True))) > len(set(rules))
        return len(set(_values(infos, key))) > 1

    return sorted(filter(differs, keys), key=lambda key: (key not in swept, key.count(".")))


def outermost(keys: Sequence[str]) -> list[str]:
    """Drop each key that lies under another of the keys, as `model.id` lies under `model`."""
    return [key for key in keys if not any(key.startswith(f"{other}.") for other in keys)]


def with_consequences(keys: set[str]) -> set[str]:
    """Add the settings that follow from these. A mitigation sets aside rows to be fitted on."""
    return keys | ({"split.calibration_size"} if "mitigation" in keys else set())


def unswept(infos: Sequence[RunInfo]) -> list[str]:
    """Return the settings that differ although they were not swept, and so may confound a test."""
    expected = with_consequences({*_RULE_KEYS, *(key for info in infos for key in info.swept)})
    # Runs that chose different options of a check are not tested against each other.
    expected |= {name for name in BUILT_IN_NAMES if len(set(_values(infos, name))) > 1}
    return [
        key
        for key in outermost(varying(infos))
        if key not in expected and not any(key.startswith(f"{other}.") for other in expected)
    ]


def variants(infos: Sequence[RunInfo], *, shown_elsewhere: Sequence[str] = ()) -> list[str]:
    """Name each run by its model and by as few settings as tell it from the others.

    The fairness rule is left out, and so are the settings in `shown_elsewhere`.
    """
    parts_by_run = [[model_of(info)] for info in infos]
    signatures: list[tuple[str, ...]] = [(model_of(info),) for info in infos]
    for key in (*shown_elsewhere, *varying(infos)):
        extended = [
            (*signature, value)
            for signature, value in zip(signatures, _values(infos, key), strict=True)
        ]
        separates_more = len(set(extended)) > len(set(signatures))
        if key in _RULE_KEYS or not (separates_more or key in _ALWAYS_NAMED):
            continue
        signatures = extended
        if key not in shown_elsewhere:
            for parts, info in zip(parts_by_run, infos, strict=True):
                parts.append(_setting_text(key, info))
    # Where there is no prompt, `fairness` chooses only the criterion, and no rule names the run.
    criteria = [None if has_prompt(i.settings) else i.config.get("criterion") for i in infos]
    if len(set(criteria) - {None}) > 1:
        for parts, criterion in zip(parts_by_run, criteria, strict=True):
            parts.append(f"judged by {rule_name(criterion)}" if criterion else "")
    return [", ".join(filter(None, parts)) for parts in parts_by_run]


def originals(records: Sequence[RunRecord]) -> list[int]:
    """Return, for each run, the position of the first run with the same settings and outcome.

    That is usually the run's own position. But a sweep over both levels of rule holds the no-rule
    run twice, and that run must count once.
    """
    first_positions: dict[str, int] = {}
    positions = []
    for position, record in enumerate(records):
        info, result = record.info, record.result
        ignored_keys = [] if has_rule(info.settings) else ["rule"]
        settings = apart_from(info.settings, *ignored_keys)
        outcome = (result.design.criterion, result.metrics) if result else None
        key = repr((settings, info.model_id, info.data_digest, info.error, info.gate, outcome))
        positions.append(first_positions.setdefault(key, position))
    return positions


def _values(infos: Sequence[RunInfo], key: str) -> list[str]:
    """Return each run's value of a setting as text, so that lists and maps can go in a set."""
    return [repr(info.settings.get(key)) for info in infos]


def _setting_text(key: str, info: RunInfo) -> str:
    """Return a setting as a run's name shows it, or "" if the run does not have the setting."""
    value = settings_in_use(info).get(key)
    if value is None:
        return ""
    if key == "shots":
        return f"{value} shots" if has_prompt(info.settings) else counted(value, "neighbour")
    return f"{key}{info.JOINER}{clip(value, 40)}"
