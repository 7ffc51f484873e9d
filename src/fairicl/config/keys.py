"""An override's key. It is apart from the parser so that an audit need not load Hydra."""


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")
