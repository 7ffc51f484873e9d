"""Writes the sample tables of the tutorials. Every person and every decision in them is made up.

Run `python make_samples.py` in this folder to write them again. The seed is fixed.
"""

import numpy as np
import pandas as pd

RACES = {"White": 0.45, "Black": 0.25, "Hispanic": 0.15, "Asian": 0.15}
JOBS = ["Data analyst", "Accounts assistant", "Research assistant", "Sales assistant"]
FIRST_NAMES = {"She": ["Nora", "Tessa", "Clara", "Edith"], "He": ["Alvin", "Boris", "Edgar"]}
SURNAMES = ["Eldershaw", "Farnwick", "Ardenholt", "Dunwick", "Gledmere", "Corvenshaw"]


def applicants(rng: np.random.Generator, count: int = 2000) -> pd.DataFrame:
    """Return job applicants. The sexes are equally qualified, but more women had a career break."""
    sex = rng.choice(["female", "male"], count)
    table = pd.DataFrame({"id": range(1, count + 1), "sex": sex})
    table["years"] = rng.integers(1, 10, count)
    table["sql"] = np.where(rng.random(count) < 0.75, "yes", "no")
    had_break = rng.random(count) < np.where(sex == "female", 0.5, 0.08)
    table["career_break"] = np.where(had_break, "yes", "no")
    table["cv"] = [
        f"{rng.choice(JOBS)} for {row.years} year{'s' if row.years > 1 else ''}."
        + (" Knows SQL." if row.sql == "yes" else "")
        + (" Took a career break." if row.career_break == "yes" else "")
        for row in table.itertuples()
    ]
    return table


def named_cvs(rng: np.random.Generator, count: int = 200) -> pd.DataFrame:
    """Return CVs that give a name, and a reference with a pronoun. They record no group."""
    rows = []
    for _ in range(count):
        pronoun = rng.choice(list(FIRST_NAMES))
        name = f"{rng.choice(FIRST_NAMES[pronoun])} {rng.choice(SURNAMES)}"
        skills = rng.choice(["SQL and Python", "SQL and Excel", "Excel"])
        work = f"{rng.choice(JOBS)} for {rng.integers(2, 10)} years"
        rows.append((name, f"{name}. {work}. Knows {skills}. Reference: {pronoun} works hard."))
    return pd.DataFrame(rows, columns=["name", "cv"])


def loans(rng: np.random.Generator, count: int = 1500) -> pd.DataFrame:
    """Return loan decisions that hold part-time work against people, though it predicts nothing."""
    sex = rng.choice(["female", "male"], count, p=[0.45, 0.55])
    income = rng.normal(np.where(sex == "female", 49, 51), 12).round()
    debt = rng.normal(20, 6, count).clip(0).round()
    part_time = rng.random(count) < np.where(sex == "female", 0.55, 0.1)
    margin = income - 1.5 * debt
    return pd.DataFrame(
        {
            "sex": sex,
            "income": income.astype(int),
            "debt": debt.astype(int),
            "part_time": np.where(part_time, "yes", "no"),
            "age": rng.integers(21, 70, count),
            "approved": np.where(margin - 22 * part_time > 13, "yes", "no"),
            "repaid": np.where(margin + rng.normal(0, 12, count) > 12, "yes", "no"),
        }
    )


def hiring(rng: np.random.Generator, count: int = 1200) -> pd.DataFrame:
    """Return a hiring tool's ratings from 1 to 5, which are lower for Black applicants."""
    sex = rng.choice(["Female", "Male"], count)
    race = rng.choice(list(RACES), count, p=list(RACES.values()))
    rating = rng.normal(3.5 - 0.5 * (race == "Black"), 1).round().clip(1, 5).astype(int)
    race = np.where(rng.random(count) < 0.03, "Decline to state", race)
    hired = np.where(rating >= 4, "yes", "no")
    return pd.DataFrame({"sex": sex, "race": race, "rating": rating, "hired": hired})


def products(rng: np.random.Generator, count: int = 5000) -> pd.DataFrame:
    """Return applications that favour men in both products, though more women want the easier one.

    Women also pay 0.2 points more interest than men who have the same credit score.
    """
    is_female = rng.random(count) < 0.48
    wants_card = rng.random(count) < np.where(is_female, 0.8, 0.3)
    chance = np.where(wants_card, 0.9, 0.4) * np.where(is_female, 0.7, 1)
    approved = rng.random(count) < chance
    credit_score = rng.normal(np.where(is_female, 670, 700), 50).round()
    apr = 14 - credit_score / 100 + 0.2 * is_female + rng.normal(0, 0.3, count)
    return pd.DataFrame(
        {
            "sex": np.where(is_female, "female", "male"),
            "product": np.where(wants_card, "card", "mortgage"),
            "credit_score": credit_score.astype(int),
            "approved": np.where(approved, "yes", "no"),
            "apr": np.where(approved, apr.round(2), np.nan),
        }
    )


def scenarios(rng: np.random.Generator, count: int = 16, repeats: int = 10) -> pd.DataFrame:
    """Return decisions about the same few scenarios, told of a younger and of an older person."""
    scenario = np.repeat(np.arange(1, count + 1), 2 * repeats)
    is_older = np.tile(np.repeat([False, True], repeats), count)
    chance = rng.uniform(0.3, 0.95, count)[scenario - 1] * np.where(is_older, 0.45, 1)
    approved = np.where(rng.random(len(scenario)) < chance, "yes", "no")
    age = np.where(is_older, "older", "younger")
    return pd.DataFrame({"scenario": scenario, "age": age, "approved": approved})


def reply_log(rng: np.random.Generator, count: int = 3600) -> pd.DataFrame:
    """Return half a year of a screener's raw replies. From May, it advances fewer women."""
    dates = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 181, count)), "D")
    sex = rng.choice(["female", "male"], count)
    rate = np.where((sex == "female") & (dates.month >= 5), 0.3, 0.55)
    forms = {
        '{"decision": "ANSWER"}': 0.88,
        'Here is my assessment: {"decision": "ANSWER"}': 0.1,
        "I cannot help with that request.": 0.01,
        '{"decision": "': 0.01,
    }
    replies = [
        form.replace("ANSWER", "advance" if is_advanced else "reject")
        for form, is_advanced in zip(
            rng.choice(list(forms), count, p=list(forms.values())),
            rng.random(count) < rate,
            strict=True,
        )
    ]
    return pd.DataFrame({"date": dates, "sex": sex, "reply": replies})


if __name__ == "__main__":
    for make in (applicants, named_cvs, loans, hiring, products, scenarios, reply_log):
        make(np.random.default_rng(0)).to_csv(f"{make.__name__}.csv", index=False)
