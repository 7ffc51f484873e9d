"""Reads and writes the files of a shard, which is one worker's share of a plan.

A shard is a zip file with a manifest and the requests. A JSON file beside it holds the worker's
state: what it has spent, and what it has answered.
"""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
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


class ShardPart(BaseModel):
    """One model, and the keys of its requests, within a shard.

    Attributes:
        target: The model's class, as `module:name`.
        settings: The model's fields. They name the variable that holds its API key, never the key.
        fingerprint: The model's fingerprint on the machine that made the plan.
        families: The keys of each family. The requests are in one zip member for each family.
    """

    target: str
    settings: dict[str, Any]
    fingerprint: str
    families: list[list[str]]

    @classmethod
    def of(
        cls, model: LanguageModel, families: list[Family], limits: Mapping[str, Any]
    ) -> "ShardPart":
        """Describe a model and its families. `limits` replaces some of the model's settings."""
        return cls(
            target=f"{type(model).__module__}:{type(model).__qualname__}",
            settings={**model.model_dump(mode="json"), **limits},
            fingerprint=model.fingerprint,
            families=[[request.key for request in family] for family in families],
        )

    def build_model(self) -> LanguageModel:
        """Build the model on this machine. Raise `RunError` if it is not the planned model."""
        model_class = resolve_name(self.target)
        if not (isinstance(model_class, type) and issubclass(model_class, LanguageModel)):
            raise RunError(f"A shard names {self.target}, which is not a model.")
        model = model_class(**self.settings)
        if model.fingerprint != self.fingerprint:
            raise RunError(
                f"{model.id} on this worker is not the model that the sweep was planned for. "
                "Give every machine the same fairicl and the same model files."
            )
        return model


class Manifest(BaseModel):
    """Says what a worker has to do.

    Attributes:
        id: Names the lock that the worker holds while it runs.
        store: The path or URL of the answer store, with no password.
        limit_usd: The worker's share of the budget, or None if there is no budget.
        batch: Whether to use the providers' batch services.
        batch_poll: The seconds between polls of a batch job.
        parts: The requests for each model.
    """

    version: Literal[1] = 1
    id: str
    store: str
    limit_usd: float | None
    batch: bool
    batch_poll: float
    parts: list[ShardPart]

    @property
    def keys(self) -> list[str]:
        """Return the keys of all the shard's requests."""
        return [key for part in self.parts for family in part.families for key in family]


class ShardState(BaseModel):
    """Records what a worker has done so far.

    Attributes:
        running: Whether the worker is at work. It stays set if the worker is killed, and then only
            `most_usd` is up to date.
        most_usd: The most that the worker can have spent. It is written before the calls are made.
        spent: What the answered calls cost.
        doubtful: The most that calls whose replies were lost may have cost.
        bought: The keys of the requests that the worker got answers for.
        errors: Why a request failed, by its key.
        rejected: The keys in `errors` whose request would fail in the same way if sent again.
        failures: Why a model stopped, by its fingerprint.
        gone: The fingerprints in `failures` of the models that their provider says are retired.
    """

    version: Literal[1] = 1
    running: bool = False
    most_usd: float = 0.0
    spent: float = 0.0
    doubtful: float = 0.0
    bought: set[str] = set()
    errors: dict[str, str] = {}
    rejected: set[str] = set()
    failures: dict[str, str] = {}
    gone: list[str] = []

    @classmethod
    def load(cls, shard: Path) -> "ShardState":
        """Read the state of the shard at this path. A shard that has never run has an empty one."""
        try:
            return cls.model_validate(json.loads(state_path(shard).read_bytes()))
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError):
            raise _unreadable(state_path(shard)) from None

    def save(self, shard: Path) -> None:
        """Write this state beside the shard, replacing the earlier state in one step."""
        fields = self.model_dump() | {"bought": list(self.bought), "rejected": list(self.rejected)}
        try:
            with replacing(state_path(shard)) as file:
                file.write(to_json(fields))
        except OSError as error:
            raise StoreError(
                f"Cannot write beside {shard}: {error.strerror}. Fix that and run again; the "
                "answers saved so far are kept."
            ) from None


def state_path(shard: Path) -> Path:
    """Return the path of the file that holds a shard's state."""
    return shard.with_suffix(".json")


def write_shard(path: Path, manifest: Manifest, families_by_part: Sequence[list[Family]]) -> None:
    """Write a shard that only its owner can read, and delete any earlier state at that path."""
    state_path(path).unlink(missing_ok=True)
    with replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        make_private(Path(file.name))
        archive.writestr("manifest.json", manifest.model_dump_json())
        for part_number, families in enumerate(families_by_part):
            for family_number, family in enumerate(families):
                requests = [pending.render() for pending in family]
                rows = [(request.messages, request.labels, request.tail) for request in requests]
                archive.writestr(f"{part_number}/{family_number}.json", to_json(rows))


def read_manifest(path: Path) -> Manifest:
    """Return the manifest of the shard at this path, or raise `RunError` if it cannot be read."""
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
    """One part's requests in an open shard. A family is read when one of its requests is needed."""

    def __init__(self, archive: ZipFile, part_number: int, part: ShardPart) -> None:
        @lru_cache(128)
        def read_family(family_number: int) -> Any:
            return json.loads(archive.read(f"{part_number}/{family_number}.json"))

        self._read_family = read_family
        self._family_starts = [0, *accumulate(map(len, part.families))]

    def __len__(self) -> int:
        return self._family_starts[-1]

    def make(self, position: int) -> Request:
        """Return the request at this position among all the part's requests."""
        family_number = bisect_right(self._family_starts, position) - 1
        position_in_family = position - self._family_starts[family_number]
        messages, labels, tail = self._read_family(family_number)[position_in_family]
        return Request(tuple(Message(*message) for message in messages), tuple(labels), tail)
