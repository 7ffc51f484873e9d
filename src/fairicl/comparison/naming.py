"""Short names that tell runs apart, and the differences that nobody asked for."""

from collections.abc import Sequence

from fairicl.comparison.pairing import apart_from, has_rule
from fairicl.results.record import RunInfo, RunRecord
from fairicl.words import clip

_RULE = ("fairness", "rule")
# Named whenever they differ, even where another setting would tell the runs apart.
_WEIGHTY = ("data", "shots", "mitigation")


def model_of(info: RunInfo) -> str:
    """The real model id, not the option's name: `gpt4` has stood for more than one model."""
    return str(info.model_id or info.settings.get("model.id") or info.settings.get("model") or "")


def rule_name(fairness: object) -> str:
    return "no rule" if fairness == "none" else str(fairness).replace("_", " ")


def rule_of(info: RunInfo) -> str:
    if "fairness" not in info.settings:
        return ""
    name, level = rule_name(info.settings["fairness"]), info.settings.get("rule")
    return f"{name}, {level}" if level and has_rule(info.settings) else name


def _values(infos: Sequence[RunInfo], key: str) -> list[str]:
    return [repr(info.settings.get(key)) for info in infos]


def varying(infos: Sequence[RunInfo]) -> list[str]:
    """The settings that differ between these runs: swept ones first, then the most general."""
    swept = {key for info in infos for key in info.swept}
    keys = dict.fromkeys(key for info in infos for key in info.settings)

    def differs(key: str) -> bool:
        root, dot, _ = key.partition(".")
        if dot and root in _RULE:
            # Each rule has its own wording, which only counts if it differs for one rule.
            owners = _values(infos, root)
            return len(set(zip(owners, _values(infos, key), strict=True))) > len(set(owners))
        return len(set(_values(infos, key))) > 1

    return sorted(filter(differs, keys), key=lambda key: (key not in swept, key.count(".")))


def outermost(keys: Sequence[str]) -> list[str]:
    """Without the keys that lie under another: `model` already implies `model.id`."""
    return [key for key in keys if not any(key.startswith(f"{other}.") for other in keys)]


def unswept(infos: Sequence[RunInfo]) -> list[str]:
    """Settings that differ although they were not swept, and so may explain a difference."""
    asked = {*_RULE, *(key for info in infos for key in info.swept)}
    if "mitigation" in asked:
        asked.add("split.calibration_size")
    return [
        key
        for key in outermost(varying(infos))
        if key not in asked and not any(key.startswith(f"{other}.") for other in asked)
    ]


def _show(key: str, info: RunInfo) -> str:
    value = info.settings.get(key)
    if key == "shots" and value is not None:
        return f"{value} shots"
    return f"{key}{info.JOINER}{clip(value, 40)}" if value is not None else ""


def variants(infos: Sequence[RunInfo], *, shown_elsewhere: Sequence[str] = ()) -> list[str]:
    """For each run, its model and as few settings as tell it from the others, its rule aside."""
    parts = [[model_of(info)] for info in infos]
    known: list[tuple[str, ...]] = [(model_of(info),) for info in infos]
    for key in (*shown_elsewhere, *varying(infos)):
        finer = [(*mark, value) for mark, value in zip(known, _values(infos, key), strict=True)]
        if key in _RULE or (len(set(finer)) == len(set(known)) and key not in _WEIGHTY):
            continue
        known = finer
        if key not in shown_elsewhere:
            for part, info in zip(parts, infos, strict=True):
                part.append(_show(key, info))
    return [", ".join(filter(None, part)) for part in parts]


def originals(records: Sequence[RunRecord]) -> list[int]:
    """For each run, the first that has the same settings and outcome: usually itself.

    A sweep over both levels holds the no-rule run twice, and it must count once.
    """
    first: dict[str, int] = {}
    found = []
    for position, record in enumerate(records):
        info, result = record.info, record.result
        settings = apart_from(info.settings, *(() if has_rule(info.settings) else ("rule",)))
        outcome = result and (result.design.criterion, result.metrics)
        key = repr((settings, info.model_id, info.data_digest, info.error, info.gate, outcome))
        found.append(first.setdefault(key, position))
    return found
