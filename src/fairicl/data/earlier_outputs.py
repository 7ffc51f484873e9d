"""Recognises the files of the releases that kept no manifest of what they wrote.

Those formats can no longer change, so they are spelled out here. With no hash to compare, a file
counts as fairicl's if it has the right form, lies beside the record of its command, and was not
modified well after the files that were written with it.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

_SECONDS_TO_WRITE = 60
"""A command wrote a folder's files one after another, in less time than this."""
_RUN, _BIAS_AUDIT, _COMPARISON = "run.json", "ll144.json", "comparison.json"
_CLASSIFIER = "classifier.json"
_RECORD_KEYS = {
    _RUN: {"format", "info", "setup"},
    _BIAS_AUDIT: {"format", "info", "audit"},
    _COMPARISON: {"format", "provenance", "runs"},
    _CLASSIFIER: {"format", "task", "recipe"},
}
"""The keys that each of fairicl's JSON records has."""
_SWEEP = "multirun.yaml"
_FORMS: dict[str, tuple[tuple[str, ...], str]] = {
    "predictions.csv": ((_RUN,), "row_id,group,label,prediction,score,status,reply,demo_ids"),
    "metrics.json": ((_RUN, _COMPARISON), r'\{\n(  .*\n)*?  "verdict": '),
    "(labels|label_errors).csv": ((_RUN,), '"?Group"?,'),
    "scores.csv": ((_RUN,), "Group,Mean,"),
    "cutoffs.csv": ((_RUN,), "Cut-off,Lowest to highest,"),
    "swaps.csv": ((_RUN,), "row_id,group,variant,"),
    "alternatives.csv": ((_RUN,), "(fold,)?name,source,hidden,"),
    "explanation.csv": ((_RUN,), "column,contribution,low,high,"),
    "gate.md": ((_RUN, _SWEEP), "## (Gate |Exempt from the gate)"),
    "junit.xml": ((_RUN, _SWEEP), r'<\?xml .*\n<testsuites name="fairicl gate"'),
    "impact.csv": ((_BIAS_AUDIT,), "table,group,count,rate,impact_ratio\n"),
    "changes.csv": ((_COMPARISON,), "row_id,(person,)?group,"),
    "pool.parquet": ((_CLASSIFIER,), "PAR1"),
    "summary.csv": ((), "job,name,status,data,model,shots,rule,fairness,seed,"),
    _SWEEP: ((), r"(?s)hydra:\n.*(name: fairicl\n|fairicl_sweeper)"),
    "table[4-9].md": ((), r"### Table \d: (mean gaps|gaps with|zero shots|few shots)"),
    "table[4-9].tex": ((), r"% Needs \\usepackage\{booktabs,adjustbox\} and "),
    "table[4-9].csv": ((), "(Rule,)?(Source,)?Model,Shots,(Rules,Runs,)?Accuracy,"),
}
"""Maps a file's name to the records that it may lie beside, if it needs one, and how it starts."""
_PAGE = re.compile(
    r'<!DOCTYPE html>\n<html lang="en">\n<head>\n.*? · fairicl</title>\n<style>\n.*</html>\n',
    re.DOTALL,
)
_START_BYTES = 1 << 20


def written_by_earlier_release(files: Sequence[Path]) -> list[Path]:
    """Return those of one folder's files that an earlier release wrote and nobody has edited."""
    modified = {file: file.stat().st_mtime for file in files if _has_earlier_form(file)}
    oldest = min(modified.values(), default=0.0)
    return [file for file, time in modified.items() if time - oldest <= _SECONDS_TO_WRITE]


def is_earlier_page(file: Path) -> bool:
    """Say whether the file is a web page that a release wrote before pages held their hash."""
    if file.suffix.lower() not in (".html", ".htm"):
        return False
    return bool(_PAGE.fullmatch(file.read_text("utf-8", "replace")))


def _has_earlier_form(file: Path) -> bool:
    """Say whether the file has the form that an earlier release gave to a file of its name."""
    if is_earlier_page(file) or _saved_by_hydra(file):
        return True
    if file.name in _RECORD_KEYS:
        return bool(_read_record(file))
    if file.name in ("config.yaml", "prompt.txt"):
        return _agrees_with_its_run(file)
    for name, (records, start) in _FORMS.items():
        if re.fullmatch(name, file.name):
            beside = [file.with_name(record) for record in records]
            recorded = not beside or any(
                path.is_file() and _has_earlier_form(path) for path in beside
            )
            return recorded and bool(re.match(start, _read_start(file)))
    return False


def _read_start(file: Path) -> str:
    with file.open(encoding="utf-8", errors="replace") as text:
        return text.read(_START_BYTES)


def _read_record(file: Path) -> dict[str, Any]:
    """Return the content of one of fairicl's JSON records, or nothing if it is another file."""
    try:
        content = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    is_record = isinstance(content, dict) and _RECORD_KEYS[file.name] <= content.keys()
    return content if is_record else {}


def _agrees_with_its_run(file: Path) -> bool:
    """Say whether `config.yaml` or `prompt.txt` holds exactly what `run.json` says it was given."""
    text = file.read_bytes().decode(errors="replace").replace("\r\n", "\n")
    try:
        info = _read_record(file.with_name(_RUN))["info"]
        if file.name == "prompt.txt":
            messages = (f"[{role}]\n{content}" for role, content in info["example_prompt"])
            return text == ("\n\n".join(messages) + "\n").replace("\r\n", "\n")
        config = yaml.safe_load(text)
        uncommented = text == yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        # JSON has turned every key into a string.
        return uncommented and bool(json.loads(json.dumps(config)) == info["config"])
    except (LookupError, TypeError, ValueError, yaml.YAMLError):
        return False


def _saved_by_hydra(file: Path) -> bool:
    """Say whether this is one of the three files that Hydra saved for a job of fairicl's."""
    hydra = file.with_name("hydra.yaml")
    if file.name not in ("config.yaml", "hydra.yaml", "overrides.yaml") or not hydra.is_file():
        return False
    # A run from a saved config does not have fairicl's name in Hydra's settings.
    named = re.match(_FORMS[_SWEEP][1], _read_start(hydra))
    return bool(named or _read_record(file.parent.parent / _RUN))
