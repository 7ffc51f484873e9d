"""Reads settings as users give them: as `key=value` text, or as Python values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import OverrideParseException

from fairicl.components import is_plain, recorded, to_builtin_types
from fairicl.config.environment import without_secrets
from fairicl.config.keys import key_of
from fairicl.data.settings import in_quotes, literal, written
from fairicl.data.settings import override as as_override
from fairicl.errors import UsageError

_STARTS_STRUCTURE = re.compile(r"""[\[{'"]|(glob|range|choice|sort|shuffle)\(""")
# Hydra's grammar lacks these: every letter beyond ASCII, some symbols, and an apostrophe
# that neither opens nor closes a value.
_UNSUPPORTED_CHARACTER = re.compile(r"[^\t -~]|[<>!#&;^`]|(?<![=\[{(,:\s\\])'(?![\]}),\s]|$)")
_MASKED_CHARACTER = re.compile(r"__u([0-9a-f]+)__")


@dataclass(frozen=True)
class Setting:
    """Holds one key and the value, or the several values of a sweep, that the user gave it.

    Attributes:
        text: The setting as it is written on the command line.
        direct: Whether `value` is put straight into the config. If not, `text` is parsed.
        value: The Python value of a direct setting.
        sweep: One setting for each value that is swept over, or None for a single value.
    """

    text: str
    direct: bool = False
    value: Any = None
    sweep: "tuple[Setting, ...] | None" = None

    @property
    def key(self) -> str:
        """Return the dotted key, without any leading `+` or `~`."""
        return key_of(self.text)

    @property
    def holds_object(self) -> bool:
        """Return whether the value is an object, such as a function, that no YAML could hold."""
        return not is_plain(self.value)

    @property
    def is_for_hydra(self) -> bool:
        """Return whether the setting configures Hydra itself, and not the run."""
        return self.key.startswith(("hydra.", "hydra/"))


def texts_of(settings: Sequence[Setting]) -> list[str]:
    """Return the override of each setting that is not direct."""
    return [setting.text for setting in settings if not setting.direct]


def without_superseded(settings: Sequence[Setting]) -> list[Setting]:
    """Return the settings without those that a later setting of the same key replaces.

    Direct values are applied after all text, so without this an earlier value would beat a later
    text. Text before an object is kept: it chooses a group's option, whose file may set other
    defaults. Text before text is kept too, since Hydra applies both in order.
    """
    last_by_key = {setting.key: setting for setting in settings}

    def is_kept(setting: Setting) -> bool:
        last = last_by_key[setting.key]
        if setting is last:
            return True
        return not setting.direct and (last.holds_object or not last.direct)

    return [setting for setting in settings if is_kept(setting)]


def from_text(override: str, loader: ConfigLoader) -> Setting:
    """Parse an override by Hydra's grammar, widened to take `Données (1).csv` or `>50K`.

    Text that Hydra refuses is tried in quotes, and then with its unsupported characters masked.
    """
    parser = OverridesParser.create(loader)
    key, equals, value = override.partition("=")
    masked = _UNSUPPORTED_CHARACTER.sub(lambda match: f"__u{ord(match[0]):x}__", override)
    # A comma may mean a sweep, and a bracket a list. Anything else can only be one piece of text.
    if value and "," not in value and not _STARTS_STRUCTURE.match(value):
        masked_key, quoted = masked.partition("=")[0], in_quotes(value)
        attempts = [override, f"{key}={quoted}", masked, f"{masked_key}={quoted}"]
    else:
        attempts = [override, masked]
    for text in attempts:
        try:
            [parsed] = parser.parse_overrides([text])
        except OverrideParseException:
            continue
        if text != override and _MASKED_CHARACTER.search(text):
            if parsed.is_delete() or not equals:
                break
            return _from_masked(override, parsed, parser)
        if not parsed.is_sweep_override():
            return Setting(text)
        swept = tuple(Setting(f"{key}={choice}") for choice in _sweep_choices(parsed))
        return Setting(text, sweep=swept)
    raise UsageError(
        f"Cannot read the override {key!r}. Write key=value and close each bracket. Quote text "
        f"that holds a comma or a bracket: {as_override(key, 'a, b')} or, in a list, "
        f"{as_override(key, ['a (b)', 'c'])}."
    )


def _sweep_choices(parsed: Override) -> Iterator[str]:
    """Return each value of a sweep as text. An `interval()` has no such list, and is refused."""
    if not parsed.is_discrete_sweep():
        raise UsageError(f"A sweep is a grid: list the values of {parsed.key_or_group} as a,b,c.")
    return parsed.sweep_string_iterator()


def _from_masked(override: str, parsed: Override, parser: OverridesParser) -> Setting:
    """Return the setting for an override that Hydra could parse only with characters masked."""
    key = override.partition("=")[0]

    def setting_for(single: Override) -> Setting:
        value = _unmask(single.value())
        text = f"{key}={written(value)}"
        try:
            parser.parse_overrides([text])
        except OverrideParseException:
            # Quotes do not help a key, or a name in a map.
            return Setting(text, direct=True, value=value)
        return Setting(text)

    if not parsed.is_sweep_override():
        return setting_for(parsed)
    choices = parser.parse_overrides([f"key={choice}" for choice in _sweep_choices(parsed)])
    return Setting(override, direct=True, sweep=tuple(map(setting_for, choices)))


def _unmask(value: Any) -> Any:
    """Return a parsed value with its masked characters restored, at any depth."""
    if isinstance(value, dict):
        return {_unmask(name): _unmask(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_unmask(item) for item in value]
    if isinstance(value, str):
        return _MASKED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), value)
    return value


def from_values(values: Mapping[str, Any], loader: ConfigLoader) -> Iterator[Setting]:
    """Yield a setting for each value of a dict, whose keys may be dotted or nested.

    The value of a config group names one of its options. Any other value is taken as it is.
    """
    for key, value in values.items():
        if not isinstance(key, str):
            raise UsageError(f"A setting's name is text, such as 'data.label', not {key!r}.")
        if isinstance(value, Mapping) and "." not in key:
            yield from from_values({f"{key}.{name}": item for name, item in value.items()}, loader)
        elif without_secrets([f"{key}={recorded(value)}"]):
            yield _from_value(key, value, loader)


def sweep_of(key: str, values: Any, loader: ConfigLoader) -> Setting:
    """Return the setting that sweeps a key over a list of Python values."""
    if isinstance(values, str | Mapping) or not hasattr(values, "__iter__"):
        raise UsageError(f"Give the values to sweep over as a list: sweep={{{key!r}: [...]}}.")
    choices = tuple(_from_value(key, value, loader) for value in values)
    texts = [choice.text for choice in choices]
    # A store's URL with a password moves to one environment variable, so it cannot vary.
    if key.startswith("hydra") or without_secrets(texts) != texts:
        raise UsageError(f"{key} covers the whole sweep. Give it one value.")
    joined = ",".join(text.partition("=")[2] for text in texts)
    direct = not choices or any(choice.direct for choice in choices)
    return Setting(f"{key}={joined}", direct=direct, sweep=choices)


def is_group(key: str, loader: ConfigLoader) -> bool:
    """Return whether a key names a config group that has options, as `model` does."""
    if "." in key:
        return False
    return any(source.is_group(key) and source.list(key, None) for source in loader.get_sources())


def _from_value(key: str, value: Any, loader: ConfigLoader) -> Setting:
    value = to_builtin_types(value)
    text = f"{key}={written(literal(recorded(value)))}"
    if not (is_plain(value) and is_group(key.lstrip("+"), loader)):
        return Setting(text, direct=True, value=value)
    if isinstance(value, list):
        raise UsageError(
            f"{key} takes one option. For several, call multirun with sweep={{{key!r}: {value}}}."
        )
    return Setting(text)
