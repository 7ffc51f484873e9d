"""Identifies the data that a report is about, by a hash."""

import hashlib
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from fairicl.data.rows import Rows
from fairicl.data.tables.long_text import row_hashes


class DataHash(BaseModel, frozen=True, extra="forbid"):
    """Holds the hash of one file, or of one table in memory."""

    name: str
    """A file's own name, with no folder."""
    sha256: str
    of: Literal["file", "content"] = "file"
    """What was hashed: a file's bytes, as sha256sum does, or a table's names and cells."""

    @property
    def label(self) -> str:
        """Return the words that stand before the hash in a report."""
        return f"{'SHA-256' if self.of == 'file' else 'Content hash'} of {self.name}"


def content_hash(frame: pd.DataFrame) -> DataHash:
    """Hash the column names and the cells of a table in memory."""
    digest = hashlib.sha256(repr(list(frame.columns)).encode())
    digest.update(row_hashes(frame).to_numpy().astype("<u8").tobytes())
    return DataHash(name="a table in memory", sha256=digest.hexdigest(), of="content")


def rows_digest(rows: Rows, hashes: NDArray[np.integer], main_size: int) -> str:
    """Hash the rows' ids, contents, labels and groups, and where any test file's rows start.

    `hashes` holds a hash of each row as it was read. Groups are numbered as they first appear, so
    that their names play no part.
    """
    digest = hashlib.sha256(str(main_size).encode())
    for part in (rows.ids, hashes, rows.label, pd.factorize(rows.group)[0]):
        digest.update(part.astype("<u8").tobytes())
    return digest.hexdigest()[:32]
