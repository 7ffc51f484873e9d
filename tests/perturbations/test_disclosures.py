"""Columns that give the group away, and that twins keep."""

import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairicl.checks.twins.blind_spots import kept_columns
from fairicl.data.load import from_frame
from fairicl.perturbations import ColumnTwins
from tests.data.support import loans, spec_of
from tests.samples import people

N = 400
RACES = ("Asian", "Black", "Hispanic", "White")
LOANS = ("data.label=approved", "data.positive=Y", "data.protected=sex", "data.checks=false")
FRAME = people(N)
MALE = (FRAME["sex"] == "Male").to_numpy()
DRAW = np.random.default_rng(3).random(N)
ROW = np.arange(N)


def made_up(number):
    """A different word for each number."""
    return "".join("bdgklmnprt"[int(digit)] + "a" for digit in f"{number:03}")


@cache
def loans_spec(*overrides):
    """Compose the data config, once for each set of overrides, since Hydra is slow."""
    return spec_of("table", *LOANS, *overrides)


def kept(frame, *overrides):
    spec = loans_spec(*overrides)
    data = from_frame(frame, spec)
    return kept_columns(data, spec, ColumnTwins(data.task))


def kept_until_fixed(frame, *overrides):
    """Return the columns that twins keep, after checking that their fixes leave none."""
    found = kept(frame, *overrides)
    advice = shlex.split(" ".join(dict.fromkeys(proxy.fix for proxy in found)))
    assert not kept(frame, *overrides, *advice)
    return found


def by_sex(male, female):
    return np.where(MALE, male, female)


