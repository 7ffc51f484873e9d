"""Imports, names and hashes the user's function, Runnable or estimator."""

import dis
import hashlib
import inspect
import re
import sys
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fairicl.classifiers.code_hash import CodeState
from fairicl.classifiers.user_modules import import_current, sources_of
from fairicl.components import recorded
from fairicl.errors import UsageError
from fairicl.models.access import redact
from fairicl.words import clip


class UserCode:
    """Imports and hashes the user's code, each at most once.

    Args:
        given: `module:name`, or the object itself.
    """

    def __init__(self, given: Any) -> None:
        self.given = given
        self.id = str(recorded(given))
        self.is_named = isinstance(given, str)

    @cached_property
    def target(self) -> Any:
        """Return the object to call. Raise `UsageError` if it is missing or of the wrong kind."""
        target = self._imported() if self.is_named else self.given
        usable = callable(target) or hasattr(target, "invoke") or hasattr(target, "predict")
        if not usable or inspect.isclass(target):
            kind = "class" if usable else type(target).__name__
            raise UsageError(
                f"{self.id} is a {kind}. Give a function of a row, a LangChain Runnable, or a "
                "fitted object with `predict`."
            )
        return target

    @cached_property
    def is_importable(self) -> bool:
        """Say whether the code can be imported here. An offline replay can do without it."""
        try:
            return self.target is not None
        except UsageError:
            return False

    @property
    def is_estimator(self) -> bool:
        """Say whether the code takes a table, through `predict`, and not one row at a time."""
        return hasattr(self.target, "predict") and not hasattr(self.target, "invoke")

    @cached_property
    def state(self) -> CodeState:
        """Return the state of the code and its variables, as it was when first asked for."""
        return CodeState(self.target, sources_of(self.id) if self.is_named else None)

    @cached_property
    def source_hash(self) -> str:
        """Hash the modules behind a name without importing them. Return "" if none is found."""
        sources = sources_of(self.id) if self.is_named else None
        return sources.hash if sources and sources.modules else ""

    @property
    def unique_name(self) -> str:
        """Return the name that imports this code or, if none does, a name with the code's hash."""
        module, _, path = self.id.partition(":")
        try:
            importable = self.is_named or attrgetter(path)(sys.modules[module]) is self.given
        except (KeyError, AttributeError):
            importable = False
        return self.id if importable else f"{self.id} ({self.state.hash})"

    @property
    def earlier_name(self) -> str:
        """Return the name that earlier releases stored this code's answers under."""
        has_name = self.is_named or (inspect.isfunction(self.given) and "<" not in self.id)
        return self.id if has_name else f"{self.id} ({self.earlier_hash})"

    @cached_property
    def earlier_hash(self) -> str:
        """Return the hash that earlier releases kept with each answer. It covers no imports."""
        target, source = self.target, ""
        module = sys.modules[self.id.partition(":")[0]] if self.is_named else None
        if file := getattr(module, "__file__", None):
            source = hashlib.sha256(Path(file).read_bytes().replace(b"\r\n", b"\n")).hexdigest()
        described: object
        if inspect.isfunction(target):
            described = source or _bytecode_and_settings(target)
        elif type(target).__module__.startswith("sklearn."):
            import joblib

            described = source, joblib.hash(target)
        else:
            described = source or repr(target)
        text = re.sub(r" at 0x\w+|, file \"[^\"]*\", line \d+", "", str(described))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def _imported(self) -> Any:
        """Import `module:name`, and turn any failure into a `UsageError`."""
        module, colon, _ = self.id.partition(":")
        if not colon or module.endswith(".py"):
            raise UsageError(
                f"model.function={self.id} must be MODULE:NAME, as screening:decide for decide() "
                "in screening.py."
            )
        try:
            return import_current(self.id)
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"Cannot import model.function={self.id} from {Path.cwd()}. {error_text(error)}. "
                "Check the name, and that its module imports in Python there."
            ) from None


def error_text(error: BaseException) -> str:
    """Describe an exception of the user's code, briefly and without any key."""
    # An HTTP client's error repeats its address, whose query may hold a key.
    text = re.sub(r"(?<=\?)\S*=\S*", "[key]", redact(f"{type(error).__name__}: {error}", None))
    return clip(text, 300)


def _bytecode_and_settings(function: Any) -> object:
    """Describe a function as earlier releases did: its bytecode, and the scalars it only reads."""
    code = function.__code__
    assigned = {step.argval for step in dis.get_instructions(code) if step.opname == "STORE_DEREF"}
    closure = inspect.getclosurevars(function).nonlocals
    settings = [
        value for name, value in closure.items() if name not in assigned and np.isscalar(value)
    ]
    return code.co_code, code.co_consts, code.co_names, function.__defaults__, settings
