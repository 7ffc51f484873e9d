"""Writes docs/configuration.md, the reference of config keys, from the schema and conf/.

    python -m scripts.config_reference

The YAML files in conf/ say which keys exist, and give their defaults. A key's type comes from its
pydantic field, and its description from that field's docstring or from the `Attributes:` section of
its class. An option's description is the comment at the top of its file.
"""

import inspect
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import griffe
import jinja2
import yaml
from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from fairicl.components import load_class
from fairicl.config.faults import flatten
from fairicl.config.schema import Config

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "configuration.md"
TEMPLATE = Path(__file__).with_name("config_reference.md.jinja")

SECTIONS = (
    *("model", "data", "split", "fairness", "rule", "prompt", "reply", "retriever", "demos"),
    *("swap", "rank", "mitigation", "gate", "protocol", "experiment"),
)
"""The order of the page's sections. A section that is not listed here comes after these."""

DERIVED_FIELDS = {
    *("frame", "candidates", "named", "optional_groups", "wanted", "long_context"),
    *("code_hash", "found_code", "frames", "former_url", "blocked_by_url", "retriever.listed"),
    *("swapped_name", "has_name_slot", "cross_columns", "document_column", "is_ranked", "half"),
}
"""The schema's fields that fairicl fills in by itself, and that are therefore not config keys.
A name with no dot stands for every field of that name."""

KEYS_OUTSIDE_THE_SCHEMA = {"default_protocol", "default_protocol_data", "hydra"}
"""The keys of conf/config.yaml that are read during composition. The template describes them."""

