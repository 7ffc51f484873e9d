"""Holds the limits on a table's size, and the state of one file or frame while it is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from fairicl.data.settings import adding_to, setting_to
from fairicl.data.tables.options import ReadOptions
from fairicl.errors import UsageError
from fairicl.notices import Notice
from fairicl.words import few

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000
MAX_CELL_LENGTH = 100_000


@dataclass
class TableSource:
    """Collects what the steps of reading learn about one file or frame, and words their errors."""

    name: str
    """What messages call the table: its path as the user gave it, or "The table"."""
    options: ReadOptions
    key_format: str = "data.{}={}"
    """How messages spell a setting and its value."""
    untouched: str = ""
    """The column, if any, whose cells are kept whole and as they are written."""
    unless_unicode: bool = False
    """Whether a Unicode file is read as such, even if the options state another encoding."""
    separator: str | None = None
    """A text file's separator, as found or as set. It hints at the decimal mark."""
    encoding: str | None = None
    """A text file's encoding, as found or as set."""
    guessed_encoding: bool = False
    """Whether the file is not Unicode, and the user did not state its encoding."""
    guessed_decimals: set[str] = field(default_factory=set)
    """The columns whose decimal mark was taken to be a point, though the file does not show it."""
    sha256: str = ""
    notes: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    def override(self, key: str, value: object) -> str:
        """Return a setting with its value, as the user would type it."""
        return setting_to(self.key_format, key, value)

    def override_adding(self, key: str, word: str) -> str:
        """Return the setting that adds a word to one of the options' lists."""
        return adding_to(self.key_format, key, [word], getattr(self.options, key))

    def error(self, message: str) -> UsageError:
        """Return an error whose message starts with the table's name."""
        return UsageError(f"{self.name}: {message}")

    def empty_error(self) -> UsageError:
        """Return the error for a file that holds no text."""
        return self.error("the file is empty. It needs a header and at least one row.")

    def too_long_error(self, where: str) -> UsageError:
        """Return the error for a cell over the limit. `where` names its line or column."""
        return self.error(
            f"{where} has a cell longer than the limit of {MAX_CELL_LENGTH:,} characters. "
            "Shorten it, or look for a quote that is never closed."
        )

    def check_shape(self, rows: int, columns: int) -> None:
        """Raise if the table has more columns or cells than the limits allow."""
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
        """Raise if `size` is over `limit`. The message says "the file VERB so many MB"."""
        if size > limit:
            raise self.error(
                f"the file {verb} {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB. "
                "Save fewer rows or columns."
            )


def quoted(text: str, max_length: int = 50) -> str:
    """Quote a user's text for a message, cut short and with control characters escaped."""
    return repr(text if len(text) <= max_length else text[:max_length] + "...")


def few_quoted(texts: Iterable[str]) -> str:
    """Quote the first five texts for a message, and count the rest."""
    return few(map(quoted, texts), 5)
