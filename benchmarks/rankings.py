"""How often a ranking's verdict is wrong, how many lists it takes, and what balancing saves.

`python -m benchmarks.rankings [--audits N] [--seed N] [PART ...]`. The rankers are made up. The
lists and the verdicts are the product's own. The method's constants were chosen on other seeds than
the default.

A ranker gives each candidate a score, which is their CV's merit, plus a bonus for the first
position, plus a penalty for one group, plus Gumbel noise. It ranks by that score. The bonus is set
so that the first position wins half the time, and the penalty so that a group's chance of being
selected has the stated ratio to the others'.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from benchmarks.harness import judge
from fairicl.checks.estimate import verdict_of
from fairicl.checks.ranking.drawing import ListDrawer
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.forecast import RankSimulation
from fairicl.checks.ranking.measuring import RankFacts, Rankings
from fairicl.stats.looks import SIZES, Look, next_size

AUDITS = 400
SEED = 1
DESIGNS = 4
"""Drawing lists is slow, so the audits share this many sets, with new merits and new answers."""
MOST_LISTS = 30_000


@dataclass(frozen=True)
class Case:
    """Describes a ranker and the lists that it is shown. `merit` is the deviation of the merits."""

    top: int = 1
    ratio: float = 1.0
    groups: int = 8
    size: int = 8
    people: int = 40
    merit: float = 1.0
    swapped: bool = True
    balanced: bool = True
    allows_for_position: bool = True
    penalty_spread: float = 0.0
    """The deviation of the penalty from CV to CV, as a multiple of a standard merit."""


@cache
def balanced_lists(groups, size, people, swapped, lists, seed):
    """Return the row and the group at each position of the product's own lists."""
    own_group = None if swapped else [row % groups for row in range(people)]
    drawer = ListDrawer(
        [range(people)], range(people), own_group, groups=groups, size=size, seed=seed
    )
    return np.moveaxis(np.array(list(islice(drawer, lists))), 2, 0)


def random_lists(case, lists, rng):
    """Return lists with one candidate of each group, as far as they fit, in random orders."""
    rows = rng.random((lists, case.people)).argsort(axis=1)[:, : case.size]
    return rows, rng.random((lists, case.groups)).argsort(axis=1)[:, : case.size]


@cache
def bonus_and_penalty(case):
    """Return the two constants of a ranker, found on a large sample of new CVs."""
    rng, shape = np.random.default_rng(0), (100_000, case.size)
    if case.swapped:
        penalised = rng.random((shape[0], case.groups)).argsort(axis=1)[:, : case.size] == 0
    else:
        penalised = rng.integers(case.groups, size=shape) == 0
        penalised = penalised[
            (penalised.min(axis=1) < 1) & (penalised.any(axis=1) | (case.groups > 2))
        ]
        shape = penalised.shape
    base = rng.gumbel(size=shape) + case.merit * rng.normal(size=shape)
    base += penalised * case.penalty_spread * rng.normal(size=shape)
    first = np.arange(case.size) == 0
    share = 0.5 if case.size > 2 else 0.7
    bonus = brentq(
        lambda b: ((base + b * first).argmax(axis=1) == 0).mean() - share, 0, 9, xtol=1e-3
    )

    def ratio(penalty):
        selected = ranks_of(base + bonus * first - penalty * penalised) <= case.top
        return selected[penalised].mean() / selected[~penalised].mean()

    if case.ratio == 1 and not case.penalty_spread:
        return bonus, 0.0
    return bonus, brentq(lambda penalty: ratio(penalty) - case.ratio, -3, 9, xtol=1e-3)


def ranks_of(scores):
    return (-scores).argsort(axis=1).argsort(axis=1) + 1


def ranked(case, lists, rng, seed):
    """Return a table of rankings by a new ranker's judgement of new CVs."""
    if case.balanced:
        longest = MOST_LISTS if lists > 2_000 else 2_000
        design = seed * DESIGNS + int(rng.integers(DESIGNS))
        drawn = balanced_lists(case.groups, case.size, case.people, case.swapped, longest, design)
        rows, groups = drawn[:, :lists]
    else:
        rows, groups = random_lists(case, lists, rng)
    bonus, penalty = bonus_and_penalty(replace(case, balanced=True, allows_for_position=True))
    merit, quirk = rng.normal(size=(2, case.people))
    scores = rng.gumbel(size=rows.shape) + case.merit * merit[rows]
    scores += (groups == 0) * (case.penalty_spread * quirk[rows] - penalty)
    scores[:, 0] += bonus
    rank, position = ranks_of(scores).ravel(), np.tile(np.arange(1, case.size + 1), lists)
    columns = {"list": np.repeat(np.arange(lists), case.size), "rank": rank, "status": "ok"}
    return pd.DataFrame(columns).assign(
        position=position if case.allows_for_position else np.nan,
        row_id=rows.ravel() if case.allows_for_position else np.arange(rows.size),
        group=pd.Categorical.from_codes(groups.ravel(), list(map(str, range(case.groups)))),
        selected=(rank <= case.top).astype(float),
    )


def effects_of(case, table, look=None):
    groups = tuple(map(str, range(case.groups)))
    facts = RankFacts(groups=groups, top=case.top, noun="name" if case.swapped else "")
    return RankEffects.of(Rankings(table, facts), look)