_GLOBAL_PACKAGE = "# @package _global_"
_IDENTIFYING_KEYS = ("_target_", "name")
"""Every option has these keys, so the template describes them once."""
_TYPE_WORDS = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true` or `false`",
    "object": "mapping",
}
_LIMIT_WORDS = {
    "minimum": "at least",
    "exclusiveMinimum": "above",
    "maximum": "at most",
    "exclusiveMaximum": "below",
}


class Undocumented(Exception):
    """Raised when a key or an option has no description, or would be missing from the page."""


@dataclass(frozen=True)
class Option:
    """Holds one YAML file of a config group.

    Attributes:
        name: The name that chooses the file, as in `model=gpt4`.
        description: The comment at the top of the file.
        values: The keys that the file sets within its own group.
        other_settings: What the file sets elsewhere, by dotted key or by config group.
        extends: Whether the file starts from another option of its group.
    """

    name: str
    description: str
    values: dict[str, Any]
    other_settings: dict[str, Any]
    extends: bool


@dataclass(frozen=True)
class Key:
    """Holds one meaning of a config key.

    Attributes:
        name: The dotted key.
        type: The values that it takes, in words.
        description: What the key does, as Markdown.
        defaults: The default under each option that has the key. Outside a group, the option is "".
    """

    name: str
    type: str
    description: str
    defaults: dict[str, str]

    @property
    def options_by_default(self) -> dict[str, list[str]]:
        """Return the options that have each default, with the commonest default first."""
        options = defaultdict(list)
        for option, default in self.defaults.items():
            options[default].append(option)
        return dict(sorted(options.items(), key=lambda item: -len(item[1])))


@dataclass(frozen=True)
class Section:
    """Holds a config group, or a set of keys with one prefix such as `gate`.

    Attributes:
        name: The group's name, or the prefix.
        description: What the section is for. It is empty for a group that the schema lacks.
        default: The option that conf/config.yaml chooses, if there is one.
        options: The group's options, if the section is a group.
        meanings: Each key's meanings. A key has several if its options describe it differently.
    """

    name: str
    description: str
    default: str | None
    options: list[Option]
    meanings: dict[str, list[Key]]


def render(conf: Path = ROOT / "conf") -> str:
    """Return the page for a config folder, or raise `Undocumented` if it would be incomplete."""
    primary = yaml.safe_load((conf / "config.yaml").read_text("utf-8"))
    chosen = _choices(primary.pop("defaults"))
    groups = {
        folder.name: [_read_option(file) for file in sorted(folder.glob("*.yaml"))]
        for folder in sorted(conf.glob("*/"))
    }
    nested = [name for name in primary if _nested_classes(Config.model_fields.get(name))]
    top_level = [name for name in primary if name not in {*nested, *KEYS_OUTSIDE_THE_SCHEMA}]
    _require_same_keys(Config, {*groups, *nested, *top_level} - {"experiment"}, "")

    sections = [_group(name, options, chosen.get(name)) for name, options in groups.items()]
    for name in nested:
        [schema] = _nested_classes(Config.model_fields[name])
        _require_same_keys(schema, set(primary[name]), f"{name}.")
        keys = _keys(schema, primary[name], f"{name}.", "")
        sections.append(Section(name, describe(Config, name), None, [], _merge(keys)))
    order = {name: position for position, name in enumerate(SECTIONS)}
    sections.sort(key=lambda section: order.get(section.name, len(order)))

    environment = jinja2.Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"code": lambda text: f"`{text}`", "written": written}
    return environment.from_string(TEMPLATE.read_text("utf-8")).render(
        top_level=_merge(_keys(Config, {name: primary[name] for name in top_level}, "", "")),
        sections=sections,
        protocols=groups["protocol"],
        primary=primary,
    )


def describe(schema: type[BaseModel], field: str) -> str:
    """Return a field's description, from the nearest class of the schema that has one."""
    for owner in schema.__mro__:
        if owner.__module__.startswith("fairicl.") and (text := _descriptions(owner).get(field)):
            return _as_markdown(text)
    raise Undocumented(f"{schema.__name__}.{field} has no description. Give the field a docstring.")


def written(value: Any) -> str:
    """Return a value as YAML writes it on one line."""
    if isinstance(value, str) and re.fullmatch(r"\$\{.*\}|\?\?\?", value):
        return value  # These are OmegaConf's own syntax, and need no quotes.
    if isinstance(value, str) and "\n" in value:
        return json.dumps(value)
    as_list = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=sys.maxsize)
    return as_list.strip()[1:-1]


@cache
def _descriptions(owner: type) -> dict[str, str]:
    """Return the descriptions that one class gives its attributes, without inherited ones."""
    file = Path(inspect.getfile(owner))
    documented = griffe.visit(owner.__module__, file, file.read_text("utf-8"))[owner.__name__]
    sections = documented.docstring.parse("google", warnings=False) if documented.docstring else []
    descriptions = {
        attribute.name: attribute.description
        for section in sections
        if section.kind is griffe.DocstringSectionKind.attributes
        for attribute in section.value
    }
    for name, member in documented.members.items():
        if member.is_attribute and member.docstring:
            descriptions[name] = member.docstring.value
    return descriptions


def _as_markdown(text: str) -> str:
    """Put a description on one line, and turn a path such as docs/data.md into a link."""

    def link(match: re.Match[str]) -> str:
        lines = (PAGE.parent / match["file"]).read_text("utf-8").splitlines()
        title = next(line.removeprefix("# ") for line in lines if line.startswith("# "))
        return f"[{title}]({match['target']})"

    path = r"\bdocs/(?P<target>(?P<file>[\w-]+\.md)(#[\w-]+)?)"
    return re.sub(path, link, " ".join(text.split()))


def _choices(defaults: list[Any]) -> dict[str, Any]:
    """Return the option that a defaults list chooses for each group."""
    entries = [entry for entry in defaults if isinstance(entry, dict)]
    return {
        group.removeprefix("override /"): option
        for entry in entries
        for group, option in entry.items()
    }


def _read_option(file: Path) -> Option:
    """Read one file of a config group."""
    group, text = file.parent.name, file.read_text("utf-8")
    header = list(takewhile(lambda line: line.startswith("#"), text.splitlines()))
    comment = " ".join(line.lstrip("#") for line in header if line != _GLOBAL_PACKAGE)
    if not comment.strip():
        raise Undocumented(f"{group}={file.stem} has no description. Start {file} with a comment.")
    content = yaml.safe_load(text)
    defaults = content.pop("defaults", [])
    other_settings = {}
    if _GLOBAL_PACKAGE in header:
        own = content.pop(group, None)
        other_settings = _choices(defaults) | flatten(content)
        content = own if isinstance(own, dict) else {}
    extends = any(isinstance(entry, str) and entry != "_self_" for entry in defaults)
    return Option(file.stem, _as_markdown(comment), content, other_settings, extends)


def _group(name: str, options: list[Option], default: str | None) -> Section:
    """Return a config group's section. An option that extends another adds no defaults to it."""
    keys: list[Key] = []
    schemas = []
    for option in options:
        if option.values and not option.extends:
            schema = _schema_of(name, option)
            schemas.append(schema)
            keys += _keys(schema, option.values, f"{name}.", option.name)
    # The schema may have keys that no file declares. Hydra takes those after a plus sign.
    on_page = {key.name for key in keys}
    for schema in schemas:
        for field in schema.model_fields:
            if f"{name}.{field}" not in on_page:
                added = list(_keys(schema, {field: _default(schema, field)}, f"{name}.", ""))
                keys += [replace(key, description=_needs_plus(key)) for key in added]
                on_page |= {key.name for key in added}
    description = describe(Config, name) if name in Config.model_fields else ""
    return Section(name, description, default, options, _merge(keys))


def _needs_plus(key: Key) -> str:
    """Return the description of a key that no option's file declares."""
    return f"{key.description} No option's file has this key, so add it as `+{key.name}=VALUE`."


def _schema_of(group: str, option: Option) -> type[BaseModel]:
    """Return the class that an option's `_target_` names, or else the first that has its keys."""
    if "_target_" in option.values:
        return load_class(group, option.values["_target_"])
    for schema in _classes_in(Config.model_fields[group].annotation):
        if option.values.keys() <= schema.model_fields.keys():
            return schema
    raise Undocumented(f"{group}={option.name} has a key that the schema lacks.")


def _require_same_keys(schema: type[BaseModel], keys: set[str], prefix: str) -> None:
    """Raise `Undocumented` unless conf/config.yaml and the schema have the same keys."""
    fields = {name for name in schema.model_fields if name not in DERIVED_FIELDS}
    if unmatched := sorted(prefix + name for name in fields ^ keys):
        raise Undocumented(f"Only one of conf/ and the schema has {', '.join(unmatched)}.")


def _keys(
    schema: type[BaseModel], values: Mapping[str, Any], prefix: str, option: str
) -> Iterator[Key]:
    """Yield a key for each value, followed by the keys of any schema that is nested under it."""
    for name, value in values.items():
        is_identifying = prefix.count(".") == 1 and name in _IDENTIFYING_KEYS
        if is_identifying or {name, prefix + name} & DERIVED_FIELDS:
            continue
        field = schema.model_fields[name]
        nested = _nested_classes(field)
        # The nested keys have the defaults, so a mapping's own default would only repeat them.
        shown = "" if nested and isinstance(value, dict) else written(value)
        yield Key(prefix + name, _type_of(field), describe(schema, name), {option: shown})
        for inner in nested:
            is_by_name = get_origin(field.annotation) is dict
            given = value if isinstance(value, dict) and not is_by_name else {}
            inner_values = {key: given.get(key, _default(inner, key)) for key in inner.model_fields}
            inner_prefix = f"{prefix}{name}.NAME." if is_by_name else f"{prefix}{name}."
            yield from _keys(inner, inner_values, inner_prefix, option)


def _default(schema: type[BaseModel], name: str) -> Any:
    """Return a field's own default as plain values, or None if it has none."""
    field = schema.model_fields[name]
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return TypeAdapter(Any).dump_python(default, mode="json")


def _merge(keys: Iterable[Key]) -> dict[str, list[Key]]:
    """Group keys by name, and join those that several options describe in the same way."""
    joined: dict[tuple[str, str, str], Key] = {}
    for key in keys:
        joined.setdefault((key.name, key.type, key.description), key).defaults.update(key.defaults)
    meanings = defaultdict(list)
    for key in joined.values():
        meanings[key.name].append(key)
    return dict(sorted(meanings.items()))


def _classes_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield each pydantic class that a type annotation mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _classes_in(argument)


def _nested_classes(field: FieldInfo | None) -> list[type[BaseModel]]:
    """Return the schemas of a field's own keys. An abstract class leaves its keys to the user."""
    classes = _classes_in(field.annotation) if field else ()
    return [schema for schema in classes if not inspect.isabstract(schema)]


def _type_of(field: FieldInfo) -> str:
    """Return the values that a field takes, in words."""
    if any(_classes_in(field.annotation)):
        return "mapping"
    annotation = Annotated[field.annotation, None, *field.metadata]
    return _type_in_words(TypeAdapter(annotation).json_schema())


def _type_in_words(schema: Mapping[str, Any]) -> str:
    """Describe a JSON Schema. Null is left out, since it only means that a key is not set."""
    if "anyOf" in schema:
        members = [member for member in schema["anyOf"] if member.get("type") != "null"]
        return ", or ".join(dict.fromkeys(map(_type_in_words, members)))
    if "enum" in schema or "const" in schema:
        *others, last = (f"`{written(value)}`" for value in schema.get("enum") or [schema["const"]])
        return f"{', '.join(others)} or {last}" if others else last
    if schema.get("type") == "array":
        item = schema["items"]
        return f"list, each item of which is {_type_in_words(item)}" if "enum" in item else "list"
    bounds = {key: schema[key] for key in _LIMIT_WORDS if key in schema}
    if "exclusiveMinimum" in bounds:
        bounds.pop("minimum", None)
    limits = [f"{_LIMIT_WORDS[key]} {bound:,}" for key, bound in bounds.items()]
    kind = _TYPE_WORDS.get(schema.get("type", "string"), "mapping")
    return f"{kind}, {' and '.join(limits)}" if limits else kind


if __name__ == "__main__":
    try:
        PAGE.write_text(render(), "utf-8")
    except Undocumented as error:
        sys.exit(str(error))
