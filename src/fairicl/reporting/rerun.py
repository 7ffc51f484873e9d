"""Changes a run's own command so that it asks about enough rows to settle its verdict."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairicl.checks.advice import Advice
from fairicl.checks.ranking.spec import DEFAULT_CAP as DEFAULT_LISTS_CAP
from fairicl.checks.ranking.spec import MOST_LISTS
from fairicl.config.keys import key_of
from fairicl.data.allocation import DEFAULT_CAP
from fairicl.results.advice import rows_lacking
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result
from fairicl.results.shortfall import Shortfall
from fairicl.stats.looks import SIZES, Look, next_size
from fairicl.stats.sample_size import POWER, round_up
from fairicl.words import counted, dollars

FOLDS = 5
CAP_GROWTH_FOR_PASSES = 4
"""Advice to make further passes raises the cap by this factor, to the default at least."""
MAX_SMALL_TABLE = 2_000
"""In a table with no more rows than this, a pass takes most of them."""
GOOD_CHANCE = 0.75
EVEN_CHANCE = 0.5
MIN_USEFUL_CHANCE = 0.1
"""With less chance of a verdict than this, no command is advised."""
_TABLE_IS_SHORT = "Even the whole table may be too small"
_IN_MEMORY_COMMENT = "  # the DataFrame, saved"
"""Ends the stored command of a run on a table that was only ever in memory."""


class _Plan(NamedTuple):
    """Describes one way to test more rows.

    Attributes:
        clause: What the new run does, as words that follow "This run".
        rows: The most rows that it tests.
        chance: Its chance of a verdict.
        changes: The settings that it takes.
    """

    clause: str
    rows: int
    chance: float
    changes: dict[str, str]


def amended(command: str, overrides: Sequence[str]) -> tuple[str, ...]:
    """Return the command with these overrides, or no command if it cannot be run from a shell."""
    if not (command and overrides) or command.endswith(_IN_MEMORY_COMMENT):
        return ()
    words = shlex.split(command)
    if words[:2] == ["fairicl", "audit"]:
        return (_amended_audit(words, overrides),)
    # A config that an earlier release saved has no place for a newer key, unless it is forced.
    prefix = "++" if "--config-name" in words else ""
    changed = set(map(key_of, overrides))
    unchanged = [word for word in words if "=" not in word or key_of(word) not in changed]
    return (shlex.join([*unchanged, *(prefix + override for override in overrides)]),)


def _amended_audit(words: list[str], overrides: Sequence[str]) -> str:
    """Return an audit's command with its fixes, which are flags already but for the criterion."""
    if key_of(overrides[0]) != "criterion":
        return shlex.join([*words, *overrides])
    without_criterion = [
        word
        for previous, word in zip(["", *words], words, strict=False)
        if previous != "--criterion" and not word.startswith("--criterion")
    ]
    return shlex.join([*without_criterion, f"--{overrides[0]}"])


def more_rows(info: RunInfo, result: Result, short: Shortfall) -> Advice:
    """Return advice on testing more rows, with their cost and their chance of a verdict.

    It advises rounds if they are likely to settle it, and else folds that test the whole table.
    If even those have little chance, it says how many rows the table lacks.
    """
    if advice := _further_passes(info, result, short):
        return advice
    stopping, holds_rows_back = result.stopping, _holds_rows_back(info, result)
    in_rounds, at_fixed_size = short.at(_analysis_at(DEFAULT_CAP)), short.at(None)
    plan = _rounds_plan(info, result, short, in_rounds)
    uses_folds = plan.chance < EVEN_CHANCE and holds_rows_back and _can_fold(info)
    if uses_folds:
        plan = _folds_plan(short)
    if plan.chance < MIN_USEFUL_CHANCE:
        return rows_lacking(result, at_fixed_size)

    # The most extreme of many pairs of groups is partly luck, which the chance does not allow for.
    is_sure = plan.chance >= GOOD_CHANCE and len(result.design.groups) <= 2
    words = f"More rows {'should' if is_sure else 'may'} give a verdict. This run {plan.clause}"
    words += _price(info, result, plan.rows)
    likely_rows = next_size(max(in_rounds.rows_for(EVEN_CHANCE) or plan.rows, short.rows))
    if stopping and not uses_folds and likely_rows < plan.rows:
        words += f", and is likely to stop near {likely_rows:,}{_price(info, result, likely_rows)}"
    sentences = [f"{words}."]
    sentences.append(_reuse(info, new_pool=uses_folds or (holds_rows_back and not stopping)))
    if stopping and uses_folds:
        sentences.append("It is a new test, so it adds its own chance of a wrong verdict.")
    elif stopping:
        sentences.append("Going on does not raise the chance of a wrong verdict.")
    if plan.chance < EVEN_CHANCE and at_fixed_size.lacking():
        sentences.append(rows_lacking(result, at_fixed_size, opening=_TABLE_IS_SHORT).words)

    rows_to_fund = plan.rows
    if plan.changes["until"] == "verdict":
        # In rounds the budget is a cap too, and need only cover the rows that are likely.
        rows_to_fund = min(in_rounds.rows_for(POWER) or plan.rows, plan.rows)
    return _advice(
        info,
        " ".join(filter(None, sentences)),
        plan.changes | _unbalance(info),
        usd=_cost(info, result, rows_to_fund),
        budget_ran_out=out_of_money(result),
    )


