"""Keys of the user's own, such as `+note=hello`. They are recorded, and change nothing."""

import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any

from fairicl.config.environment import has_secret
from fairicl.config.faults import flatten
from fairicl.config.schema import Config
from fairicl.errors import UsageError

_SECRET = re.compile(r"(^|[\W_]|api)(key|token|password|passwd|secret)$", re.IGNORECASE)


def notes_of(values: Mapping[str, Any], known_keys: Callable[[], list[str]]) -> dict[str, Any]:
    """The keys that are no settings. One that resembles a setting is refused, not ignored."""
    own = {key: value for key, value in values.items() if key not in Config.model_fields}
    for key in own.keys() - {"notes"}:
        known = known_keys()
        meant = get_close_matches(key, known, n=3, cutoff=0.7) or [
            name for name in known if name.endswith(f".{key}") and key not in ("name", "id")
        ]
        if meant:
            raise UsageError(
                f"{key} is not a setting here. Did you mean {' or '.join(map(repr, meant[:3]))}? "
                f"To keep it as a note, write +notes.{key}=..."
            )
    notes = {key.removeprefix("notes."): value for key, value in flatten(own).items()}
    for key, value in notes.items():
        if _SECRET.search(key) or has_secret(str(value)):
            raise UsageError(
                f"{key} is not a setting, and a note is written to the run's files. Put a key in "
                "an environment variable, and name that with model.api_key_env=NAME."
            )
    return notes
