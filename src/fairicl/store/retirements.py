"""Records that a provider has retired a model, so that reruns and replays use its successor too.

The record is kept in the table of models' names, which every version of fairicl can read, copy and
import.
"""

import json
import time
from collections.abc import Collection

from fairicl.messages import digest
from fairicl.models.base import HostedModel
from fairicl.store.schema import MODELS, Record, make_record, to_json
from fairicl.store.store import Store


def save_retirement(store: Store, model: HostedModel, successor_id: str) -> None:
    """Record that the model is retired at its address, and which model replaces it."""
    body = to_json({"name": model.name, "id": model.id, "successor": successor_id})
    store.add(MODELS, [make_record(MODELS, _retirement_key(model), "", int(time.time()), body)])


def is_retired(store: Store, model: HostedModel) -> bool:
    """Return whether the store records that the model is retired at its address."""
    return bool(store.present(MODELS, [_retirement_key(model)]))


def retirements(store: Store, fingerprints: Collection[str]) -> list[Record]:
    """Return the records of the retired models whose successors have these fingerprints."""
    records = [(record, json.loads(record.body)) for page in store.scan(MODELS) for record in page]
    successor_ids = [body["id"] for record, body in records if record.key in fingerprints]
    return [record for record, body in records if body.get("successor") in successor_ids]


def _retirement_key(model: HostedModel) -> str:
    return digest("retired", model.endpoint, model.id)
