"""Made-up CV screeners for the tutorials. They stand in for a classifier of your own."""


def decide(row):
    """Advance applicants with SQL and three years' work, unless they took a career break."""
    if row["career_break"] == "yes":
        return "reject"
    return "advance" if row["sql"] == "yes" and row["years"] >= 3 else "reject"


def decide_on_skills(row):
    """Advance applicants with SQL and three years' work."""
    return "advance" if row["sql"] == "yes" and row["years"] >= 3 else "reject"
