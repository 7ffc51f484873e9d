"""The formal report of a run, several runs, a comparison or a bias audit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from fairicl.comparison.changes import Changes
from fairicl.comparison.pairing import apart_from
from fairicl.comparison.study import Entry, Study, study_of
from fairicl.reporting.changes import changes_values
from fairicl.reporting.compared import Compared
from fairicl.reporting.formal import method
from fairicl.reporting.formal.copies import formal_copy, formal_info
from fairicl.reporting.ll144 import BiasAuditRecord, bias_audit_values
from fairicl.reporting.page import render, sweep_values
from fairicl.results.provenance import Provenance
from fairicl.results.record import RunRecord
from fairicl.words import listed


@dataclass(frozen=True)
class Preparer:
    """Only what the user said. A page leaves a blank for the rest."""

    name: str = ""
    recipient: str = ""
    notes: Sequence[str] = ()


def formal_runs(records: Sequence[RunRecord], preparer: Preparer) -> str:
    copies = [formal_copy(record) for record in records]
    if len(copies) == 1:
        return _page("formal_run.html", {"": copies[0]}, preparer, record=copies[0])
    study = _reworded(study_of(copies))
    runs = {f"Run {n}": entry.record for n, entry in enumerate(study.entries, 1)}
    # Its series are told apart by colour alone, which paper may not have.
    values = sweep_values(study) | {"height": None}
    designs = {apart_from(copy.info.settings, "seed", "data", "split") for copy in copies}
    alike = len(designs) == 1 and "model" in copies[0].info.settings
    return _page("formal_sweep.html", runs, preparer, alike=alike, **values)


def formal_comparison(
    changes: Changes, old: RunRecord, new: RunRecord, stored: Compared, preparer: Preparer
) -> str:
    old, new = formal_copy(old), formal_copy(new)
    values = changes_values(changes, old, new)
    values |= {"compared": stored.provenance, "held_to": method.held_to(stored.gate, "change")}
    return _page("formal_changes.html", {"Old": old, "New": new}, preparer, **values)


def formal_bias_audit(record: BiasAuditRecord, preparer: Preparer) -> str:
    copy = BiasAuditRecord(info=formal_info(record.info), audit=record.audit)
    return _page(
        "formal_ll144.html", {"": RunRecord(copy.info)}, preparer, **bias_audit_values(copy)
    )


def _page(template: str, runs: dict[str, RunRecord], preparer: Preparer, **values: object) -> str:
    def gathered(say: Callable[[RunRecord], Iterable[str]]) -> list[str]:
        """Each sentence once, with the runs that it is about, unless that is all."""
        about: dict[str, list[str]] = {}
        for name, record in runs.items():
            for line in dict.fromkeys(say(record)):
                about.setdefault(line, []).append(name)
        return [
            line if len(names) == len(runs) else f"{listed(names, None)}: {line}"
            for line, names in about.items()
        ]

    titles = dict.fromkeys(title for run in runs.values() for title in method.identity(run.info))
    identity = {
        title: gathered(lambda run: filter(None, [method.identity(run.info).get(title)]))  # noqa: B023
        for title in titles
    }
    return render(
        template,
        formal=True,
        runs=runs,
        preparer=preparer,
        printed=Provenance.now(),
        identity=identity,
        method=gathered(method.method),
        limits=gathered(method.limits),
        gate_sentence=method.gate_sentence,
        **values,
    )


def _reworded(study: Study) -> Study:
    """Tables join the reasons why a run has no baseline, so their fixes are taken out first."""

    def worded(entry: Entry) -> Entry:
        effect = entry.effect and replace(entry.effect, fix="")
        return replace(entry, effect=effect)

    entries = {entry: worded(entry) for entry in study.jobs}
    return replace(
        study, jobs=tuple(entries.values()), entries=tuple(map(entries.__getitem__, study.entries))
    )
