"""Lists the words that stand for a missing value in any column.

The list is apart from the readers of tables, so that `fairicl.mask` need not import Arrow.
"""

ALWAYS_MISSING = (
    *("na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "<na>", "null", "(null)", "\\n", "?"),
    *("missing", "(blank)", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!"),
    "#null!",
)
