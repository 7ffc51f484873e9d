"""Builds the parts of a run that the config chooses by `_target_`, and explains bad settings."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hydra.utils import get_class, instantiate
from pydantic import (
    BaseModel,
    ValidationError,
)

from fairicl.errors import UsageError

Schema = TypeVar("Schema", bound=BaseModel)


def component_builder(key: str, base: type[BaseModel]) -> Callable[[Any], Any]:
    def build(node: Any) -> Any:
        if not isinstance(node, Mapping):
            return node
        target = node.get("_target_")
        try:
            kind = get_class(str(target))
        except (ImportError, ValueError):
            raise UsageError(f"{key}._target_={target}: there is no such class.") from None
        # Saved classifiers name their classes too, and opening one must not call anything else.
        if not issubclass(kind, base):
            raise UsageError(f"{key}._target_={target} is not a subclass of {base.__name__}.")
        make = instantiate({"_target_": target, "_partial_": True})
        try:
            return make(**{name: value for name, value in node.items() if name != "_target_"})
        except ValidationError as error:
            raise UsageError(_explain(error, key)) from None

    return build


def with_target(component: BaseModel) -> dict[str, Any]:
    kind = type(component)
    return {
        "_target_": f"{kind.__module__}.{kind.__qualname__}",
        **component.model_dump(mode="json"),
    }


def validate(schema: type[Schema], values: Mapping[str, Any], key: str = "") -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise UsageError(_explain(error, key)) from None


def _explain(error: ValidationError, prefix: str) -> str:
    """The first fault, in the words of the command line."""
    fault = error.errors()[0]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, UsageError):
        return str(cause)
    # Pydantic puts the members of a union, such as `tuple[str, ...]`, in the path.
    path = [str(part) for part in fault["loc"] if "[" not in str(part)]
    key = ".".join(filter(None, [prefix, *path]))
    if fault["type"] == "extra_forbidden":
        # The value is left out: it may be a key, given where none belongs.
        return f"{key} is not a setting. Remove it; `--cfg job` lists the settings."
    if fault["type"] == "missing":
        return f"{key} is not set. Add {key}=..."
    if cause is not None:
        return f"{key}: {cause}"
    need = fault["msg"].replace("Input should", "must").replace("a valid integer", "a whole number")
    need = need.replace("greater than or equal to", "at least").partition(", unable")[0]
    return (
        f"{key}={fault['input']} will not do: it {need}."
        if need.startswith("must")
        else (f"{key}={fault['input']} will not do. {need}.")
    )
