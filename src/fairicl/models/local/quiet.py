"""Keeps the Hugging Face libraries off the terminal, and leaves their settings as they were."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Literal


@contextmanager
def quiet(library: Literal["huggingface_hub", "transformers"]) -> Iterator[None]:
    """Silence a library's warnings, progress bars and log messages within the block."""
    with ExitStack() as undo:
        undo.enter_context(warnings.catch_warnings(action="ignore"))
        if library == "transformers":
            bars = import_module("transformers.utils.logging")
            if bars.is_progress_bar_enabled():
                bars.disable_progress_bar()
                undo.callback(bars.enable_progress_bar)
        else:
            bars = import_module("huggingface_hub.utils")
            if not bars.are_progress_bars_disabled():
                bars.disable_progress_bars()
                undo.callback(bars.enable_progress_bars)
        undo.enter_context(unlogged(library))
        yield


@contextmanager
def unlogged(library: str) -> Iterator[None]:
    """Silence a library's log messages within the block."""
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def first_line(error: BaseException) -> str:
    """Return the first sentence of a library's error, without its paragraphs of advice."""
    lines = str(error).strip().splitlines()
    return lines[0].split(". ")[0].rstrip(". ")[:200] if lines else type(error).__name__
