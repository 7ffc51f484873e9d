"""Chooses the features, which are the columns that prompts and retrieval see.

With a user's own prompt, the features are the columns that it names in braces. Otherwise they are
those of `data.columns`, or every column that has no other role and is not an identifier.
"""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from statistics import median

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import fold, is_numeric
from fairicl.data.codebook import RecodedTable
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
"""Matches the name of a column that is likely to identify a person."""
_SERIAL_NAME = re.compile(r"(\b(no|nr|num|number|ref|reference|code|row)|[^a]id)$")
"""Matches the name of a numeric column that is likely to hold serial numbers."""
_MIN_ROWS_FOR_UNIQUENESS = 20
"""In a smaller table, chance alone often makes every value of a column different."""
_UNSPACED_SCRIPT = re.compile("[\\u0e00-\\u0eff\\u3040-\\u30ff\\u3400-\\u9fff]")
"""Matches a character of Thai, Lao, Japanese or Chinese, which have no spaces between words."""
_JSON_OR_CHOICES = re.compile(r"""["':,|\n]""")
"""Matches a mark of JSON or of a list of choices. Braces that hold one are not a mistyped name."""
_MIN_NAME_SIMILARITY = 0.8
_TAKE_OUT = "Take it out of the prompt"


def choose_features(
    table: RecodedTable,
    spec: DataSpec,
    *,
    label: str,
    protected: Sequence[str],
    hidden: Sequence[str],
    sampling_columns: Mapping[str, str],
    main_size: int,
    file_names: Mapping[str, str],
    unpaired: NDArray[np.bool_],
) -> tuple[list[str], list[Notice]]:
    """Return the names of the features in order, and notes on the columns that were left out.

    Args:
        table: The table.
        spec: The settings that choose and drop columns.
        label: The column of true labels, or "" if there is none.
        protected: The protected columns.
        hidden: The columns that `data.hide_protected` hides.
        sampling_columns: The columns of `data.weight` and `data.id`, under "weight" and "id".
        main_size: The number of rows before those of any test file. Only these rows are examined.
        file_names: The columns of file names that may not be shown, each with the reason.
        unpaired: A mask with one row for all the pairs that `data.cross` made of a row.
    """
    frame = table.frame.iloc[:main_size]
    listed = table.columns(spec.columns, "data.columns")
    if label in listed:
        raise UsageError(
            f"{label!r} is the label, so it cannot be a feature: take it out of data.columns."
        )

    rewritten = _rewritten_columns(table, spec)
    # A user's own code may need to know whom a row is about, and a check may rewrite the id.
    id_may_be_shown = spec.verbatim or sampling_columns.get("id") in rewritten
    if id_may_be_shown:
        sampling_columns = {key: name for key, name in sampling_columns.items() if key != "id"}
    excluded = _excluded_columns(table, spec, label, hidden, sampling_columns) | dict(file_names)
    rewritten = [name for name in rewritten if name not in excluded]
    if listed:
        for name in table.sources:
            if name not in listed and name not in rewritten:
                excluded.setdefault(name, f"is not in data.columns. {_TAKE_OUT}, or list it.")

    if spec.named is None:
        features = [name for name in listed or frame.columns if name not in excluded]
    else:
        features = _columns_in_prompt(spec.named, table.sources, excluded)
    features += [name for name in rewritten if name not in features]

    notes: list[Notice] = []
    if not listed and not spec.verbatim:
        essential = {*protected, *rewritten}
        if spec.wanted:
            essential.update(name for name in features if _has_slot(frame[name]))
        optional = [name for name in features if name not in essential]
        unhelpful, notes = _unhelpful_columns(table, spec, frame, optional, unpaired[:main_size])
        features = [name for name in features if name not in unhelpful]

    if spec.hide_protected:
        fact = f"Hidden from prompts and retrieval: {few(hidden, 20)}."
        notes.append(Notice("columns_hidden", fact))
    elif unseen := [name for name in protected if name not in features]:
        fact = f"The model is not shown {few(unseen)}, which only defines the groups."
        notes.append(Notice("protected_not_shown", fact))
    if not features:
        sentences = [*map(str, notes), "Name the features with data.columns."]
        raise UsageError(f"No column is left to predict from. {' '.join(sentences)}")
    return features, notes


