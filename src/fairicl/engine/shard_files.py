"""A shard on disk: a zip of one worker's requests, and beside it a record of how it has gone."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError

from fairicl.data.files import replacing
from fairicl.engine.plan import Family
from fairicl.errors import RunError
from fairicl.messages import LazyRequests, Message, Request
from fairicl.models.base import LanguageModel
from fairicl.store.database import StoreError
from fairicl.store.privacy import make_private
from fairicl.store.schema import to_json


class Part(BaseModel):
    """One model's requests."""

    target: str
    settings: dict[str, Any]
    fingerprint: str
    families: list[list[str]]
    """The keys. The requests themselves are in one zip member for each family."""

    def model(self) -> LanguageModel:
        kind = resolve_name(self.target)
        if not (isinstance(kind, type) and issubclass(kind, LanguageModel)):
            raise RunError(f"A shard names {self.target}, which is not a model.")
        model = kind(**self.settings)
        if model.fingerprint != self.fingerprint:
            raise RunError(
                f"{model.id} on this worker is not the model that the sweep was planned for. "
                "Give every machine the same fairicl and the same model files."
            )
        return model


class Manifest(BaseModel):
    version: Literal[1] = 1
    id: str
    store: str
    limit_usd: float | None
    batch: bool
    batch_poll: float
    parts: list[Part]

    @property
    def keys(self) -> list[str]:
        return [key for part in self.parts for family in part.families for key in family]


class State(BaseModel):
    version: Literal[1] = 1
    running: bool = False
    """Still set after a kill, when the amounts below are out of date."""
    most_usd: float = 0.0
    """Written ahead of the calls, so it is true even after a kill."""
    spent: float = 0.0
    doubtful: float = 0.0
    bought: set[str] = set()
    errors: dict[str, str] = {}
    rejected: set[str] = set()
    failures: dict[str, str] = {}
    gone: list[str] = []
    """The failures that are a provider's word that the model is gone."""

    @classmethod
    def of(cls, shard: Path) -> "State":
        try:
            return cls.model_validate(json.loads(shard.with_suffix(".json").read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError):
            raise _unreadable(shard.with_suffix(".json")) from None

    def save(self, shard: Path) -> None:
        try:
            with replacing(shard.with_suffix(".json")) as file:
                file.write(
                    to_json(
                        self.model_dump() | {"bought": [*self.bought], "rejected": [*self.rejected]}
                    )
                )
        except OSError as error:
            raise StoreError(
                f"Cannot write beside {shard}: {error.strerror}. Mend that and run again; the "
                "answers saved so far are kept."
            ) from None


def describe(model: LanguageModel, families: list[Family], **changes: Any) -> Part:
    """A model's settings hold the name of its key's variable, never the key."""
    return Part(
        target=f"{type(model).__module__}:{type(model).__qualname__}",
        settings=model.model_dump(mode="json") | changes,
        fingerprint=model.fingerprint,
        families=[[item.key for item in family] for family in families],
    )


def write(path: Path, manifest: Manifest, families: Sequence[list[Family]]) -> None:
    path.with_suffix(".json").unlink(missing_ok=True)
    with replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        make_private(Path(file.name))
        archive.writestr("manifest.json", manifest.model_dump_json())
        for part, of_part in enumerate(families):
            for number, family in enumerate(of_part):
                requests = [item.render() for item in family]
                rows = [(r.messages, r.labels, r.tail) for r in requests]
                archive.writestr(f"{part}/{number}.json", to_json(rows))


def read_manifest(path: Path) -> Manifest:
    try:
        with ZipFile(path) as archive:
            return Manifest.model_validate_json(archive.read("manifest.json"))
    except (OSError, BadZipFile, KeyError, ValidationError):
        raise _unreadable(path) from None


def _unreadable(path: Path) -> RunError:
    return RunError(
        f"The shard file {path} is missing, damaged or from another version of fairicl. Every "
        "worker needs the same fairicl, and must see hydra.sweep.dir on a shared disk."
    )


class PackedRequests(LazyRequests):
    """Reads a family when one of its requests is wanted."""

    def __init__(self, archive: ZipFile, number: int, part: Part) -> None:
        self._starts = [0, *accumulate(map(len, part.families))]
        self._family = lru_cache(128)(lambda at: json.loads(archive.read(f"{number}/{at}.json")))

    def __len__(self) -> int:
        return self._starts[-1]

    def make(self, position: int) -> Request:
        family = bisect_right(self._starts, position) - 1
        messages, labels, tail = self._family(family)[position - self._starts[family]]
        return Request(tuple(Message(*message) for message in messages), tuple(labels), tail)
