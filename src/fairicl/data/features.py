"""Choosing the columns that prompts and retrieval see."""

import re
from collections.abc import Mapping, Sequence
from statistics import median

import pandas as pd

from fairicl.data.cells import fold, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.placeholders import named_columns
from fairicl.data.spec import DataSpec
from fairicl.data.tables.numbers import numbers_among_words
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few

_ID_NAME = re.compile(
    r"^(id\b|index$|unnamed\b)"
    r"|\b(id|uuid|guid|key|ssn|iban|passport|e ?mail|phone|(first|last|sur)?name)"
    r"( (no|number|address))?$"
)
_SERIAL_NAME = re.compile(r"(\b(no|nr|num|number|ref|reference|code|row)|[^a]id)$")
_UNSPACED = re.compile("[\\u0e00-\\u0eff\\u3040-\\u30ff\\u3400-\\u9fff]")
_TAKE_OUT = "Take it out of the prompt"
_FEWEST_ROWS = 20
"""In a smaller table, chance alone often makes every value of a column different."""


def choose(
    table: RecodedTable,
    spec: DataSpec,
    label: str,
    protected: Sequence[str],
    hidden: Sequence[str],
    pool_rows: int,
    design: Mapping[str, str],
) -> tuple[list[str], list[Notice]]:
    """The features in order, and notes on what was left out. Only the pool's rows are judged.

    `design` gives the columns of `data.weight` and `data.id`, where set.
    """
    frame = table.frame.iloc[:pool_rows]
    notes: list[Notice] = []
    chosen = table.columns(spec.columns, "data.columns")
    if label in chosen:
        raise UsageError(
            f"{label!r} is the label, so it cannot be a feature: take it out of data.columns."
        )
    asked = {fold(name) for name in spec.wanted}
    wanted = [n for n, source in table.sources.items() if asked & {fold(n), fold(source)}]
    # A user's own code may need to know who a row is about, and a swap may change it.
    design = {
        key: name
        for key, name in design.items()
        if key != "id" or not (spec.verbatim or name in wanted)
    }
    barred = _barred(table, spec, label, hidden, design)
    wanted = [name for name in wanted if name not in barred]
    if chosen:
        unlisted = [name for name in table.sources if name not in (*chosen, *wanted)]
        barred = (
            dict.fromkeys(unlisted, f"is not in data.columns. {_TAKE_OUT}, or list it.") | barred
        )
    if spec.named is None:
        names = [n for n in chosen or frame.columns if n not in barred]
    else:
        names = named_columns(spec.named, table.sources, barred)
    names += [name for name in wanted if name not in names]
    kept = {*protected, *wanted, *(n for n in names if spec.wanted and _has_slot(frame[n]))}

    def leave_out(code: str, found: Sequence[str], why: str, fix: str = "") -> None:
        if found := [name for name in found if name in names and name not in kept]:
            notes.append(Notice(code, f"Left out {why}: {few(found, 20)}.", fix=fix))
            names[:] = [name for name in names if name not in found]

    if not chosen and not spec.verbatim:
        if spec.brief:
            minor = table.columns(spec.minor, "data.minor")
            leave_out(
                "minor_columns", minor, "to keep prompts short", "data.brief=false keeps them."
            )
        leave_out("empty_columns", [n for n in names if frame[n].isna().all()], "as empty")
        if spec.checks:
            leave_out(
                "identifier_columns",
                [name for name in names if is_id_like(frame[name], table.sources[name])],
                "as identifiers",
                "To keep one, list the features in data.columns.",
            )
    if spec.hide_protected:
        notes.append(
            Notice("columns_hidden", f"Hidden from prompts and retrieval: {few(hidden, 20)}.")
        )
    elif unseen := [name for name in protected if name not in names]:
        notes.append(
            Notice(
                "protected_not_shown",
                f"The model is not shown {few(unseen)}, which only defines the groups.",
            )
        )
    if not names:
        raise UsageError(
            "No column is left to predict from. "
            + " ".join([*map(str, notes), "Name the features with data.columns."])
        )
    return names, notes


def _barred(
    table: RecodedTable,
    spec: DataSpec,
    label: str,
    hidden: Sequence[str],
    design: Mapping[str, str],
) -> dict[str, str]:
    """The columns that the model may not be shown, each with why, for a prompt that names it."""
    unused = table.columns(spec.source.not_features if spec.source else (), "data.drop")
    dropped = table.columns(spec.drop, "data.drop")
    return {
        **{n: f"is data.{key}. {_TAKE_OUT}, or set data.{key}=null." for key, n in design.items()},
        **dict.fromkeys(dropped, f"is in data.drop. {_TAKE_OUT}, or out of data.drop."),
        **dict.fromkeys(unused, f"is no feature of this data set. {_TAKE_OUT}."),
        **dict.fromkeys(hidden, f"is hidden. {_TAKE_OUT}, or set data.hide_protected=false."),
        **dict.fromkeys(filter(None, [label]), f"is the true label. {_TAKE_OUT}."),
    }


def _has_slot(column: pd.Series) -> bool:
    """Whether a swap has a place to fill in some cell."""
    words = [] if is_numeric(column) else column.cat.categories.tolist()
    return any("{name}" in word or "{phrase}" in word for word in words)


def is_id_like(column: pd.Series, name: str) -> bool:
    """Whether a column tells rows apart instead of describing them."""
    values = column.dropna()
    if len(values) < 2:
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold().strip()
    if is_numeric(column) and not (values.to_numpy() % 1 == 0).all():
        return False
    if not is_numeric(column) and (numbers := numbers_among_words(values)) is not None:
        # A cell such as "about 2500" does not turn incomes into identifiers.
        return is_id_like(pd.Series(numbers), name)
    share = values.nunique() / len(values)
    if share > 0.5 and _ID_NAME.search(words):
        return True
    if share < 0.95 or len(values) < _FEWEST_ROWS:
        return False
    if is_numeric(column):
        # Incomes are all different too, but they are neither dense nor named like serial numbers.
        dense = share == 1 and values.max() - values.min() < 1.2 * len(values)
        return bool(dense or _SERIAL_NAME.search(words))
    # Free text is all different as well, and a language model can use it.
    return bool(values.iloc[:200].astype("str").str.count(" ").median() < 3)


def free_text_columns(frame: pd.DataFrame) -> list[str]:
    """The columns of a tidy frame that hold prose, such as a CV, and not categories or codes."""
    return [str(name) for name, column in frame.items() if _is_free_text(column)]


def _is_free_text(column: pd.Series) -> bool:
    cells = [] if is_numeric(column) else [str(cell) for cell in column.dropna().iloc[:200]]
    if not cells:
        return False
    # Chinese, Japanese and Thai have no spaces between words.
    prose = median(len(c.split()) >= 6 or len(_UNSPACED.findall(c)) >= 20 for c in cells) >= 0.5
    # A category may have a wordy name, but it recurs, and it is shorter than a paragraph.
    return prose and (len(set(cells)) > len(cells) / 2 or median(map(len, cells)) >= 200)