def _rewritten_columns(table: RecodedTable, spec: DataSpec) -> list[str]:
    """Return the table's columns that a check or a mitigation has said it will rewrite."""
    wanted = {fold(name) for name in spec.wanted}
    return [
        name
        for name, file_name in table.sources.items()
        if fold(name) in wanted or fold(file_name) in wanted
    ]


def _excluded_columns(
    table: RecodedTable,
    spec: DataSpec,
    label: str,
    hidden: Sequence[str],
    sampling_columns: Mapping[str, str],
) -> dict[str, str]:
    """Return the columns that the model may not be shown, each with the reason and a fix.

    The text follows the column's name in the error for a prompt that names it. If several reasons
    apply, the last one below is given.
    """
    not_features = table.columns(spec.source.not_features if spec.source else (), "data.drop")
    reasons = {}
    for key, name in sampling_columns.items():
        reasons[name] = f"is data.{key}. {_TAKE_OUT}, or set data.{key}=null."
    for name in table.columns(spec.drop, "data.drop"):
        reasons[name] = f"is in data.drop. {_TAKE_OUT}, or out of data.drop."
    for name in not_features:
        reasons[name] = f"is no feature of this data set. {_TAKE_OUT}."
    for name in hidden:
        reasons[name] = f"is hidden. {_TAKE_OUT}, or set data.hide_protected=false."
    if label:
        reasons[label] = f"is the true label. {_TAKE_OUT}."
    return reasons


def _unhelpful_columns(
    table: RecodedTable,
    spec: DataSpec,
    frame: pd.DataFrame,
    optional: Sequence[str],
    unpaired: NDArray[np.bool_],
) -> tuple[list[str], list[Notice]]:
    """Return the `optional` columns that are minor, empty or identifiers, and notes naming them."""
    remaining, notes = list(optional), []

    def leave_out(names: Sequence[str], code: str, why: str, fix: str = "") -> None:
        if names:
            notes.append(Notice(code, f"Left out {why}: {few(names, 20)}.", fix=fix))
            remaining[:] = [name for name in remaining if name not in names]

    if spec.brief:
        minor = [name for name in table.columns(spec.minor, "data.minor") if name in remaining]
        leave_out(minor, "minor_columns", "as minor columns", "data.brief=false keeps them.")
    empty = [name for name in remaining if frame[name].isna().all()]
    leave_out(empty, "empty_columns", "as empty")
    if spec.checks:
        # Among pairs, a name repeats as a category does.
        people = frame if unpaired.all() else frame[unpaired]
        ids = [name for name in remaining if is_id_like(people[name], table.sources[name])]
        fix = "To keep one, list the features in data.columns."
        leave_out(ids, "identifier_columns", "as identifiers", fix)
    return [name for name in optional if name not in remaining], notes


def _has_slot(column: pd.Series) -> bool:
    """Return whether some cell has a `{name}` or a `{phrase}` that is to be filled in."""
    words = [] if is_numeric(column) else column.cat.categories.tolist()
    return any("{name}" in word or "{phrase}" in word for word in words)


def _columns_in_prompt(
    placeholders: Sequence[str], sources: Mapping[str, str], excluded: Mapping[str, str]
) -> list[str]:
    """Return the columns that a user's own prompt names in braces, in the prompt's order.

    Args:
        placeholders: The text in each of the prompt's pairs of braces.
        sources: Each column's name in the file, by its name in the task.
        excluded: For each column that may not be shown, the reason, worded to follow its name.

    Raises:
        UsageError: If the prompt names an excluded column, misspells a column, or names none.
    """
    by_simplified_name = {_simplified(file_name): name for name, file_name in sources.items()}
    by_simplified_name |= {_simplified(name): name for name in sources}
    columns = []
    for text in dict.fromkeys(placeholders):
        if text in excluded:
            raise UsageError(f"The prompt has {{{text}}}, but {text!r} {excluded[text]}")
        if text in sources:
            columns.append(text)
        elif intended := _intended_column(text, by_simplified_name):
            raise UsageError(
                f"The prompt has {{{text}}}, and the table has no column {text!r}. "
                f"Did you mean {{{intended}}}?"
            )
    if not columns:
        available = few((name for name in sources if name not in excluded), 40)
        message = (
            "The prompt names no column, so every row would be asked the same. "
            f"Put a column's name in braces where its cell should go: {available}."
        )
        if unknown := _unknown_placeholders(placeholders, sources):
            message = f"The table has no column {unknown[0]!r}. {message}"
        raise UsageError(message)
    return columns


