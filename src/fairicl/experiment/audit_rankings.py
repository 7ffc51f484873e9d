"""Assesses rankings that were made elsewhere. Files and arrays both come through here."""

from functools import partial

import pandas as pd

from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.finding import Observation
from fairicl.checks.ranking.finding import assess_rankings
from fairicl.checks.ranking.measuring import RANK, RankFacts
from fairicl.checks.ranking.table import completed
from fairicl.data.groups import EVERYONE, levels_by_column
from fairicl.data.recorded_rankings import RecordedRankings
from fairicl.data.settings import setting_to
from fairicl.errors import UsageError
from fairicl.notices import blockers_in
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec
from fairicl.results.result import Result
from fairicl.stats.design import Design, Ungrouped


def check_ranking_gate(gate: GateSpec, key_format: str) -> None:
    """Raise `UsageError` if a gate names any measure but the ranking's own."""
    if others := set(gate.metrics) - {RANK.name}:
        raise UsageError(
            f"An audit of rankings does not measure {min(others)}. Use "
            f"{setting_to(key_format, 'gate_metrics', RANK.name)}."
        )


def assess_recorded(recorded: RecordedRankings, keep_ungrouped: str = "") -> Result:
    """Return what some recorded rankings show. The result's predictions have a line for each list.

    `keep_ungrouped` is the setting that would make a group of the candidates that have none.
    """
    table = completed(recorded.table, recorded.top, from_replies=recorded.from_replies)
    groups = recorded.groups
    facts = RankFacts(
        groups=groups.names,
        top=recorded.top,
        attribute=groups.attribute,
        by=recorded.by,
        levels=levels_by_column(groups.protected, groups.members),
    )
    without_group = int((table["group"] == "").sum())
    ungrouped = Ungrouped(rows=without_group, of=len(table), fix=keep_ungrouped)
    design = Design(
        classes=("not selected", "selected"),
        groups=(EVERYONE,),
        reference=EVERYONE,
        attribute=groups.attribute,
        has_decisions=False,
        of_lists=True,
        ungrouped=ungrouped if without_group else None,
        blockers=blockers_in(recorded.warnings),
    )
    first = table.drop_duplicates("list")
    status = first["status"].where(first["status"].isin(("refused", "error")), "unparsed")
    status = status.mask(first["selected"].notna(), "ok")
    lists = pd.DataFrame({"row_id": range(len(status)), "status": status.to_numpy()})
    # `fairicl compare` pairs the lists of two audits by this id.
    lists = lists.assign(person=first["list"].to_numpy(), group=EVERYONE, label="", prediction="")
    observation = Observation(table, facts=facts.model_dump(mode="json"))
    return assess(lists, design, [*STANDARD_ASSESSORS, partial(assess_rankings, observation)])