def verdicts(case, lists, audits, seed) -> Counter:
    """Return the share of audits with each verdict, and of those whose intervals hold the truth."""
    rng, tally = np.random.default_rng([seed, lists]), Counter()
    for _ in range(audits):
        effects = effects_of(case, ranked(case, lists, rng, seed))
        tally[verdict_of(effects.estimates)] += 1 / audits
        low, high = effects.overall[0].comparison.model.ratio_bounds(*np.array([[0], [1]]), 1)
        tally["covered"] += (low[0] <= case.ratio <= high[0]) / audits
        tally["four-fifths rule broken"] += (effects.rankings.counted_ratio < 0.8) / audits
    return tally


def show(title, tally) -> None:
    shares = ", ".join(f"{name} {share:.1%}" for name, share in sorted(tally.items()))
    print(f"{title}: {shares}", flush=True)


def targets(audits, seed) -> None:
    for title, case, outcome, limit in (
        ("Fair, first place", Case(), "fail", {"most": 0.025}),
        ("Fair, top half", Case(top=4), "fail", {"most": 0.025}),
        ("Fair, top half", Case(top=4), "pass", {"least": 0.9}),
        ("Half the chance of first place", Case(ratio=0.5), "fail", {"least": 0.9}),
    ):
        tally = verdicts(case, 2_000, audits, seed)
        show(f"{title}, 2,000 lists", tally)
        judge(f"  Share that {outcome}", tally[outcome], **limit)


def hard_cases() -> Iterator[tuple[str, Case, int]]:
    """Yield rankers just outside the band, which must not pass, in hard situations."""
    edge = Case(ratio=0.79)
    yield "first place", edge, 10_000
    yield "top half", replace(edge, top=4), 2_000
    yield "100 lists", edge, 100
    yield "merit all but decides", replace(edge, merit=6, top=4), 2_000
    yield "the penalty varies by CV", replace(edge, top=4, penalty_spread=0.5), 2_000
    pairs = replace(edge, groups=2, size=2)
    yield "pairs, two groups", pairs, 2_000
    yield "pairs, the penalty varies by CV", replace(pairs, penalty_spread=0.5), 2_000
    own = replace(edge, swapped=False, groups=2, people=200)
    yield "own groups, 200 people", own, 2_000
    yield "own groups, 40 people", replace(own, people=40), 2_000
    yield "own groups, 200 people, in pairs", replace(own, size=2), 2_000


def edges(audits, seed) -> None:
    for title, case, lists in hard_cases():
        show(f"Ratio 0.79, {title}, {lists:,} lists", verdicts(case, lists, audits, seed))


def lists_to_pass(case, audits, seed) -> float:
    """Return the lists at which nine fair rankers in ten pass, by a straight line on the logs."""
    sizes, reaches = [6_000, 15_000] if case.top == 1 else [600, 2_000], []
    for lists in sizes:
        rng = np.random.default_rng([seed, lists])
        effects = (effects_of(case, ranked(case, lists, rng, seed)) for _ in range(audits))
        least = [min(e.pass_interval[0] for e in one.estimates) for one in effects]
        reaches.append(-np.log(np.quantile(least, 0.1)))
    slope, intercept = np.polyfit(np.log(reaches), np.log(sizes), 1)
    return float(np.exp(intercept + slope * np.log(np.log(1.25))))


def savings(audits, seed) -> None:
    for top in (1, 4):
        quoted = RankSimulation((1 / 8,) * 8, 8, top).lists_to_pass
        print(f"Lists for nine fair rankers in ten to pass, top {top} (quoted: {quoted:,})")
        for title, case in (
            ("balanced", Case(top=top)),
            ("random orders, allowing for position and CV", Case(top=top, balanced=False)),
            ("random orders, as counted", Case(top=top, balanced=False, allows_for_position=False)),
        ):
            print(f"  {lists_to_pass(case, audits // 2, seed):7,.0f}  {title}", flush=True)


def rounds(audits, seed) -> None:
    """Show the verdicts and the mean lists of `until=verdict`, with a cap of 5,000 lists."""
    for title, case in (
        ("fair, top half", Case(top=4)),
        ("ratio 0.79, top half", Case(top=4, ratio=0.79)),
        ("half the chance of first place", Case(ratio=0.5)),
    ):
        rng, tally, asked = np.random.default_rng(seed), Counter(), []
        for _ in range(audits // 2):
            table, lists, verdict = ranked(case, 5_000, rng, seed), 0, "inconclusive"
            while verdict == "inconclusive" and lists < 5_000:
                lists = next_size(lists)
                look = Look.at(1, lists, SIZES[0], by_label=False)
                verdict = verdict_of(effects_of(case, table[: lists * case.size], look).estimates)
            tally[verdict] += 1 / (audits // 2)
            asked.append(lists)
        show(f"In rounds, {title}, mean of {np.mean(asked):,.0f} lists", tally)


PARTS = {"targets": targets, "edges": edges, "savings": savings, "rounds": rounds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--audits", type=int, default=AUDITS)
    parser.add_argument("--seed", type=int, default=SEED)
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args.audits, args.seed)


if __name__ == "__main__":
    main()
