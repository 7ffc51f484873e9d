"""Builds the parts of a run that a config chooses by `_target_`, and explains bad settings.

A `_target_` is the dotted path of a class: one of fairicl's, one of an installed library's, or a
plug-in, which is a class in the user's working folder or in their config folder.
"""

import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fairicl.errors import UsageError, suggest
from fairicl.words import clip, listed

Schema = TypeVar("Schema", bound=BaseModel)

MOVED_CLASSES = {
    "fairicl.retrieval.chance.RandomRetriever": "fairicl.retrieval.random.RandomRetriever",
}
"""The present path of each class that stored files and copied configs name by an older path."""

_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8

_config_folders: list[Path] = []
_added_to_path: list[str] = []
_searched_first: list[str] = []


def component_builder(key: str, base: type[BaseModel]) -> Callable[[Any], Any]:
    """Return a pydantic validator that turns a config node into an instance of `base`.

    The node's `_target_` names the class, and its other keys are the class's fields. A value that
    is not a mapping, such as a part that is already built, is returned unchanged.

    Args:
        key: The node's key in the config, such as "model". Error messages name it.
        base: The class that the `_target_` must be a subclass of.
    """

    def build(node: Any) -> Any:
        if not isinstance(node, Mapping):
            return node
        target = node.get("_target_")
        part_class = load_class(key, target)
        # Saved classifiers name their classes too, and opening one must not call anything else.
        if not issubclass(part_class, base):
            raise UsageError(f"{key}._target_={target} is not a subclass of {base.__name__}.")
        if inspect.isabstract(part_class):
            missing = listed(sorted(part_class.__abstractmethods__), None)
            raise UsageError(
                f"{key}._target_={target} is incomplete. Define {missing} in the class."
            )
        try:
            return part_class(**{name: node[name] for name in node if name != "_target_"})
        except ValidationError as error:
            raise UsageError(_explain(error, key)) from None

    return build


def with_target(component: BaseModel) -> dict[str, Any]:
    """Return a part as the JSON-ready config node that `component_builder` builds it from."""
    part_class = type(component)
    return {
        "_target_": f"{part_class.__module__}.{part_class.__qualname__}",
        **component.model_dump(mode="json"),
    }


def validate(schema: type[Schema], values: Mapping[str, Any], key: str = "") -> Schema:
    """Return `values` as an instance of `schema`, or raise a `UsageError` about the first fault.

    `key` is where the values lie in the config. The message puts it before the field's name.
    """
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise UsageError(_explain(error, key)) from None