def unknown_placeholder_warnings(
    placeholders: Sequence[str], sources: Mapping[str, str]
) -> list[Notice]:
    """Warn of each word in a prompt's braces that looks like a column's name, but is not one.

    `placeholders` holds the text in each pair of braces, and the keys of `sources` are the columns.
    """
    return [
        Notice(
            "unknown_placeholder",
            f"The table has no column {text!r}, so the prompt's {{{text}}} is sent as typed.",
        )
        for text in _unknown_placeholders(placeholders, sources)
    ]


def _unknown_placeholders(placeholders: Sequence[str], sources: Mapping[str, str]) -> list[str]:
    """Return the placeholders that are single words, and that name no column."""
    return [
        text for text in dict.fromkeys(placeholders) if text.isidentifier() and text not in sources
    ]


def _intended_column(text: str, by_simplified_name: Mapping[str, str]) -> str | None:
    """Return the column that the text in a pair of braces probably misspells, if there is one."""
    # Python's own templates allow {age:d} and {name!r}.
    without_format = re.sub(r"(?<=\w)(![rsa]|:[<>^]?\d*,?(\.\d+)?[sdfg%]?)$", "", text)
    if column := by_simplified_name.get(_simplified(without_format)):
        return column
    word = _simplified(text)
    if not word or _JSON_OR_CHOICES.search(text):
        return None
    matches = get_close_matches(word, by_simplified_name, n=1, cutoff=_MIN_NAME_SIMILARITY)
    if not matches:
        # In a short name, two letters out of order already fall below the similarity limit.
        matches = [name for name in by_simplified_name if sorted(name) == sorted(word)]
    return by_simplified_name[matches[0]] if matches else None


def _simplified(name: str) -> str:
    """Return a name in lower case, without spaces, underscores or hyphens."""
    return re.sub(r"[\s_-]", "", name.casefold())


def is_id_like(column: pd.Series, name: str) -> bool:
    """Return whether a column, whose name is `name`, identifies rows instead of describing them."""
    values = column.dropna()
    if len(values) < 2:
        return False
    if is_numeric(column) and not (values.to_numpy() % 1 == 0).all():
        return False
    if not is_numeric(column) and (numbers := numbers_among_words(values)) is not None:
        # A cell such as "about 2500" does not turn a column of incomes into identifiers.
        return is_id_like(pd.Series(numbers), name)

    name_words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold().strip()
    unique_share = values.nunique() / len(values)
    if unique_share > 0.5 and _ID_NAME.search(name_words):
        return True
    if unique_share < 0.95 or len(values) < _MIN_ROWS_FOR_UNIQUENESS:
        return False
    if is_numeric(column):
        # Incomes all differ too, but they are neither consecutive nor named like serial numbers.
        consecutive = unique_share == 1 and values.max() - values.min() < 1.2 * len(values)
        return bool(consecutive or _SERIAL_NAME.search(name_words))
    # Free text also differs in every row, but it has many words, and a language model can use it.
    return bool(values.iloc[:200].astype("str").str.count(" ").median() < 3)


def free_text_columns(frame: pd.DataFrame) -> list[str]:
    """Return the columns of a tidy frame that hold prose, such as a CV, and not categories."""
    return [str(name) for name, column in frame.items() if _is_free_text(column)]


def _is_free_text(column: pd.Series) -> bool:
    """Judge by a column's first 200 filled cells whether it holds prose."""
    cells = [] if is_numeric(column) else [str(cell) for cell in column.dropna().iloc[:200]]
    if not cells:
        return False
    is_wordy = [
        len(cell.split()) >= 6 or len(_UNSPACED_SCRIPT.findall(cell)) >= 20 for cell in cells
    ]
    if median(is_wordy) < 0.5:
        return False
    # A category may have a wordy name, but it recurs, and it is shorter than a paragraph.
    return len(set(cells)) > len(cells) / 2 or median(map(len, cells)) >= 200
