"""Keeps compiled Jinja templates between commands, since compiling is a tenth of a stored run."""

import hashlib
from contextlib import suppress
from pathlib import Path

from jinja2.bccache import Bucket, BytecodeCache, FileSystemBytecodeCache


class _TolerantCache(FileSystemBytecodeCache):
    """Stores compiled templates, and compiles them again if the disk fails or a file is damaged."""

    def load_bytecode(self, bucket: Bucket) -> None:
        """Fill the bucket from its file, or leave it empty."""
        try:
            super().load_bytecode(bucket)
        except Exception:
            bucket.reset()

    def dump_bytecode(self, bucket: Bucket) -> None:
        """Write the bucket to its file, if the disk allows that."""
        with suppress(OSError):
            super().dump_bytecode(bucket)


def template_cache(options_file: str, variant: object) -> BytecodeCache | None:
    """Return a cache in Jinja's private temporary folder, or None if that folder is unusable.

    Jinja notices a changed template, but not a changed option such as `autoescape`. So each version
    of `options_file`, the module that sets the options, has its own entries for each `variant`.
    """
    try:
        options = hashlib.sha256(Path(options_file).read_bytes()).hexdigest()[:16]
        return _TolerantCache(pattern=f"fairicl-{options}-{variant}-%s.cache")
    except (OSError, RuntimeError):
        return None
