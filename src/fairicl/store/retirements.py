"""A provider's word that a model is gone, kept so that reruns and replays take its successor too.

The note is a record among the models' names, where every version can read, copy and import it.
"""

import json
import time
from collections.abc import Collection

from fairicl.messages import digest
from fairicl.models.base import HostedModel
from fairicl.store.schema import MODELS, Record, make_record, to_json
from fairicl.store.store import Store


def _key(model: HostedModel) -> str:
    return digest("retired", model.endpoint, model.id)


def save_retirement(store: Store, model: HostedModel, successor_id: str) -> None:
    body = to_json({"name": model.name, "id": model.id, "successor": successor_id})
    store.add(MODELS, [make_record(MODELS, _key(model), "", int(time.time()), body)])


def is_retired(store: Store, model: HostedModel) -> bool:
    return bool(store.present(MODELS, [_key(model)]))


def retirements(store: Store, fingerprints: Collection[str]) -> list[Record]:
    """The notes that lead to these models."""
    named = [(record, json.loads(record.body)) for page in store.scan(MODELS) for record in page]
    ids = [body["id"] for record, body in named if record.key in fingerprints]
    return [record for record, body in named if body.get("successor") in ids]
