"""Defines the flags that say how a file is read, and validates a command's flags."""

import argparse
from typing import TYPE_CHECKING, Any, TypeVar

from fairicl.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from fairicl.data.tables import ReadOptions

Spec = TypeVar("Spec", bound="BaseModel")


def add_read_flags(parser: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `ReadOptions`."""
    add = parser.add_argument_group("how to read the file, if it is not detected").add_argument
    add("--separator", metavar="S", help="one character, or tab, semicolon, comma, pipe, space")
    add("--encoding", metavar="E", help="such as cp1252, gbk or shift_jis")
    add("--decimal", metavar="D", help="the decimal mark: point or comma")
    add(
        "--header-row",
        "--header_row",
        metavar="N",
        help="the line that holds the column names, or 0 if there is none",
    )
    add("--sheet", metavar="S", help="the sheet to read in an Excel workbook")
    add("--missing", metavar="V", action="append", help="another spelling of a missing value")
    add(
        "--not-missing",
        "--not_missing",
        metavar="V",
        action="append",
        help="a word, such as NA, to read as a value and not as missing",
    )


def read_options(args: argparse.Namespace) -> "ReadOptions":
    """Return the options that the flags of `add_read_flags` were set to."""
    from fairicl.data.tables import ReadOptions

    return checked(ReadOptions, {key: getattr(args, key) for key in ReadOptions.model_fields})


def checked(spec: type[Spec], values: dict[str, Any], prefix: str = "--") -> Spec:
    """Build `spec` from the values that are not None, or raise a `UsageError` that names the flag.

    A field's flag is `prefix` followed by the field's name, with hyphens for underscores.
    """
    from pydantic import ValidationError

    try:
        return spec(**{key: value for key, value in values.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        flag = prefix + str(fault["loc"][0]).replace("_", "-")
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        raise UsageError(f"{flag} cannot be {fault['input']!r}: {cause}.") from None
