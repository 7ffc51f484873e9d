"""Hashes the user's code together with the values that it uses, so that a change is noticed.

The hash covers the source of the user's modules, and every value that can be reached from the
classifier: closures, globals, defaults, attributes and fitted parameters. It also covers the files
of models and settings that those name. A library's functions and classes count by name. Nothing
is unpickled: objects are only asked what they would pickle.

Code often changes its own variables, as when it counts calls or fills a cache. That is no change
of code, so `CodeState.accept_own_changes` remembers such values as equal to the earlier ones.

The hash is part of the keys of stored answers. Any change to what is hashed, even to the wording
of a label, makes users run their code again on every row.
"""

import copyreg
import dis
import hashlib
import math
import os
import re
import sys
import uuid
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from pydantic import SecretStr

from fairicl.classifiers.user_modules import Sources, absolute_names, nested_code
from fairicl.messages import digest
from fairicl.models.access import redact

_PER_PROCESS_MODULES = (
    *("threading", "_thread", "asyncio", "_asyncio", "concurrent", "multiprocessing", "queue"),
    *("logging", "socket", "ssl", "os", "io", "_io", "weakref", "_weakrefset", "tempfile"),
    *("random", "numpy.random"),
)
"""Objects from these modules differ in every process, and so count by their type alone."""
_CLASS_SETTINGS = ("__doc__", "__annotations__", "__pydantic_fields__")
_ADDRESS_ATTRIBUTE = "_stop_words_id"
"""scikit-learn's text vectorizers keep a memory address under this name."""
_FILE_SUFFIXES = (
    *(".pkl", ".pickle", ".joblib", ".skops", ".onnx", ".pt", ".pth", ".safetensors", ".keras"),
    *(".h5", ".ubj", ".cbm", ".npy", ".npz", ".json", ".yaml", ".yml", ".toml", ".ini"),
    *(".j2", ".jinja", ".jinja2", ".prompt"),
)
"""Files that code reads to decide. Tables are left out, since it may log to them."""
_TEXT_SUFFIXES = (".txt", ".md")
"""Such a file may be a prompt or a log, so it counts only if the code writes no file."""
_WRITING_NAMES = {
    *("write", "writelines", "write_text", "write_bytes", "writerow", "writerows", "dump"),
    *("to_csv", "savetxt", "FileHandler", "basicConfig"),
}
_WRITING_MODE = re.compile(r"[aw][bt+]{0,2}")
_KEY_NAME = re.compile(r"api[-_]?key$", re.IGNORECASE)
_BEARER_TOKEN = re.compile(r"Bearer \S*")
_HOLDS_KEY = " with a key"
"""Follows the hash of a variable that holds a key. The hash itself is the same without the key."""
_MAX_FILES = 1000
_SORTING_STEPS = 40
"""How many parts of a set's member are hashed to give that member its place in the order."""

_earlier_values: dict[tuple[str, str, str], str | None] = {}
"""Maps (sources' hash, variable, its hash after some calls) to its hash before those calls."""


class CodeState:
    """Hashes the user's code, and the values that it uses, as they are at one moment.

    Args:
        target: A function, a Runnable or an estimator.
        sources: The modules that it was imported from, if it was given by name.
    """

    def __init__(self, target: Any, sources: Sources | None = None) -> None:
        self._target = target
        self._sources = sources or Sources(_package_of(target))
        walk = _Walk(self._sources)
        variables = walk.variables(target)
        self._sources.refresh_bytecode()
        self._source_hash = digest(self._sources.hash, *walk.file_hashes())
        earlier = {
            name: _earlier_values.get((self._source_hash, name, value), value)
            for name, value in variables.items()
        }
        self._variables = {name: value for name, value in earlier.items() if value}

    @cached_property
    def hash(self) -> str:
        """Return the hash. It depends on whether the code holds an API key, but not on which."""
        return self._hash(any(value.endswith(_HOLDS_KEY) for value in self._variables.values()))

    @cached_property
    def hash_with_key(self) -> str:
        """Return the hash that this code has where its key is set. A replay in CI has no key."""
        return self._hash(has_key=True)

    def _hash(self, has_key: bool) -> str:
        values = (f"{n}={value.removesuffix(_HOLDS_KEY)}" for n, value in self._variables.items())
        return digest(self._source_hash, str(has_key), *sorted(values))[:16]

    def accept_own_changes(self) -> None:
        """Count what the code did to its own variables as no change. Call this after calling it."""
        for name, value in _Walk(self._sources).variables(self._target).items():
            if value != (before := self._variables.get(name)):
                _earlier_values[self._source_hash, name, value] = before