def more_lists(info: RunInfo, result: Result, short: Shortfall) -> Advice:
    """Return advice on ranking more lists in rounds, with their cost."""
    likely = short.at(_analysis_at(DEFAULT_CAP)).rows_for(POWER)
    if (likely is None or likely > MOST_LISTS) and short.rows < DEFAULT_LISTS_CAP:
        # So few lists say too little about where the ratio is to rule a verdict out.
        likely = DEFAULT_LISTS_CAP
    if likely is None or likely > MOST_LISTS or short.rows >= MOST_LISTS:
        return Advice(
            f"The ratio is so near the limit that even {MOST_LISTS:,} lists may give no verdict."
        )
    cap = min(next_size(max(likely, 2 * short.rows) - 1), MOST_LISTS)
    if result.stopping and out_of_money(result):
        cap = max(cap, result.stopping.cap)
    words = (
        f"More lists may give a verdict. This run asks about up to {cap:,} in rounds"
        f"{_price(info, result, cap)}. {_reuse(info, new_pool=False)}"
    )
    return _advice(
        info,
        words.rstrip(),
        {"until": "verdict", "rank.lists": str(cap)},
        usd=_cost(info, result, cap),
        budget_ran_out=out_of_money(result),
    )


def _rounds_plan(info: RunInfo, result: Result, short: Shortfall, in_rounds: Shortfall) -> _Plan:
    """Return the plan to start rounds, or to go on with them under a higher cap."""
    available = _available_rows(info, result, short.table_rows)
    at_last = short.at(_analysis_at(available, last=True))
    chance = at_last.chance(available / short.rows, available / short.table_rows)
    if result.stopping and result.design.look and result.design.look.last:
        chance = 0.0
    default_cap = _default_cap(info)
    cap = _cap(in_rounds, available, result, default_cap)
    changes = {"until": "verdict"}
    if cap != min(default_cap, available) or _setting(info, "split.test_size"):
        changes["split.test_size"] = str(cap)
    verb = "continues the rounds" if result.stopping else "tests in rounds"
    return _Plan(f"{verb}, up to {counted(cap)}", cap, chance, changes)


def _folds_plan(short: Shortfall) -> _Plan:
    """Return the plan to test every row of the table, in folds."""
    rows = short.table_rows
    clause = f"all {counted(rows)}, in {FOLDS} folds"
    if rows <= MAX_SMALL_TABLE:
        # In a small table, interim analyses would widen the interval and save little.
        changes = {"split.folds": str(FOLDS), "until": "null", "split.test_size": "null"}
        return _Plan(f"tests {clause}", rows, short.at(None).chance(math.inf, 1), changes)
    changes = {"split.folds": str(FOLDS), "until": "verdict", "split.test_size": str(rows)}
    chance = short.at(_analysis_at(rows, last=True)).chance(math.inf, 1)
    return _Plan(f"can test {clause}", rows, chance, changes)


def _analysis_at(rows: int, *, last: bool = False) -> Look:
    """Return an interim analysis at so many rows, for the width that its intervals would have."""
    return Look.at(1, rows, SIZES[0], by_label=True, last=last)


