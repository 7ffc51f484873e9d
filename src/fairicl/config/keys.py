"""Reads an override's key. It is apart from the parser so that an audit need not load Hydra."""


def key_of(override: str) -> str:
    """Return the key of a `key=value` override, without any leading `+` or `~`."""
    return override.partition("=")[0].lstrip("+~")