def _package_of(target: Any) -> str:
    """Return the top-level package that defines a function, or "" for any other object."""
    return (target.__module__ or "").partition(".")[0] if isinstance(target, FunctionType) else ""


class _Walk:
    """Visits all that a classifier can reach, and adds the modules that it meets to `sources`."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._queue: deque[tuple[str, Any]] = deque()
        self._labels: dict[int, tuple[str, Any]] = {}
        self._label_counts: Counter[str] = Counter()
        self._namespaces: dict[int, dict[str, Any]] = {}
        self._used_names: set[str] = set()
        self._file_names: set[str] = set()
        self._short_texts: set[str] = set()
        self._globals_seen: set[tuple[int, str]] = set()
        self._met_key = False
        # Neither a new key nor another machine's path to the project is a change of code.
        self._keys = sorted(text for text in os.environ.values() if redact(text, None) == "[key]")
        folders = {Path.cwd(), *(file.parent for file, _ in sources.modules.values())}
        self._folders = sorted((str(f) for f in folders if f.name), key=len)

    def variables(self, target: Any) -> dict[str, str]:
        """Return a hash of each variable, by name. The classifier itself is the first."""
        hashes = {}
        self._queue.append((f"the classifier, a {type(target).__qualname__}", target))
        while self._queue:
            name, value = self._queue.popleft()
            self._met_key = False
            try:
                self._add_path(value)
                hashed = self._hash(self._without_key(name, value))
            except Exception:  # What cannot be looked at may have changed.
                hashed = uuid.uuid4().hex
            hashes[self._numbered(name)] = hashed + _HOLDS_KEY if self._met_key else hashed
            if not self._queue:
                for namespace in list(self._namespaces.values()):
                    self._add_globals(namespace, self._used_names)
        return hashes

    def file_hashes(self) -> list[str]:
        """Hash the files that the code names, since it may read them only when it is called."""
        homes = {Path.cwd(), *(file.parent for file, _ in self._sources.modules.values())}
        prompts = {text for text in self._short_texts if text.endswith(_TEXT_SUFFIXES)}
        names = sorted(self._file_names | (set() if self._writes_files else prompts))[:_MAX_FILES]
        texts = self._short_texts if names else ()
        # The folder may be named apart from the file, as in `Path("models") / "model.pkl"`.
        folders = homes | {h / text for h in homes for text in texts if os.path.isdir(h / text)}  # noqa: PTH112
        hashes = set()
        for path in {folder / name for folder in folders for name in names}:
            with suppress(OSError, ValueError):
                if path.is_file():
                    with path.open("rb") as file:
                        hashes.add(f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()}")
        return sorted(hashes)

    @property
    def _writes_files(self) -> bool:
        """Say whether the names and constants in the code suggest that it writes a file."""
        opens = "open" in self._used_names and any(map(_WRITING_MODE.fullmatch, self._short_texts))
        return opens or not self._used_names.isdisjoint(_WRITING_NAMES)

    def _add_path(self, value: Any) -> None:
        """Note a constant or a variable that may name a file or a folder."""
        if issubclass(type(value), str | PurePath) and len(text := str(value)) < 1000:
            (self._file_names if text.endswith(_FILE_SUFFIXES) else self._short_texts).add(text)

    def _numbered(self, name: str) -> str:
        """Make a name unique by adding how often it has been used."""
        self._label_counts[name] += 1
        return f"{name} {self._label_counts[name]}"

    def _hash(self, root: Any, steps: float = math.inf) -> str:
        """Hash a value and its parts, depth first. `steps` limits how many parts are visited."""
        hashed, stack = hashlib.sha256(), [root]
        seen: dict[int, tuple[int, Any]] = {}
        while stack and (steps := steps - 1) > 0:
            value = stack.pop()
            if (content := self._content(value)) is not None:
                hashed.update(b"%d:" % len(content))
                hashed.update(content)
            elif id(value) in seen:
                hashed.update(b"again %d;" % seen[id(value)][0])
            else:
                if type(value) is not tuple:
                    seen[id(value)] = len(seen), value  # Kept, so that its id is not used again.
                parts = self._parts(value, whole=steps == math.inf)
                hashed.update(f"{type(value).__qualname__} of {len(parts)};".encode())
                stack.extend(reversed(parts))
        return hashed.hexdigest()

    def _content(self, value: Any) -> bytes | None:
        """Return the bytes that stand for a value that has no parts, and otherwise None."""
        kind = type(value)
        if kind in (bytes, bytearray):
            return bytes(value)
        if kind is str:
            if value.endswith(_FILE_SUFFIXES):
                self._add_path(value)
            # A key counts as the None that `os.getenv` gives where it is not set.
            self._met_key |= value in self._keys
            text = repr(None) if value in self._keys else f"'{self._portable(value)}"
        elif kind is int:
            text = hex(value)
        elif value is None or kind in (bool, float, complex):
            text = repr(value)
        elif kind is FunctionType or issubclass(kind, type | ModuleType):
            text = self._label(value)
        else:
            return None
        return text.encode("utf-8", "surrogatepass")

    def _without_key(self, name: Any, value: Any) -> Any:
        """Return None for a text that is held under a name such as `api_key`, else the value."""
        if type(value) in (str, SecretStr) and type(name) is str and _KEY_NAME.search(name):
            self._met_key |= bool(value)
            return None
        return value

    def _portable(self, text: str) -> str:
        """Return the text without any API key, and with a path in the project made relative."""
        if _BEARER_TOKEN.fullmatch(text):
            self._met_key |= text not in ("Bearer ", "Bearer None")
            return "Bearer [key]"
        for key in self._keys:
            text = text.replace(key, "[key]")
        for folder in self._folders:
            if text == folder or text.startswith(folder + os.sep):
                return f".{text.removeprefix(folder)}"
        return text

    def _parts(self, value: Any, *, whole: bool) -> list[Any]:
        """Return the values inside a value. `whole` is False while a set's members are sorted."""
        kind = type(value)
        if kind in (list, tuple):
            return list(value)
        if kind in (dict, MappingProxyType):
            return [
                (key, self._without_key(key, item))
                for key, item in list(value.items())
                if type(key) is not str or key != _ADDRESS_ATTRIBUTE
            ]
        if issubclass(kind, set | frozenset):
            # A set's own order differs in every process. Its members may lead back to it.
            if whole:
                return sorted(value, key=lambda member: self._hash(member, _SORTING_STEPS))
            return sorted(filter(None, map(self._content, list(value))))
        if any(f"{kind.__module__}.".startswith(f"{module}.") for module in _PER_PROCESS_MODULES):
            return []
        try:
            return self._object_parts(value)
        except Exception:  # It cannot be pickled, so only its attributes can be seen.
            with suppress(Exception):
                return [kind, dict(vars(value))]
            return [kind]

    def _object_parts(self, value: Any) -> list[Any]:
        """Return the values inside an object, which for most objects is what it would pickle."""
        kind = type(value)
        if kind is CodeType:
            names = value.co_names, value.co_varnames, value.co_freevars
            return [value.co_code, value.co_exceptiontable, value.co_consts, names]
        if kind is MethodType:
            return [value.__func__, value.__self__]
        if kind in (staticmethod, classmethod):
            return [value.__func__]
        if kind is property:
            return [value.fget, value.fset]
        if issubclass(kind, PurePath):
            return [str(value)]
        if kind is np.ndarray:
            return [str(value.dtype), value.shape, _array_content(value)]
        if kind.__module__.startswith("torch") and hasattr(kind, "detach"):
            return [value.detach().cpu().double().numpy()]  # Its pickle holds a memory address.
        reducer = copyreg.dispatch_table.get(kind)
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # It is pickled by name, as `functools.cache` is.
            wrapped = getattr(value, "__wrapped__", None)
            is_own = isinstance(wrapped, FunctionType) and self._is_own(wrapped.__globals__)
            # A cache of the user's may hold what was read from an earlier version of a file.
            cached = (
                value.cache_info().currsize if is_own and hasattr(value, "cache_info") else None
            )
            return [reduced, wrapped, cached]
        # The user's class may keep an attribute out of its pickle, and still decide by it.
        attributes = getattr(value, "__dict__", None) if self._is_own_class(kind) else None
        items = [list(part) if isinstance(part, Iterator) else part for part in reduced[3:]]
        return [*reduced[:3], *items, attributes]

    def _label(self, value: Any) -> str:
        """Name a function, a class or a module. What it holds is hashed as variables, once."""
        if id(value) in self._labels:
            return self._labels[id(value)][0]
        if isinstance(value, ModuleType):
            label = value.__name__
            self._add_module(value)
        elif isinstance(value, type):
            label = self._add_class(value)
        else:
            label = self._add_function(value)
        self._labels[id(value)] = label, value
        return label

    def _is_own(self, namespace: dict[str, Any]) -> bool:
        """Say whether these are the globals of one of the user's own modules."""
        return self._sources.is_own(namespace.get("__name__") or "", namespace.get("__file__"))

    def _is_own_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        return self._is_own(vars(module) if module else {"__name__": kind.__module__})

    def _add_module(self, module: ModuleType) -> None:
        """If the module is the user's, add its source and look in it for the names in use."""
        if self._is_own(vars(module)):
            self._sources.add(module.__name__)
            self._namespaces[id(module)] = vars(module)

    def _add_class(self, kind: type) -> str:
        """Return a class's label. If it is the user's, queue its bases and attributes."""
        name = f"{kind.__module__}:{kind.__qualname__}"
        if not self._is_own_class(kind):
            return kind.__qualname__  # Libraries move their classes between private modules.
        self._queue.append((f"{name} bases", kind.__bases__))
        for attribute, value in list(vars(kind).items()):
            # Python and libraries keep their own bookkeeping in a class, under such names.
            bookkeeping = attribute.startswith(("__", "_abc_")) and not _is_method(value)
            if attribute == "__doc__" and str(value).startswith(f"{kind.__name__}("):
                continue  # A dataclass wrote it, and it may show memory addresses.
            if attribute in _CLASS_SETTINGS or not bookkeeping:
                self._queue.append((f"{name}.{attribute}", value))
        return self._numbered(name)

    def _add_function(self, function: FunctionType) -> str:
        """Return a function's label, and queue its closure and, if it is the user's, its code."""
        code, namespace = function.__code__, function.__globals__
        name = f"{namespace.get('__name__')}:{code.co_qualname}"
        is_own = self._is_own(namespace)
        if not (is_own or function.__closure__):
            return code.co_qualname
        # A library's closure matters too, since a decorator keeps the user's function there.
        enclosing = name.rpartition(".")[0]
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                self._queue.append((f"{enclosing}.{variable}", cell.cell_contents))
        if is_own:
            # Bytecode differs between versions of Python, so the source stands for it if it can.
            place = self._sources.place_of(code)
            defaults = function.__defaults__, function.__kwdefaults__, vars(function)
            self._queue.append((f"{name} code", code if place is None else place))
            self._queue.append((f"{name} defaults", defaults))
            self._add_names(code, namespace)
        return self._numbered(name)

    def _add_names(self, code: CodeType, namespace: dict[str, Any]) -> None:
        """Add the globals that a function reads and the modules that it imports."""
        for part in nested_code(code):
            self._used_names.update(part.co_names)
            for constant in part.co_consts:
                self._add_path(constant)
            steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
            loads = (step for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
            self._add_globals(namespace, (step.argval for step in loads))
            for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    module, package = "." * level.argval + step.argval, namespace.get("__package__")
                    self._add_imports(absolute_names(module, members.argval or (), package or ""))

    def _add_imports(self, names: Iterable[str]) -> None:
        """Add the source of each named module, and its variables if it has been imported."""
        for name in names:
            self._sources.add(name)
            if name in sys.modules:
                self._label(sys.modules[name])

    def _add_globals(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        """Queue each of the named globals of a module that has not been queued before."""
        for name in sorted(namespace.keys() & names):
            if (id(namespace), name) not in self._globals_seen and name != "__builtins__":
                self._globals_seen.add((id(namespace), name))
                self._queue.append((f"{namespace.get('__name__')}.{name}", namespace[name]))


def _is_method(value: Any) -> bool:
    return isinstance(value, FunctionType | staticmethod | classmethod | property)


def _array_content(array: "np.ndarray[Any, Any]") -> Any:
    """Return what stands for an array's elements: its fields, its objects or its bytes' hash."""
    if array.dtype.names:  # The padding between the fields holds arbitrary bytes.
        return [array[name] for name in array.dtype.names]
    if array.dtype.kind in "OT":
        return array.ravel().tolist()
    return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data).digest()
