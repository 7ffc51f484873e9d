"""Chooses the stored answers that stand for the user's code when `offline=true`.

They must be that code's own. A replay may run where the code is absent or cannot be imported, and
then as much of it is checked as can be seen.
"""

import json
from collections.abc import Callable, Iterator

from fairicl.classifiers.user_code import UserCode
from fairicl.engine import Work
from fairicl.errors import RunError
from fairicl.store import Store
from fairicl.store.schema import MODELS, REPLIES, decode_reply


def work_to_replay(
    code: UserCode, current: Work | None, work_for_hash: Callable[[str | None], Work], store: Store
) -> Work:
    """Return the work whose answers to replay, or raise `RunError` if other code gave them.

    Args:
        code: The code that the config names.
        current: The work for that code as it is now, or None if it cannot be imported.
        work_for_hash: Makes the same work for a given hash of the code. None stands for a release
            that kept the hash in each answer, and not in its key.
        store: The answer store.
    """

    def is_stored(work: Work) -> bool:
        return store.stored(work.keys, work.reader_id).issuperset(work.keys)

    if current and is_stored(current):
        return current
    earlier = work_for_hash(None)
    earlier_hashes = {
        decode_reply(record.body).details.get("code")
        for _, record in store.answers(earlier.keys, earlier.reader_id)
    }
    stored_works = {
        code_hash: work_for_hash(code_hash) for code_hash in _stored_hashes(code.id, store)
    }
    stored_works = {
        key: work for key, work in stored_works.items() if store.stored(work.keys, work.reader_id)
    }
    if current:
        usable = [work for work in stored_works.values() if work.keys == current.keys]
        # An earlier release's hash covers no imported module, so it cannot overrule a newer one.
        unopposed = is_stored(earlier) if usable else not stored_works
        if earlier_hashes == {code.earlier_hash} and unopposed:
            return earlier
    else:
        usable = [work for key, work in stored_works.items() if key.startswith(code.source_hash)]
        if earlier_hashes and not stored_works:
            return earlier
    version_setting = f"model.version={earlier.model.version}"
    if len(usable) > 1:
        raise RunError(
            f"The store has answers from {len(usable)} versions of {code.id} under "
            f"{version_setting}, and the code cannot be imported here to tell which is meant. Run "
            "where it can be, or import the one export that you want into an empty store."
        )
    if not usable and (stored_works or earlier_hashes):
        raise RunError(
            f"{code.id}, or something that it uses, has changed since it gave the answers stored "
            f"under {version_setting}. Run once without offline=true, and make any export again."
        )
    return usable[0] if usable else current or earlier


def _stored_hashes(name: str, store: Store) -> Iterator[str]:
    """Yield the hash of each version of the named code that has answers in the store."""
    for model in (record for page in store.scan(MODELS) for record in page):
        if json.loads(model.body).get("id") == name:
            for reply in next(store.scan(REPLIES, REPLIES.c.model == model.key), [])[:1]:
                if "-" in (code_hash := decode_reply(reply.body).details.get("code") or ""):
                    yield code_hash
