"""The file or frame that is being read: its limits and options, and what to say about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fairicl.data.settings import adding_to, setting_to
from fairicl.data.tables.options import ReadOptions
from fairicl.errors import UsageError
from fairicl.words import few

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 100_000


@dataclass
class TableSource:
    name: str
    options: ReadOptions
    key_format: str = "data.{}={}"
    separator: str | None = None
    """As found, in a text file. It hints at the decimal mark."""
    encoding: str | None = None
    """As found or as set, in a text file."""
    guessed_encoding: bool = False
    """Whether the file is not Unicode, and the user did not state its encoding."""
    guessed_decimals: set[str] = field(default_factory=set)
    """The columns whose decimal mark was taken to be a point, though the file does not show it."""
    sha256: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def override(self, key: str, value: object) -> str:
        """A setting as the user would type it."""
        return setting_to(self.key_format, key, value)

    def adding(self, key: str, word: str) -> str:
        """The setting that adds a word to one of the options' lists."""
        return adding_to(self.key_format, key, [word], getattr(self.options, key))

    def error(self, message: str) -> UsageError:
        return UsageError(f"{self.name}: {message}")

    def empty(self) -> UsageError:
        return self.error("the file is empty. It needs a header and at least one row.")

    def binary(self) -> UsageError:
        return self.error(
            "this is a binary file, not a table. Save the table as CSV, xlsx, Parquet or JSON "
            f"Lines. If it is text, name its encoding with {self.override('encoding', 'NAME')}."
        )

    def too_long(self, where: str) -> UsageError:
        return self.error(
            f"{where} has a cell longer than the limit of {MAX_CELL_LENGTH:,} characters. "
            "Shorten it, or look for a quote that is never closed."
        )

    def check_shape(self, rows: int, columns: int) -> None:
        if columns > MAX_COLUMNS:
            raise self.error(
                f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
                "Save only the columns that you need."
            )
        if rows * columns > MAX_CELLS:
            raise self.error(
                f"the table has more than the limit of {MAX_CELLS:,} cells. Save a sample of it."
            )

    def check_bytes(self, size: int, limit: int, verb: str = "holds") -> None:
        if size > limit:
            raise self.error(
                f"the file {verb} {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB. "
                "Save fewer rows or columns."
            )


def quoted(text: str, most: int = 50) -> str:
    """A user's text, short enough and safe for a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def few_quoted(texts: Iterable[str]) -> str:
    return few(map(quoted, texts), 5)
