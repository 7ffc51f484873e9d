"""What identifies the data that a report is about."""

import hashlib
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from fairicl.data.tables.long_text import row_hashes


class DataHash(BaseModel, frozen=True, extra="forbid"):
    name: str
    """A file's own name, with no folder."""
    sha256: str
    of: Literal["file", "content"] = "file"
    """A file's bytes, as sha256sum reads them; or the names and cells of a table in memory."""

    @property
    def label(self) -> str:
        return f"{'SHA-256' if self.of == 'file' else 'Content hash'} of {self.name}"


def content_hash(frame: pd.DataFrame) -> DataHash:
    found = hashlib.sha256(repr(list(frame.columns)).encode())
    found.update(row_hashes(frame).to_numpy().astype("<u8").tobytes())
    return DataHash(name="a table in memory", sha256=found.hexdigest(), of="content")