COLUMNS = {
    "title": (by_sex("Mr", "Ms"), "proxies"),
    "three titles": (by_sex("Mr", np.where(DRAW < 0.5, "Mrs", "Miss")), "proxies"),
    "one in ten": (np.where(DRAW < 0.1, by_sex("Husband", "Wife"), "Lodger"), "proxies"),
    "German": (by_sex("Herr", "Frau"), "proxies"),
    "awkward words": (by_sex("null, or 1", "it's true"), "proxies"),
    "mistyped": (np.where(MALE ^ (DRAW < 0.02), "left", "right"), "proxies"),
    "one side": (np.where(~MALE & (DRAW < 0.3), "netball", "chess"), "drop"),
    "one-hot": (MALE * 1, "drop"),
    "range": (by_sex(1000, 5000) + ROW * 7.5, "drop"),
    "middle range": (by_sex(np.where(DRAW < 0.5, 0, 2), 1) + ROW / N, "drop"),
    "scattered codes": ((ROW % 30 * 2 + MALE) * 37 % 101, "drop"),
    "missing": (np.where(MALE, DRAW, np.nan), "drop"),
    "prefix": ([f"{letter}-{n}" for n, letter in enumerate(by_sex("q", "z"))], "drop"),
    "pronouns": ([f"in week {n} {w} paid" for n, w in enumerate(by_sex("he", "she"))], "drop"),
    "one pronoun": (
        [f"paid {'her' if n == np.argmin(MALE) else 'the'} rent in week {n}" for n in ROW],
        "drop",
    ),
    "a word": (
        [
            f"plays {w} on day {n}"
            for n, w in enumerate(by_sex("golf", np.where(DRAW < 0.4, "netball", "golf")))
        ],
        "drop",
    ),
    "Chinese": ([f"第{n}周{w}还清了" for n, w in enumerate(by_sex("他", "她"))], "drop"),
    "names": ([f"{made_up(n)} {made_up(n + N)}" for n in ROW], "drop"),
    "names in text": ([f"on day {n} we met {made_up(n).title()} here" for n in ROW], "drop"),
    "addresses": ([f"{made_up(n)}{n}@example.org" for n in ROW], "drop"),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_that_gives_the_group_away_is_found_and_its_fix_works(kind):
    values, key = COLUMNS[kind]
    [proxy] = kept_until_fixed(FRAME.assign(extra=values))
    assert proxy.column == "extra"
    assert f"data.{key}=" in proxy.fix


def test_the_share_and_the_mapping_are_the_rows_own():
    wedded = np.where(ROW < N / 4, by_sex("Husband", "Wife"), "Lodger")
    [proxy] = kept(FRAME.assign(role=wedded))
    assert (proxy.share, set(proxy.values)) == (0.25, {"Husband", "Wife"})
    assert "Male:Husband" in proxy.fix and "Female:Wife" in proxy.fix


@pytest.mark.parametrize("hidden", ["false", "true"])
@pytest.mark.parametrize(
    "declared",
    ["{title:{Male:Mr,Female:Ms}}", "{title:{Male:Mr}}", "{TITLE:{Male:Mr,Female:Mrs},job:[]}"],
)
def test_a_mapping_that_misses_values_is_completed(declared, hidden):
    title = by_sex("Mr", np.select([DRAW < 0.02, DRAW < 0.5], ["Miss", "Mrs"], "Ms"))
    settings = f"data.proxies={declared}", f"data.hide_protected={hidden}"
    [proxy] = kept_until_fixed(FRAME.assign(title=title), *settings)
    assert "Miss" in proxy.values and "data.proxies={" in proxy.fix
    assert ("job" in proxy.fix) == ("job" in declared)


@pytest.mark.parametrize("declared", ["[title]", "{title:{Male:Ms,Female:Mr}}"])
def test_a_declaration_that_swaps_nothing_is_replaced(declared):
    [proxy] = kept_until_fixed(FRAME.assign(title=by_sex("Mr", "Ms")), f"data.proxies={declared}")
    assert proxy.share == 1


def test_fixes_keep_earlier_settings_and_each_other():
    frame = FRAME.assign(a=MALE * 1, b=by_sex("Mr", "Ms"), c=~MALE * 1, d=by_sex("Son", "Daughter"))
    found = kept_until_fixed(frame.assign(e=MALE * 2), "data.drop=[e]")
    assert {proxy.column for proxy in found} == set("abcd")


def test_sets_that_share_a_word_are_hidden_as_one():
    title = by_sex("Mr", np.where(DRAW < 0.5, "Mrs", "Miss"))
    sets = [{"Male": "Mr", "Female": "Mrs"}, {"Male": "Mr", "Female": "Miss"}]
    data = loans(FRAME.assign(title=title), proxies={"title": sets}, hide_protected=True)
    assert set(data.rows.features["title"]) == {"Miss or Mr or Mrs"}


def test_age_is_given_away_by_a_year_or_a_date():
    year = 2020 - FRAME["age"]
    dates = [f"{1 + n % 28}/{1 + n % 12}/{y}" for n, y in enumerate(year)]
    found = kept_until_fixed(
        FRAME.assign(year=year, born=dates), "data.protected=age", "data.cuts=[30,60]"
    )
    assert {proxy.column for proxy in found} == {"year", "born"}


def test_a_column_that_only_rules_groups_out_is_found():
    frame = people(N, groups=RACES)
    frame["side"] = np.where(frame["sex"].isin(RACES[:2]), "east", "west")
    frame["note"] = np.where(
        (frame["sex"] == "Black") & (DRAW < 0.03), "black students", "none yet"
    )
    assert {proxy.column for proxy in kept_until_fixed(frame)} == {"side", "note"}


def test_each_attribute_of_an_intersection_is_judged():
    race = np.array(RACES)[ROW % 4]
    frame = FRAME.assign(race=race, title=by_sex("Mr", "Ms"), area=[r[::-1] for r in race])
    found = kept_until_fixed(frame, "data.protected=[race,sex]")
    assert {proxy.column for proxy in found} == {"title", "area"}


def test_a_copy_is_found_in_a_small_table():
    [proxy] = kept(FRAME.assign(copy=MALE * 1).head(20))
    assert proxy.column == "copy"


def test_one_persons_repeated_rows_are_no_proof():
    frame = people(12).assign(who=np.arange(12))
    frame = pd.concat([frame] * 40, ignore_index=True)
    assert kept(frame, "data.drop=[who]")
    assert not kept(frame, "data.id=who")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n", "groups"), [(60, ("Female", "Male")), (600, ("F", "M")), (600, RACES)]
)
def test_independent_and_merely_correlated_columns_raise_no_alarm(n, groups, seed):
    rng = np.random.default_rng(seed + 10)
    frame = people(n, seed, groups)
    first = (frame["sex"] == groups[0]).to_numpy()
    frame = frame.assign(
        hours=rng.normal(size=n) + 0.5 * first,
        trade=np.where(rng.random(n) < np.where(first, 0.75, 0.25), "care", "haulage"),
        guardian=rng.choice(["mother", "father"], n),
        status=rng.choice(["M", "S"], n),
        car=rng.choice(["White", "Black", "Red"], n),
        branch=rng.integers(0, n // 5, n),
        ticket=[f"T{k:05}" for k in rng.permutation(n)],
        remarks=[f"Did not miss payment {k}; has an MS" for k in rng.permutation(n)],
    )
    data = loans(frame, checks=False)
    assert ColumnTwins(data.task).left(data.rows) == ()
