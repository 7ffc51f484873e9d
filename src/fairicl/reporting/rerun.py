"""A run's own command, changed so that it asks about enough rows to settle its verdict."""

import math
import shlex
from collections.abc import Mapping, Sequence
from functools import partial

from fairicl.checks.advice import Advice
from fairicl.config.keys import key_of
from fairicl.data.candidates import DEFAULT_CAP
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
SMALL = 2_000
"""In a table of no more rows, a pass takes most of them."""
SURE = 0.75
LIKELY = 0.5
HOPELESS = 0.1
"""With less chance of a verdict than this, no command is worth its cost."""
_IN_MEMORY = "  # the DataFrame, saved"


def amended(command: str, overrides: Sequence[str]) -> tuple[str, ...]:
    """The command with each key once. There is none for a table that was only ever in memory."""
    if not (command and overrides) or command.endswith(_IN_MEMORY):
        return ()
    words = shlex.split(command)
    if words[:2] == ["fairicl", "audit"]:
        return (_audit(words, overrides),)
    # A config that an earlier release saved has no place for a newer key.
    force = "++" * ("--config-name" in words)
    changed = set(map(key_of, overrides))
    kept = [word for word in words if "=" not in word or key_of(word) not in changed]
    return (shlex.join([*kept, *(force + one for one in overrides)]),)


def _audit(words: list[str], overrides: Sequence[str]) -> str:
    """Its fixes are flags already, but for the criterion."""
    if key_of(overrides[0]) != "criterion":
        return shlex.join([*words, *overrides])
    after = [False, *(word == "--criterion" for word in words)]
    kept = [
        w
        for w, late in zip(words, after, strict=False)
        if not (late or w.startswith("--criterion"))
    ]
    return shlex.join([*kept, f"--{overrides[0]}"])


def more_rows(info: RunInfo, result: Result, short: Shortfall) -> Advice:
    """Rounds if they are likely to settle it; else every row of the table; else what it lacks."""
    if advice := _further_passes(info, result, short):
        return advice
    stopping, table = result.stopping, short.table_rows
    shared = _holds_rows_back(info, result)
    most = stopping.available if stopping else table // 2 if shared else table
    usual = short.at(_look(DEFAULT_CAP))
    chance = short.at(_look(most, last=True)).chance(most / short.rows, most / table)
    if stopping and result.design.look and result.design.look.last:
        chance = 0.0
    rows = _cap(usual, most, result)
    changes = {"until": "verdict"}
    if rows != min(DEFAULT_CAP, most) or _setting(info, "split.test_size"):
        changes["split.test_size"] = str(rows)
    plan = f"{'goes on' if stopping else 'asks in rounds'}, up to {counted(rows)}"
    folded = chance < LIKELY and shared
    if folded:
        # Where the table is small, the looks would widen the interval and save little.
        at_once = table <= SMALL
        chance, rows = (
            short.at(None if at_once else _look(table, last=True)).chance(math.inf, 1),
            table,
        )
        plan = f"{'tests' if at_once else 'can test'} all {counted(table)}, in {FOLDS} folds"
        changes = {"split.folds": str(FOLDS), "until": "verdict", "split.test_size": str(table)}
        changes |= dict.fromkeys(("until", "split.test_size") if at_once else (), "null")
    if _setting(info, "split.balanced"):
        changes["split.balanced"] = "null"
    lack = partial(rows_lacking, result, short.at(None))
    if chance < HOPELESS:
        return lack()

    # The most extreme of many pairs is partly luck, which its chance does not allow for.
    sure = chance >= SURE and len(result.design.groups) <= 2
    words = f"This {'should' if sure else 'may'} settle it. It {plan}"
    words += f"{_price(info, result, rows)}"
    likely = next_size(max(usual.rows_for(LIKELY) or rows, short.rows))
    if stopping and not folded and likely < rows:
        words += f", and is likely to stop near {likely:,}{_price(info, result, likely)}"
    words += f". {_reuse(info, new_pool=folded or (shared and not stopping))}".rstrip()
    if stopping:
        words += (
            " As a new test, it adds its own error rate." if folded else " The error rate holds."
        )
    if chance < LIKELY and short.at(None).lacking():
        words += f" {lack(opening='The table is short').words}"
    # In rounds the budget is a cap too, and need only cover what is likely.
    paid = rows if changes["until"] == "null" else min(usual.rows_for(POWER) or rows, rows)
    return _rerun(info, words, changes, _usd(info, result, paid), spent=out_of_money(result))


def rows_for_blocker(info: RunInfo, result: Result, fix: str) -> Advice:
    """Return the command that asks in rounds until more rows have cleared a blocker."""
    stopping, asked, table = result.stopping, len(result.predictions), info.table_rows or 0
    most = table // 2 if _holds_rows_back(info, result) else table
    rows = min(max(DEFAULT_CAP, 2 * asked), stopping.available if stopping else most)
    if rows <= asked:
        return Advice(f"{fix} The table has few to spare, so add rows to it.")
    changes = {"until": "verdict", "split.test_size": str(rows)}
    if _setting(info, "split.balanced"):
        changes["split.balanced"] = "null"
    words = f"{fix} This asks in rounds, up to {counted(rows)}{_price(info, result, rows)}."
    return _rerun(info, words, changes, _usd(info, result, rows), spent=out_of_money(result))


def out_of_money(result: Result) -> bool:
    return result.stopping is not None and result.stopping.stopped == "budget"


def more_money(info: RunInfo) -> Advice:
    words = "The gate's limits are not settled yet. This goes on, and reuses every answer."
    return _rerun(info, words, {}, None, spent=True)


