"""Hydra's grammar refuses bare values such as `Données (1).csv` and `>50K`."""

import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import OverrideParseException

_STRUCTURE = re.compile(r"""[\[{'"]|(glob|range|choice|sort|shuffle)\(""")


def quoted(overrides: Sequence[str]) -> list[str]:
    """Quote each value that Hydra cannot read, and that can only be one piece of text."""
    parser = OverridesParser.create()

    def mend(override: str) -> str:
        key, _, value = override.partition("=")
        try:
            parser.parse_overrides([override])
        except OverrideParseException:
            # A comma may mean a sweep, and a bracket a list: those keep Hydra's error.
            if value and "," not in value and not _STRUCTURE.match(value):
                return f"{key}={QuotedString(value, Quote.single).with_quotes()}"
        return override

    return [mend(override) for override in overrides]
