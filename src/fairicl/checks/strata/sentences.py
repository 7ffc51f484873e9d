"""Words the verdict within strata, and the ratios that it rests on."""

from collections.abc import Iterator

import numpy as np

from fairicl.checks.finding import OPENINGS
from fairicl.checks.parity.pairs import deciding
from fairicl.checks.parity.ratios import Ratio, RatioCause
from fairicl.checks.parity.sentences import BAND_IN_WORDS, real_gap, two_rates
from fairicl.checks.strata.measuring import StratumRatio
from fairicl.checks.strata.ratios import StrataRatios
from fairicl.notices import Notice
from fairicl.stats.design import Factors
from fairicl.stats.names import VERBS, criterion_title, ratio_name
from fairicl.words import counted, listed, sentence

NO_EXCUSE = (
    "An adjustment never turns a pooled failure into a pass. Whether a factor justifies a gap is "
    "for you to argue, with the adjusted ratio beside the pooled one."
)


def stratum_name(ratio: StratumRatio, factors: Factors) -> str:
    """Return a stratum as a sentence names it, such as "job engineer" or "month 2026-03"."""
    kind = "week of" if factors.period == "week" else factors.period or factors.by
    return f"{kind} {ratio.stratum}"


def scope(factors: Factors) -> str:
    """Return how like is compared with like: "within product", or "adjusted for score"."""
    if factors.controls:
        return f"adjusted for {factors.adjustment}"
    return f"within each {factors.period or factors.by}"


def headline(ratios: StrataRatios) -> str:
    """Return the criterion's verdict within the strata, with its grounds."""
    design, first = ratios.design, ratios.grounds[0]
    title = criterion_title(design.criterion, labelled=ratios.rows.labelled)
    where = scope(design.factors)
    if isinstance(first, StratumRatio):
        where = f"within {stratum_name(first, design.factors)}"
    opening = f"{OPENINGS[ratios.outcome]} {title}{design.scope}, {where}"
    name = ("" if isinstance(first, StratumRatio) else "adjusted ") + ratio_name(first.name)
    if ratios.outcome == "pass":
        return f"{opening}: the {name} is inside {BAND_IN_WORDS}."
    if ratios.outcome == "inconclusive":
        doubt = f"this sample cannot show whether the {name} is inside {BAND_IN_WORDS}"
        is_plain = all(reason.code == RatioCause.CROSSES_EDGE.code for reason in first.reasons)
        return f"{opening}: {doubt if is_plain else first.reason}.{real_gap([first])}"
    text = f"{opening}: for {first.group} against {first.reference}, the {name} is outside "
    text += f"{BAND_IN_WORDS}."
    if more := len(ratios.failing_strata) - isinstance(first, StratumRatio):
        other = "other " if isinstance(first, StratumRatio) else ""
        strata = f"one {other}stratum" if more == 1 else f"{more:,} {other}strata"
        text += f" It fails in {strata} too."
    return text


def aside(ratios: StrataRatios) -> str:
    """Return the criterion's verdict within the strata, for a headline that is about the pool."""
    if ratios.outcome == "pass":
        return f"Adjusted for {ratios.design.factors.adjustment}, the ratio is inside the band."
    return sentence(f"{scope(ratios.design.factors)}, it {VERBS[ratios.outcome]}")


def figure(ratio: Ratio, ratios: StrataRatios) -> str:
    """Return the sentences with an adjusted ratio or a stratum's, its interval and its rates."""
    design = ratios.design
    where = f"Adjusted for {design.factors.adjustment}"
    if isinstance(ratio, StratumRatio):
        where = f"Within {stratum_name(ratio, design.factors)}"
    text = f"{where}, the {ratio_name(ratio.name)} of {ratio.pair} is {ratio.text}."
    return text + two_rates(ratio, design)


def key_figures(ratios: StrataRatios) -> list[str]:
    """Return the adjusted ratio and the worst stratum that fails, the better evidenced first."""
    adjusted = deciding(ratio for ratio in ratios.grounds if not isinstance(ratio, StratumRatio))
    failing = [ratio for ratio in ratios.grounds if isinstance(ratio, StratumRatio)][:1]
    shown = [*failing, adjusted] if failing == ratios.grounds[:1] else [adjusted, *failing]
    return [figure(ratio, ratios) for ratio in shown]


def details(ratios: StrataRatios) -> list[str]:
    """Return the key figures, followed by sentences on how to read them."""
    lines, design = key_figures(ratios), ratios.design
    if design.factors.by:
        within = ratios.of(ratios.grounds[0].name)
        lines.append(
            f"Of the {len(within.names):,} strata, {within.tested_strata:,} have enough people to "
            "fail on their own. Their intervals are widened for their number. A stratum need not "
            "pass: every stratum counts through the adjusted ratio, which must."
        )
    if ratios.outcome == "pass" and ratios.pooled.outcome(design.basis) == "fail":
        lines.append(NO_EXCUSE)
    return lines


def missing_controls_warning(ratios: StrataRatios) -> Iterator[Notice]:
    """Warn if some rows lack a value of a control, and so are left out of the adjusted ratios."""
    controls = ratios.of("di").controls
    if controls is None or not (missing := np.isnan(controls)).any():
        return
    names = np.array(ratios.design.factors.controls)[missing.any(axis=0)].tolist()
    yield Notice(
        "rows_without_control",
        f"The adjusted ratios leave out {counted(int(missing.any(axis=1).sum()))} with no value "
        f"for {listed(names)}. The pooled ratios count them.",
    )