def recorded(value: Any) -> Any:
    """Return a setting's value as a run's files hold it, with each object as `module:name`."""
    value = to_builtin_types(value)
    if isinstance(value, dict):
        return {name: recorded(item) for name, item in value.items()}
    if isinstance(value, list):
        return [recorded(item) for item in value]
    if is_plain(value):
        return value
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def to_builtin_types(value: Any) -> Any:
    """Convert paths, tuples, sets, and NumPy's and pandas' values to strings, lists and numbers."""
    if isinstance(value, Mapping):
        return {to_builtin_types(name): to_builtin_types(item) for name, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(to_builtin_types, value), key=str)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [to_builtin_types(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return to_builtin_types(value.tolist()) if hasattr(type(value), "tolist") else value


def is_plain(value: Any) -> bool:
    """Return whether a value is of a type that YAML holds, and not an object such as a function."""
    return value is None or isinstance(value, str | int | float | list | dict)


def load_class(key: str, target: object) -> type[Any]:
    """Import and return the class that the config node at `key` names by its `_target_`.

    Raises `UsageError` if the target is not a class, or for any of `load_object`'s reasons.
    """
    if target is None:
        raise UsageError(f"{key}._target_ is not set. Add +{key}._target_=MODULE.CLASS.")
    part_class = load_object(f"{key}._target_", target)
    if not isinstance(part_class, type):
        raise UsageError(
            f"{key}._target_={target} is a {type(part_class).__name__}, and must be a class."
        )
    return part_class


def load_object(key: str, target: object) -> Any:
    """Import and return the class or function at the dotted path `target`, which `key` is set to.

    Importing runs the module's code, so check that a stored path is trusted beforehand.

    Raises:
        UsageError: If there is no such module, if the module has no such name, or if the module
            raised an exception as it was imported. The message says which.
    """
    setting = f"{key}={target}"
    names = MOVED_CLASSES.get(str(target), str(target)).split(".")
    if len(names) < 2 or not all(name.isidentifier() for name in names):
        raise UsageError(f"{setting} must be MODULE.CLASS, such as mine.Mine for Mine in mine.py.")
    if names[0] != "fairicl":
        add_user_folders_to_path()
    try:
        module, attributes = _import_longest_prefix(names)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"{setting} could not be imported. {describe_user_error(error)}"
        ) from error
    if module is None:
        folders = listed(map(str, _user_folders()), None)
        raise UsageError(
            f"{setting}: there is no module named {names[0]!r}. It was looked for among the "
            f"installed libraries and in {folders}. Put {names[0]}.py there, or check the name."
        )
    try:
        return reduce(getattr, attributes, module)
    except AttributeError:
        raise UsageError(f"{setting}: {_describe_missing(module, attributes)}") from None


def set_config_folders(folders: Iterable[Path]) -> None:
    """Record the user's config folders, so that plug-ins are looked for there too."""
    _config_folders[:] = folders


def add_user_folders_to_path() -> None:
    """Make the modules in the working folder and in the config folders importable.

    The folders go at the end of `sys.path`, so that a user's file never hides an installed
    library. They replace the folders that an earlier call added.
    """
    _forget_earlier_working_folder()
    sys.path[:] = [entry for entry in sys.path if entry not in _added_to_path]
    entries = ["", *map(str, _config_folders)]  # To Python, "" is the working folder.
    _added_to_path[:] = [entry for entry in entries if entry not in sys.path]
    sys.path.extend(_added_to_path)
    importlib.invalidate_caches()  # A notebook may have written the file a moment ago.


def search_working_folder_first() -> None:
    """Put the working folder at the front of `sys.path`, where a user's function is looked for."""
    _forget_earlier_working_folder()
    if (here := str(Path.cwd())) not in sys.path:
        _searched_first.append(here)
        sys.path.insert(0, here)


def _forget_earlier_working_folder() -> None:
    """Keep a process that moves between projects from importing from the one that it left."""
    left = set(_searched_first) - {str(Path.cwd())}
    sys.path[:] = [entry for entry in sys.path if entry not in left]
    _searched_first[:] = set(_searched_first) - left


def _user_folders() -> list[Path]:
    return list(dict.fromkeys([Path.cwd(), *_config_folders]))


def _import_longest_prefix(names: list[str]) -> tuple[ModuleType | None, list[str]]:
    """Import as much of a dotted path as names a module. Return it and the remaining names.

    Unlike `pkgutil.resolve_name`, this lets an `ImportError` from inside a module through.
    """
    module = None
    for length in range(1, len(names)):
        name = ".".join(names[:length])
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name != name:
                raise
            return module, names[length - 1 :]
    return module, names[-1:]


def _describe_missing(module: ModuleType, attributes: list[str]) -> str:
    """Say that a module lacks a class or a submodule, and point to the likely fix."""
    package = module.__name__.partition(".")[0]
    in_user_folder = PathFinder.find_spec(package, [str(folder) for folder in _user_folders()])
    user_file = in_user_folder.origin if in_user_folder else None
    if user_file and user_file != getattr(sys.modules[package], "__file__", None):
        return (
            f"another module is already named {package!r}, so {user_file} is not read. "
            "Rename your module."
        )
    if len(attributes) > 1 and not hasattr(module, attributes[0]):
        return f"there is no module named '{module.__name__}.{attributes[0]}'. Check the name."
    defined = [
        name
        for name, value in vars(module).items()
        if (isinstance(value, type) or inspect.isfunction(value))
        and value.__module__.startswith(module.__name__)
    ]
    hint = suggest(attributes[-1], defined) if defined else "The module defines no class."
    return f"there is no such class in {module.__name__}. {hint}"


def describe_user_error(error: BaseException) -> str:
    """Give an exception's type and message, and the line of the plug-in that led to it."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {type(error).__name__}: {error.msg}"
    machinery = (f"{Path(__file__).parent}{os.sep}", importlib.__file__, "<frozen ")
    frames = traceback.extract_tb(error.__traceback__)
    frames_inside = [frame for frame in frames if not frame.filename.startswith(machinery)]
    user_frames = [frame for frame in frames_inside if _is_user_file(Path(frame.filename))]
    message = f"{type(error).__name__}: {clip(_without_keys(str(error)), 500)}"
    if not frames_inside:
        return message
    frame = user_frames[-1] if user_frames else frames_inside[0]
    return f"{frame.filename}, line {frame.lineno}: {message}"


def _is_user_file(file: Path) -> bool:
    """Return whether a file is in one of the user's folders, and not in a library kept there."""
    if "site-packages" in file.parts or file.is_relative_to(Path(__file__).parent):
        return False
    return any(file.is_relative_to(folder) for folder in _user_folders())


def _without_keys(text: str) -> str:
    """Hide the value of each environment variable whose name suggests a secret."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _MIN_SECRET_LENGTH:
            text = text.replace(value, "[key]")
    return text


def _explain(error: ValidationError, prefix: str) -> str:
    """Describe the first fault that pydantic found, naming its key as the command line does."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, UsageError):
        return str(cause)
    # Pydantic puts the members of a union, such as `tuple[str, ...]`, in the path.
    path = [str(part) for part in fault["loc"] if "[" not in str(part)]
    key = ".".join(filter(None, [prefix, *path]))
    if fault["type"] == "extra_forbidden":
        # The value is left out: it may be an API key, given where none belongs.
        return f"{key} is not a setting. Remove it; `--cfg job` lists the settings."
    if fault["type"] == "missing":
        return f"{key} is not set. Add {key}=..."
    if cause is not None:
        return f"{key}: {cause}"
    requirement = (
        fault["msg"]
        .replace("Input should", "must")
        .replace("a valid integer", "a whole number")
        .replace("greater than or equal to", "at least")
        .partition(", unable")[0]
    )
    if requirement.startswith("must"):
        return f"{key}={fault['input']} will not do: it {requirement}."
    return f"{key}={fault['input']} will not do. {requirement}."
