"""What could settle an inconclusive verdict, as far as the result alone can tell."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.checks.swap.effects import Doubt, Swaps
from fairicl.results.gate_outcome import GateOutcome
from fairicl.results.measures import Measures
from fairicl.results.shortfall import Shortfall, shortfall
from fairicl.results.verdict import Judgement
from fairicl.stats.names import JUDGED_BY, TINY, Basis
from fairicl.stats.reasons import Cause
from fairicl.words import counted, few, listed, sentence

CANNOT = "These data cannot settle it"
_NO_ROWS = "No number of rows would settle it"

Asked = Sequence[tuple[str, Basis]]


@dataclass(frozen=True)
class Advice:
    """What could settle a verdict, or why these data cannot.

    Attributes:
        words: What to do and what it would cost, or what the data lack.
        overrides: The settings to change, if any would help. `fairicl.run` takes them as they are.
        commands: The whole command with those changes, ready for a shell.
    """

    words: str
    overrides: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()

    def __str__(self) -> str:
        again = f" Call it again with the overrides {list(self.overrides)}."
        return self.words + again * bool(self.overrides)


def open_measures(found: Measures, verdict: Judgement) -> Asked:
    """Those that an inconclusive verdict waits for."""
    metrics = dict.fromkeys([*["swap"] * bool(found.swaps), *verdict.metrics])
    return [(metric, verdict.basis) for metric in metrics] * (verdict.outcome == "inconclusive")


def undecided_at_gate(found: Measures, gate: GateOutcome | None, basis: Basis) -> Asked:
    """Return the gated measures that are still open, if the gate is undecided."""
    if gate is None or gate.outcome != "undecided":
        return []
    verdicts = {name: found.parity(name, basis).verdict for name in (*found.measured, "impact")}
    verdicts |= {"swap": found.swaps.verdict} if found.swaps else {}
    return [
        (check.name, basis)
        for check in gate.checks
        if verdicts.get(check.name) == "inconclusive"
        or (check.name == "max_flip_rate" and check.undecided)
    ]


def advice_on(
    found: Measures, verdict: Judgement, gate: GateOutcome | None = None, *, people: bool
) -> Advice | None:
    """For predictions that were made elsewhere, so that only more of them would help."""
    if not (asked := undecided_at_gate(found, gate, "population") or open_measures(found, verdict)):
        return None
    if blocked := obstacle(found, asked):
        return Advice(blocked.words)
    return lacking(found, shortfall(found, asked), people=people)


def obstacle(found: Measures, asked: Asked) -> Advice | None:
    """What more rows of the same kind would not mend."""
    health, design, metrics = found.health, found.design, {metric for metric, _ in asked}
    if found.swaps and "swap" in metrics and (words := _swap_obstacle(found.swaps)):
        return Advice(f"{_NO_ROWS}. {words}")
    if health.blockers:
        blocker = health.blockers[0]
        fix = blocker.fix or sentence(blocker.reason)
        return Advice(fix if blocker.rows_may_help else f"{_NO_ROWS}. {fix}")
    if not design.has_groups:
        return None
    flips = found.flips if metrics & {"flip_rate", "max_flip_rate"} else None
    causes = _causes(found, asked)
    if (
        health.unreliable
        or health.unanswered
        or (flips and flips.missing)
        or Cause.COULD_REVERSE in causes
    ):
        return Advice(f"{_NO_ROWS}. Get answers for the rows whose status is not ok.")
    if health.degenerate:
        return Advice(f"{_NO_ROWS}. Get a classifier that tells people apart.")
    if lost := health.ungrouped:
        if not lost.fix:
            return Advice(f"{CANNOT}. Fill in the groups of the {counted(lost.rows)} with none.")
        return _fix("Keep the rows that have no group as a group of their own", [lost.fix])
    if "flip_rate" in metrics and not flips:
        return Advice("Ask about each row's twins too.", ("counterfactual=true",))
    if flips and flips.blind:
        return _fix(
            "Make the twins lose what gives the group away", [p.fix for p in design.proxies]
        )
    by_label = metrics - {"di", "impact", "swap", "flip_rate", "max_flip_rate"}
    if by_label and (health.unlabelled or not found.labelled):
        whose = f" for more of the rows of {few(health.unlabelled, 3)}" * found.labelled
        words = f"{CANNOT} without true labels{whose}."
        if by_label <= set(JUDGED_BY[design.criterion]):
            return Advice(
                f"{words} Demographic parity needs none.", ("criterion=demographic_parity",)
            )
        return Advice(words)
    if Cause.TINY_GROUPS_DIFFER in causes:
        return Advice(f"{CANNOT}. Add rows of the groups that have under {TINY} people.")
    return None


def _causes(found: Measures, asked: Asked) -> set[Cause]:
    """Return the causes for which the asked ratios are not settled."""
    parities = (found.parities[measure] for measure in asked if measure in found.parities)
    return {reason.cause for one in parities for ratio in one.pairs for reason in ratio.reasons}


def _fix(aim: str, fixes: Sequence[str]) -> Advice:
    typed = " ".join(dict.fromkeys(fixes))
    # A fix that ends in a remark takes more than a change of settings.
    if not all(fixes) or any(fix.endswith(")") for fix in fixes):
        return Advice(f"{_NO_ROWS}. {aim}{', with ' * bool(typed)}{typed}.")
    return Advice(f"{aim}.", tuple(shlex.split(typed)))


def _swap_obstacle(swaps: Swaps) -> str | None:
    noun = swaps.design.noun
    return {
        Doubt.NOTHING: f"Write {{{noun}}} where it goes"
        + (", or set swap.column." if noun == "name" else "."),
        Doubt.UNSEEN: f"Let the prompt show the {noun}, if the real one does.",
        Doubt.UNANSWERED: "Get answers for the variants in swaps.csv whose status is not ok.",
        Doubt.ONE_ANSWER: "Move the cut-off, lower swap.tolerance, or test closer calls.",
        Doubt.CUES: "Take the cues out of the table, or add rows that have none.",
    }.get(swaps.doubt or Doubt.WIDE)


def lacking(found: Measures, short: Shortfall, *, people: bool, opening: str = CANNOT) -> Advice:
    """What the table itself lacks. `people` says that its rows repeat people."""
    more, lead = short.lacking(), "if all is as measured, it takes"
    if more is None:
        opening += ": it is so near the limit that no number of rows can be promised"
        more, lead = short.lacking(as_measured=False), "an even chance takes"
    if not more:
        return Advice(f"{opening}.")
    first, *rest = more.items()
    amounts = [f"{counted(first[1], 'more row')}{f' of {first[0]}' * bool(first[0])}"]
    amounts += [f"{rows:,} of {group or 'any group'}" for group, rows in rest[:2]]
    amounts += [f"some of {counted(len(rest) - 2, 'other group')}"] * (len(rest) > 2)
    words = f"{opening}. {lead.capitalize()} about {listed(amounts)}"
    words += ", all of new people." if people else "."
    if found.health.too_many_tiny:
        words += f" Or merge the groups that have under {TINY} people."
    return Advice(words)