def _cap(short: Shortfall, available: int, result: Result, default_cap: int) -> int:
    """Return a cap that is enough if all is as measured, or for most of what the truth may be."""
    stopping, least = result.stopping, max(default_cap, 2 * short.rows)
    if stopping and out_of_money(result):
        least = stopping.cap
    elif stopping and short.rows >= SIZES[0]:  # Fewer rows say too little of what it will take.
        least = 2 * stopping.cap
    stopped_at_cap = stopping is not None and stopping.stopped == "rows"
    if not stopped_at_cap and short.chance(least / short.rows) >= EVEN_CHANCE:
        return min(least, available)
    estimates = short.rows_for(POWER), short.rows_for(0.8, as_measured=False)
    wanted = min(filter(None, estimates), default=available)
    # A cap between two interim analyses would end on a wider interval.
    return min(next_size(max(wanted, least) - 1), available)


def rows_for_blocker(info: RunInfo, result: Result, fix: str) -> Advice:
    """Return the command that asks in rounds until more rows have cleared a blocker."""
    asked = len(result.predictions)
    rows = min(max(DEFAULT_CAP, 2 * asked), _available_rows(info, result, info.table_rows or 0))
    if rows <= asked:
        return Advice(f"{fix} The table has few to spare, so add rows to it.")
    words = f"{fix} This run tests in rounds, up to {counted(rows)}{_price(info, result, rows)}."
    changes = {"until": "verdict", "split.test_size": str(rows)} | _unbalance(info)
    usd = _cost(info, result, rows)
    return _advice(info, words, changes, usd=usd, budget_ran_out=out_of_money(result))


def out_of_money(result: Result) -> bool:
    """Return whether the rounds stopped because the budget ran out."""
    return result.stopping is not None and result.stopping.stopped == "budget"


def more_money(info: RunInfo) -> Advice:
    """Return the command that goes on with a larger budget, for a gate that is not settled."""
    words = "The gate is still undecided. This run continues, and reuses every answer."
    return _advice(info, words, {}, usd=None, budget_ran_out=True)


