"""Settings as users give them: `key=value` text, or Python values that never become text."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import OverrideParseException

from fairicl.config.environment import without_secrets
from fairicl.config.keys import key_of
from fairicl.data.settings import in_quotes, literal, written
from fairicl.data.settings import override as as_override
from fairicl.errors import UsageError

_STRUCTURE = re.compile(r"""[\[{'"]|(glob|range|choice|sort|shuffle)\(""")
# Hydra's grammar lacks these: every letter beyond ASCII, some symbols, and an apostrophe
# that neither opens nor closes a value.
_FOREIGN = re.compile(r"[^\t -~]|[<>!#&;^`]|(?<![=\[{(,:\s\\])'(?![\]}),\s]|$)")
_MASKED = re.compile(r"__u([0-9a-f]+)__")


@dataclass(frozen=True)
class Setting:
    text: str
    """As on the command line."""
    direct: bool = False
    """Whether `value` goes straight into the config. If not, Hydra reads `text`."""
    value: Any = None
    sweep: "tuple[Setting, ...] | None" = None
    """One setting for each value that is swept over."""

    @property
    def key(self) -> str:
        return key_of(self.text)

    @property
    def live(self) -> bool:
        """Whether the value is an object, such as a function, that no config file could hold."""
        return not _is_plain(self.value)

    @property
    def of_hydra(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))


def latest(settings: Sequence[Setting]) -> list[Setting]:
    """Values and text reach the config by different ways, so only a key's last one is kept.

    An object leaves the choice of its group, whose file may set other defaults.
    """
    last = {one.key: one for one in settings}

    def stands(one: Setting, final: Setting) -> bool:
        return one is final or (not one.direct and (final.live or not final.direct))

    return [one for one in settings if stands(one, last[one.key])]


def from_text(override: str, loader: ConfigLoader) -> Setting:
    """Hydra's grammar, widened to names such as `Données (1).csv`, `>50K` and `[salário]`."""
    parser = OverridesParser.create(loader)
    key, equals, value = override.partition("=")
    masked = _FOREIGN.sub(lambda found: f"__u{ord(found[0]):x}__", override)
    tries = [override, masked]
    # A comma may mean a sweep, and a bracket a list. Anything else can only be one piece of text.
    if value and "," not in value and not _STRUCTURE.match(value):
        tries.insert(1, f"{key}={in_quotes(value)}")
        tries.append(f"{masked.partition('=')[0]}={in_quotes(value)}")
    for text in tries:
        try:
            [parsed] = parser.parse_overrides([text])
        except OverrideParseException:
            continue
        if text != override and _MASKED.search(text):
            if parsed.is_delete() or not equals:
                break
            return _unmasked(override, parsed, parser)
        if not parsed.is_sweep_override():
            return Setting(text)
        return Setting(text, sweep=tuple(Setting(f"{key}={one}") for one in _choices(parsed)))
    raise UsageError(
        f"Cannot read the override {key!r}. Write key=value and close each bracket. Quote text "
        f"that holds a comma or a bracket: {as_override(key, 'a, b')} or, in a list, "
        f"{as_override(key, ['a (b)', 'c'])}."
    )


def _choices(parsed: Override) -> Iterator[str]:
    if not parsed.is_discrete_sweep():
        raise UsageError(f"A sweep is a grid: list the values of {parsed.key_or_group} as a,b,c.")
    return parsed.sweep_string_iterator()


def _unmasked(override: str, parsed: Override, parser: OverridesParser) -> Setting:
    key = override.partition("=")[0]

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {plain(name): plain(one) for name, one in value.items()}
        if isinstance(value, list):
            return [plain(one) for one in value]
        if isinstance(value, str):
            return _MASKED.sub(lambda found: chr(int(found[1], 16)), value)
        return value

    def setting(one: Override) -> Setting:
        value = plain(one.value())
        text = f"{key}={written(value)}"
        try:
            parser.parse_overrides([text])
        except OverrideParseException:
            # Quotes do not help a key, or a name in a map.
            return Setting(text, direct=True, value=value)
        return Setting(text)

    if not parsed.is_sweep_override():
        return setting(parsed)
    each = parser.parse_overrides([f"key={one}" for one in _choices(parsed)])
    return Setting(override, direct=True, sweep=tuple(map(setting, each)))


def from_values(values: Mapping[str, Any], loader: ConfigLoader) -> Iterator[Setting]:
    """A key is dotted or nested. A group's value names an option; any other is taken as it is."""
    for key, value in values.items():
        if not isinstance(key, str):
            raise UsageError(f"A setting's name is text, such as 'data.label', not {key!r}.")
        if isinstance(value, Mapping) and "." not in key:
            yield from from_values({f"{key}.{name}": one for name, one in value.items()}, loader)
        elif without_secrets([f"{key}={recorded(value)}"]):
            yield _from_value(key, value, loader)


def sweep_of(key: str, values: Any, loader: ConfigLoader) -> Setting:
    if isinstance(values, str | Mapping) or not hasattr(values, "__iter__"):
        raise UsageError(f"Give the values to sweep over as a list: sweep={{{key!r}: [...]}}.")
    each = tuple(_from_value(key, value, loader) for value in values)
    if key.startswith("hydra") or len(without_secrets([one.text for one in each])) < len(each):
        raise UsageError(f"{key} covers the whole sweep. Give it one value.")
    text = f"{key}={','.join(one.text.partition('=')[2] for one in each)}"
    return Setting(text, direct=not each or any(one.direct for one in each), sweep=each)


def _from_value(key: str, value: Any, loader: ConfigLoader) -> Setting:
    value = _plain(value)
    text = f"{key}={written(literal(recorded(value)))}"
    group = "." not in key and loader.get_group_options(key.lstrip("+"))
    if group and isinstance(value, list):
        raise UsageError(
            f"{key} takes one option. For several, call multirun with sweep={{{key!r}: {value}}}."
        )
    return Setting(text) if group and _is_plain(value) else Setting(text, direct=True, value=value)


def _plain(value: Any) -> Any:
    """Paths, tuples and NumPy's and pandas' values, as the built-in types that they stand for."""
    if isinstance(value, Mapping):
        return {_plain(name): _plain(one) for name, one in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [_plain(one) for one in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return _plain(value.tolist()) if hasattr(type(value), "tolist") else value


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float | list | dict)


def recorded(value: Any) -> Any:
    """The value for a run's files, with each live object's name in its place."""
    value = _plain(value)
    if isinstance(value, dict):
        return {name: recorded(one) for name, one in value.items()}
    if isinstance(value, list):
        return [recorded(one) for one in value]
    if _is_plain(value):
        return value
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"
