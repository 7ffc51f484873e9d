"""Finds, hashes and imports the user's own Python modules.

A module is the user's own unless it belongs to Python, to fairicl or to an installed library.
"""

import ast
import hashlib
import importlib
import importlib.util
import pkgutil
import py_compile
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType
from typing import Any

from fairicl.components import search_working_folder_first
from fairicl.messages import digest

_DYNAMIC_IMPORTS = {"import_module", "__import__", "spec_from_file_location", "run_path"}

_imported_sources: dict[str, tuple[Path, bytes]] = {}
"""Each module's file and source when it was last imported, since a notebook outlives edits."""


class Sources:
    """Holds the source of some of the user's modules, and of the user's modules that they import.

    The modules are read and not run. An import counts wherever it is written, even in a function.

    Args:
        package: A top-level package that is the user's own even if it is installed as a library is.
    """

    def __init__(self, package: str = "") -> None:
        self.modules: dict[str, tuple[Path, bytes]] = {}
        """Each module's file and source. A module comes after those that it imports."""
        self._package = "" if package in sys.stdlib_module_names else package
        self._visited: set[str] = set()

    @property
    def hash(self) -> str:
        """Return a hash of the modules' names and sources."""
        hashes = (
            f"{name} {hashlib.sha256(source).hexdigest()}"
            for name, (_, source) in self.modules.items()
        )
        return digest(*sorted(hashes))[:16]

    def is_own(self, name: str, file: str | None) -> bool:
        """Say whether a module is the user's own. A notebook is, though it has no file."""
        package = name.partition(".")[0]
        if package in ("__main__", self._package):
            return True
        if package == "fairicl":
            return False
        return not _is_library(file) if file else package not in sys.stdlib_module_names

    def add(self, name: str) -> None:
        """Add a module, if it is the user's own, with its parent packages and its imports."""
        if name in self._visited or name == "__main__":
            return
        self._visited.add(name)
        if parent := name.rpartition(".")[0]:
            self.add(parent)
        spec = _find_spec(name)
        if not (spec and spec.has_location and spec.origin and self.is_own(name, spec.origin)):
            return
        file = Path(spec.origin)
        try:
            source = file.read_bytes().replace(b"\r\n", b"\n")
        except OSError:  # It is in a zip file, or is unreadable and will fail to import.
            return
        for imported in _imports(source, file, spec.parent or ""):
            self.add(imported)
        self.modules[name] = file, source

    def place_of(self, code: CodeType) -> int | None:
        """Return the position of a function's code in its file, if these sources define it."""
        for file, source in self.modules.values():
            if str(file) == code.co_filename:
                return _code_positions(source).get(code)
        return None

    def refresh_bytecode(self) -> None:
        """Make Python check these modules' cached bytecode by content.

        It otherwise checks the file's size and its time in seconds, and so misses a quick edit.
        """
        by_content = py_compile.PycInvalidationMode.CHECKED_HASH
        for file, _ in self.modules.values():
            with suppress(OSError, py_compile.PyCompileError):
                cached = Path(importlib.util.cache_from_source(str(file)))
                if importlib.util.source_hash(file.read_bytes()) not in cached.read_bytes()[:16]:
                    py_compile.compile(str(file), doraise=True, invalidation_mode=by_content)


def sources_of(name: str) -> Sources:
    """Return the sources behind `module:name`, which is looked for in the working folder too."""
    search_working_folder_first()
    importlib.invalidate_caches()
    module = name.partition(":")[0]
    sources = Sources(module.partition(".")[0])
    sources.add(module)
    return sources


def import_current(name: str) -> Any:
    """Import `module:name` as its files are now, reloading any that were edited since."""
    sources = sources_of(name)
    sources.refresh_bytecode()
    edited = False
    for module, current in sources.modules.items():
        # A later module may hold names that it took from an edited one.
        edited = edited or _imported_sources.get(module, current) != current
        if edited and module in sys.modules:
            importlib.reload(sys.modules[module])
    target = pkgutil.resolve_name(name)
    # They are looked for again, since a module may have added to the search path.
    _imported_sources.update(sources_of(name).modules)
    return target


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield the code, and that of every function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def absolute_names(module: str, members: Iterable[str], package: str) -> list[str]:
    """Return the modules that `from module import members` may import."""
    try:
        module = importlib.util.resolve_name(module, package)
    except ImportError:
        return []
    return [module, *(f"{module}.{member}" for member in members)]


def _find_spec(name: str) -> ModuleSpec | None:
    """Find a module. `importlib.util.find_spec` would run its parent packages to do so."""
    parent, path = name.rpartition(".")[0], None
    if parent:
        outer = _find_spec(parent)
        if not (outer and (path := outer.submodule_search_locations)):
            return None
    for finder in sys.meta_path:
        with suppress(ImportError, ValueError, AttributeError):
            # A namespace package inside another asks for its parent among the imported modules.
            try:
                spec = finder.find_spec(name, path and list(path))
            except KeyError:
                spec = ModuleSpec(name, None, is_package=True)
                folders = (Path(folder, name.rpartition(".")[2]) for folder in path or ())
                spec.submodule_search_locations = [str(folder) for folder in folders]
            if spec:
                return spec
    return None


@cache
def _is_library(file: str) -> bool:
    """Say whether a file belongs to Python or to an installed package."""
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    path = Path(file).resolve()
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    # On Windows the list also holds the environment's own folder, which may be the project's.
    return any(path.is_relative_to(Path(home).resolve()) for home in homes if home != sys.prefix)


def _imports(source: bytes, file: Path, package: str) -> Iterator[str]:
    """Yield the name of each module that a source file may import."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # A compiled extension, or a file that will not import.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from absolute_names(module, (alias.name for alias in node.names), package)
        elif isinstance(node, ast.Call) and _called_name(node) in _DYNAMIC_IMPORTS:
            yield from _dynamic_imports(node, file, package)


def _called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _dynamic_imports(call: ast.Call, file: Path, package: str) -> Iterator[str]:
    """Yield the module that a call names or, if it computes the name, all that it may mean."""
    texts = [node.value for node in ast.walk(call) if isinstance(node, ast.Constant)]
    names = [text.rstrip(".") for text in texts if isinstance(text, str) and text.strip(".")]
    named = [module for name in names for module in absolute_names(name, (), package)]
    yield from named
    literal = bool(call.args) and isinstance(call.args[0], ast.Constant)
    if literal and _called_name(call) in ("import_module", "__import__"):
        return
    folders = {f"{package}." if package else "": [str(file.parent)]}
    for name in named:
        if (spec := _find_spec(name)) and spec.submodule_search_locations:
            folders[f"{name}."] = list(spec.submodule_search_locations)
    for prefix, paths in folders.items():
        yield from (module.name for module in pkgutil.iter_modules(paths, prefix))


@lru_cache(256)
def _code_positions(source: bytes) -> dict[CodeType, int]:
    """Number a file's functions in a way that does not depend on the version of Python."""
    try:
        module = compile(source, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return {}
    # Newer versions of Python give a comprehension no code of its own.
    named = (c for c in nested_code(module) if c.co_name == "<lambda>" or "<" not in c.co_name)
    return {code: place for place, code in enumerate(named)}
