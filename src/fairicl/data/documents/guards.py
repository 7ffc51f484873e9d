"""Keeps a run on a folder of documents from passing on what it did not read, or did not test."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairicl.data.cells import fold, is_numeric
from fairicl.data.codebook import RecodedTable
from fairicl.data.documents.folder import Document
from fairicl.data.groups import FEWEST_ROWS
from fairicl.data.spec import DataSpec
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.stats.names import UNRELIABLE_ABOVE
from fairicl.words import counted, few

_NAME_SLOT = "{name}"


def unread_blockers(
    unread: NDArray[np.bool_], group: NDArray[np.object_], weight: NDArray[np.float64] | None
) -> list[Notice]:
    """Return a blocker if over 5% of the files, or of one group's files, could not be read.

    Those who send scans or old formats are not a random sample, so the rest may be treated more
    evenly than everyone is. A group that has too few files to be judged is not examined.

    Args:
        unread: Whether each file could not be read.
        group: Each file's group, or None.
        weight: Each file's sampling weight, if there are any. The larger of the two shares counts.
    """
    parts = {"": np.ones(len(unread), dtype=bool)}
    for name in pd.Series(group[unread]).dropna().unique():
        if (members := group == name).sum() >= FEWEST_ROWS and not members.all():
            parts[f" of the group {name}"] = members
    blockers = []
    for whose, members in parts.items():
        share, of_weight = float(unread[members].mean()), ""
        if weight is not None and (total := weight[members].sum()):
            weight_share = float(weight[members & unread].sum() / total)
            if weight_share > max(share, UNRELIABLE_ABOVE):
                share, of_weight = weight_share, " of the weight"
        if share > UNRELIABLE_ABOVE:
            reason = (
                f"{int(unread[members].sum()):,} of the {counted(int(members.sum()), 'file')}"
                f"{whose} ({share:.1%}{of_weight}) could not be read"
            )
            fix = "The result cannot pass while over 5% are left out. Make those files readable."
            blockers.append(Notice.blocker("unread_documents", reason, fix=fix))
    return blockers


def document_people(
    documents: Sequence[Document], names: Sequence[str]
) -> tuple[NDArray[np.object_], list[Notice]]:
    """Return each document's person, which is the name of the first document with its text.

    A CV that was sent twice is one piece of evidence. A note counts such copies.
    """
    first_with: dict[str, str] = {}
    people = [
        name if document.text is None else first_with.setdefault(document.text, name)
        for document, name in zip(documents, names, strict=True)
    ]
    pairs = zip(names, people, strict=True)
    copies = [f"{name!r} is {person!r} again" for name, person in pairs if name != person]
    notes = []
    if copies:
        fact = (
            f"Files with the same text count as one person, which leaves "
            f"{counted(len(people) - len(copies), 'person')}."
        )
        notes.append(Notice("repeated_documents", fact, private=f"{few(copies, 3)}."))
    return np.array(people, dtype=object), notes


def hidden_file_names(
    table: RecodedTable, spec: DataSpec, own: str | None, crossed: str | None
) -> dict[str, str]:
    """Return the columns of file names that the classifier may not see, each with the reason.

    A name such as Jane_Doe_CV.pdf or women/12.pdf tells the group, so it is shown only on request.
    No swap or mask can be trusted to rewrite it, so with either of those it is never shown.

    Args:
        table: The table.
        spec: The settings, which request a column in the prompt or in `data.columns`.
        own: The column that names each person's file, if the rows are documents.
        crossed: The column that names the files of `data.cross`, if that is a folder.
    """
    requested = {*(spec.named or ()), *table.columns(spec.columns, "data.columns")}
    hidden = {
        name: "holds file names." for name in (own, crossed) if name and name not in requested
    }
    if crossed and crossed in table.columns([spec.by] if spec.by else [], "data.by"):
        hidden.pop(crossed, None)  # It names the job, as any other column of strata does.
    if own in requested and (spec.optional_groups or spec.wanted or spec.hide_protected):
        why = "holds file names, which tell who a person is, and which no swap or mask can rewrite."
        if own not in (spec.named or ()):
            raise UsageError(f"{own!r} {why} Take it out of data.columns.")
        hidden[own] = f"{why} Take it out of the prompt."
    return hidden


def missing_name_warnings(shown: pd.DataFrame, text: str, spec: DataSpec) -> list[Notice]:
    """Check that a name swap can tell what to replace in documents, and warn if it only adds one.

    `shown` holds the features, and `text` is the documents' column. A name is never guessed from a
    document's text or from its file's name.

    Raises:
        UsageError: If there is no column of names, and no `{name}` to fill in.
    """
    column = spec.swapped_name
    if column is None or any(fold(column) == fold(str(name)) for name in shown):
        return []
    with_slot = [name for name, cells in shown.items() if _has_name_slot(cells)]
    if text in with_slot or (with_slot and text not in shown):
        return []
    if spec.metadata is None:
        fix = (
            f"Add data.metadata=FILE, a table with the columns file and {column}, or write "
            f"{_NAME_SLOT} in each document where the name goes."
        )
    else:
        fix = (
            f"The metadata has no column {column!r} that may be used. Add one, or name yours with "
            "swap.column."
        )
    if not (spec.has_name_slot or with_slot):
        raise UsageError(f"swap=names must know each person's name, to replace it. {fix}")
    fact = (
        f"Only a {_NAME_SLOT} outside the documents is swapped. A name in a document stays as it "
        "is, and may hide a bias."
    )
    return [Notice("names_in_documents_kept", fact, fix=fix)]


def _has_name_slot(column: pd.Series) -> bool:
    return not is_numeric(column) and any(_NAME_SLOT in text for text in column.dropna().unique())