def _further_passes(info: RunInfo, result: Result, short: Shortfall) -> Advice | None:
    """Return the command that makes further passes, for a noisy check that has used every row."""
    stopping = result.stopping
    waiting = [check for check in result.deciders if not short.measures.isdisjoint(check.decides)]
    draws = next((finding.passes for finding in waiting if finding.passes), None)
    if draws is None:
        return None
    if stopping is None:
        if short.rows < short.table_rows or not draws.could_settle:
            return None
        cap = max(DEFAULT_CAP, CAP_GROWTH_FOR_PASSES * short.rows)
    elif not stopping.passes_left:
        return None
    elif out_of_money(result):
        cap = int(str(_setting(info, "split.test_size") or _default_cap(info)))
    else:
        cap = max(DEFAULT_CAP, CAP_GROWTH_FOR_PASSES * _rows_asked(result))
    changes = {"until": "verdict"}
    if cap != _default_cap(info) or _setting(info, "split.test_size"):
        changes["split.test_size"] = str(cap)
    passes = min(cap // short.rows, draws.most)
    words = (
        f"The table has no more rows, but further {draws.noun}s may give a verdict. This run "
        f"asks about each row up to {passes} times{_price(info, result, passes * short.rows)}. "
        f"{_reuse(info, new_pool=False)}"
    )
    return _advice(
        info,
        words.rstrip(),
        changes | _unbalance(info),
        usd=_cost(info, result, passes * short.rows),
        budget_ran_out=out_of_money(result),
    )


def fixed_size_advice(record: RunRecord, rows: int, aim: str) -> Advice | None:
    """Return the overrides that test so many rows at once, or None if the table is too small.

    `aim` opens the advice, as in "To settle the gate".
    """
    info, result = record.info, record.result
    if not (result and info.table_rows and len(result.predictions) < rows <= info.table_rows):
        return None
    changes = {"until": "null", "split.test_size": str(rows), "split.folds": "null"}
    strata = [size for sizes in (result.design.population or {}).values() for size in sizes] or [0]
    can_balance = 2 * rows <= min(strata) * len(strata)
    if result.stopping or not (result.design.balanced and can_balance):
        changes["split.balanced"] = "false"
    needs_pool = _holds_rows_back(info, result) or _setting(info, "split.folds")
    if needs_pool and 2 * rows > info.table_rows:
        if not _can_fold(info):
            return None
        changes |= {"split.test_size": "null", "split.folds": str(FOLDS), "split.balanced": "null"}
        rows = info.table_rows
    reuse = _reuse(info, new_pool=not _setting(info, "data.test_path"))
    words = f"{aim}, test {counted(rows)}{_price(info, result, rows)}. {reuse}"
    return _advice(info, words.rstrip(), changes, usd=_cost(info, result, rows))


def _advice(
    info: RunInfo,
    words: str,
    changes: Mapping[str, str],
    *,
    usd: float | None,
    budget_ran_out: bool = False,
) -> Advice:
    """Return advice with those changes that differ from the run's settings.

    It also lifts whatever would stop the command: `offline`, or a budget too small for `usd`.
    """
    wanted = dict(changes)
    if info.config.get("offline"):
        wanted["offline"] = "false"
    if (budget := info.config.get("budget_usd")) is not None:
        # Estimates lean high, and a run stops a few calls short of its budget.
        needed = max(1.5 * (usd or 0), 2 * budget if budget_ran_out else 0)
        if needed > budget:
            wanted["budget_usd"] = f"{round_up(max(100 * needed, 1)) / 100:g}"
            words += " It needs a larger budget."
    overrides = []
    for key, value in wanted.items():
        current = _setting(info, key)
        if value != ("null" if current is None else str(current)):
            overrides.append(f"{key}={value}")
    return Advice(words, tuple(overrides))


def _unbalance(info: RunInfo) -> dict[str, str]:
    """Return the change that stops asking for a balanced test set, if the run asked for one."""
    return {"split.balanced": "null"} if _setting(info, "split.balanced") else {}


def _reuse(info: RunInfo, *, new_pool: bool) -> str:
    """Say whether the new run reuses the stored answers, or return "" if there are none."""
    if not info.requests:
        return ""
    if info.settings.get("model") == "python" and "model.version" not in info.settings:
        unit = "list" if "rank" in info.settings else "row"
        return f"Every {unit} is asked again, because answers are reused only with a model.version."
    if new_pool and info.settings.get("shots"):
        return "Its examples come from other rows, so the stored answers cannot be reused."
    if new_pool and info.alternatives:
        return "It searches again on other rows, so it pays for that again and may choose anew."
    return "The answers so far are reused."


def _setting(info: RunInfo, key: str) -> object:
    """Return a value of the run's config by a key with at most one dot, or None if it is unset."""
    group, _, name = key.rpartition(".")
    values = (info.config.get(group) or {}) if group else info.config
    return values.get(name)


def _default_cap(info: RunInfo) -> int:
    """Return the most rows that the run's rounds ask about if `split.test_size` is not set."""
    return int(str(_setting(info, "split.target_cap") or DEFAULT_CAP))


def _holds_rows_back(info: RunInfo, result: Result) -> bool:
    """Return whether a pool or calibration rows keep part of the table from being tested."""
    if _setting(info, "split.folds") or _setting(info, "data.test_path"):
        return False
    return result.design.shares_pool or bool(info.settings.get("split.calibration_size"))


def _can_fold(info: RunInfo) -> bool:
    """Return False after a race of instructions, which must hand over one prompt for all rows."""
    return not any(search.race for search in info.alternatives)


def _available_rows(info: RunInfo, result: Result, table_rows: int) -> int:
    """Return the most rows that rounds could test without folds."""
    if result.stopping:
        return result.stopping.available
    return table_rows // 2 if _holds_rows_back(info, result) else table_rows


def _rows_asked(result: Result) -> int:
    """Return the rows that were asked, counted once for each pass over them."""
    stopping = result.stopping
    return stopping.rounds[-1].size if stopping and stopping.rounds else len(result.predictions)


def _cost(info: RunInfo, result: Result, rows: int) -> float | None:
    """Return the cost of so many rows at this run's cost for a row, stored answers included."""
    return info.worth_usd and info.worth_usd * rows / _rows_asked(result)


def _price(info: RunInfo, result: Result, rows: int) -> str:
    """Return, in brackets, the cost of so many rows, or their requests if those are many."""
    if usd := _cost(info, result, rows):
        return f" ({dollars(usd)} in all)"
    requests = info.requests * rows / _rows_asked(result)
    return f" (about {counted(round_up(requests), 'request')})" if requests > 1.5 * rows else ""