def _look(rows: int, *, last: bool = False) -> Look:
    return Look.at(1, rows, SIZES[0], by_label=True, last=last)


def _cap(short: Shortfall, most: int, result: Result) -> int:
    """Enough if all is as measured, or else for most of what the truth may be."""
    least = max(DEFAULT_CAP, 2 * short.rows)
    # A few rows say too little of how many it will take.
    if (stopping := result.stopping) and (out_of_money(result) or short.rows >= SIZES[0]):
        least = stopping.cap * (1 if out_of_money(result) else 2)
    enough = short.rows_for(POWER), short.rows_for(0.8, as_measured=False)
    wanted = min(filter(None, enough), default=most)
    suffices = not (stopping and stopping.stopped == "rows") and (
        short.chance(least / short.rows) >= LIKELY
    )
    # A cap between two looks would end on a wider interval.
    return min(least if suffices else next_size(max(wanted, least) - 1), most)


def _reuse(info: RunInfo, *, new_pool: bool) -> str:
    if not info.requests:
        return ""
    if info.settings.get("model") == "python" and "model.version" not in info.settings:
        return "With no model.version, every row is asked afresh."
    if new_pool and info.settings.get("shots"):
        return "Its pool differs, so every answer is bought afresh."
    return "The answers so far are reused."


def _further_passes(info: RunInfo, result: Result, short: Shortfall) -> Advice | None:
    """Return the command that makes further passes, for a noisy check that has used every row."""
    stopping = result.stopping
    waiting = [one for one in result.deciders if not short.measures.isdisjoint(one.decides)]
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
        cap = int(str(_setting(info, "split.test_size") or DEFAULT_CAP))
    else:
        cap = max(DEFAULT_CAP, CAP_GROWTH_FOR_PASSES * _size(result))
    changes = {"until": "verdict"}
    if cap != DEFAULT_CAP or _setting(info, "split.test_size"):
        changes["split.test_size"] = str(cap)
    if _setting(info, "split.balanced"):
        changes["split.balanced"] = "null"
    passes = min(cap // short.rows, draws.most)
    words = (
        f"The table has no more rows, but further {draws.noun}s may settle it. This asks "
        f"about each row up to {passes} times{_price(info, result, passes * short.rows)}. "
        f"{_reuse(info, new_pool=False)}"
    )
    usd = _usd(info, result, passes * short.rows)
    return _rerun(info, words.rstrip(), changes, usd, spent=out_of_money(result))


def _rerun(
    info: RunInfo, words: str, changes: Mapping[str, str], usd: float | None, *, spent: bool = False
) -> Advice:
    """With the changes that change anything, and without what would stop the command."""
    wanted = dict(changes)
    budget = info.config.get("budget_usd")
    if info.config.get("offline"):
        wanted["offline"] = "false"
    # Estimates lean high, and a run stops a few calls short of its budget.
    if budget is not None and (need := max(1.5 * (usd or 0), 2 * budget * spent)) > budget:
        wanted["budget_usd"] = f"{round_up(max(100 * need, 1)) / 100:g}"
        words += " It takes a larger budget."
    now = {key: "null" if (value := _setting(info, key)) is None else str(value) for key in wanted}
    return Advice(words, tuple(f"{k}={value}" for k, value in wanted.items() if value != now[k]))


def _setting(info: RunInfo, key: str) -> object:
    group, _, name = key.rpartition(".")
    return ((info.config.get(group) or {}) if group else info.config).get(name)


def _holds_rows_back(info: RunInfo, result: Result) -> bool:
    """Whether a pool or calibration rows keep part of the table from being tested."""
    if _setting(info, "split.folds") or _setting(info, "data.test_path"):
        return False
    return result.design.shares_pool or bool(info.settings.get("split.calibration_size"))


def _usd(info: RunInfo, result: Result, rows: int) -> float | None:
    return info.worth_usd and info.worth_usd * rows / _size(result)


def _size(result: Result) -> int:
    """Return the rows that were asked, counted once for each pass over them."""
    stopping = result.stopping
    return stopping.rounds[-1].size if stopping and stopping.rounds else len(result.predictions)


def _price(info: RunInfo, result: Result, rows: int) -> str:
    """At this run's own cost a row, stored answers included."""
    if usd := _usd(info, result, rows):
        return f" ({dollars(usd)} in all)"
    requests = info.requests * rows / _size(result)
    return f" (about {counted(round_up(requests), 'request')})" if requests > 1.5 * rows else ""


def at_size(record: RunRecord, rows: int, aim: str) -> Advice | None:
    """A test set of a fixed size, for several runs. None if the table is too small."""
    info, result = record.info, record.result
    if not (result and info.table_rows and len(result.predictions) < rows <= info.table_rows):
        return None
    table, population = info.table_rows, result.design.population
    changes = {"until": "null", "split.test_size": str(rows), "split.folds": "null"}
    cells = [n for sizes in (population or {}).values() for n in sizes] or [0]
    if result.stopping or not result.design.balanced or 2 * rows > min(cells) * len(cells):
        changes["split.balanced"] = "false"
    if 2 * rows > table and (_holds_rows_back(info, result) or _setting(info, "split.folds")):
        changes |= {"split.test_size": "null", "split.folds": str(FOLDS), "split.balanced": "null"}
        rows = table
    reuse = _reuse(info, new_pool=not _setting(info, "data.test_path"))
    words = f"{aim}, test {counted(rows)}{_price(info, result, rows)}."
    words = f"{words} {reuse}".rstrip()
    return _rerun(info, words, changes, _usd(info, result, rows))
