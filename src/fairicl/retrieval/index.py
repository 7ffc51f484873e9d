"""A persistent Chroma index, kept as small parts that never change once they are built.

A part is built in a draft folder and then renamed, so an interrupted build keeps its finished
parts, and a pool that differs by a few rows needs only one more small part. Chroma is not safe
across processes, even for reading, so all work on an index happens under one lock.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from fairicl.errors import RunError, UsageError
from fairicl.messages import digest
from fairicl.models.local.quiet import first_line
from fairicl.progress import Progress
from fairicl.retrieval.vectors import Vectors

FORMAT_VERSION = 1
PART_ROWS = 5000
"""Chroma takes 5,461 rows in one call."""
MANIFEST = "part.json"
_QUERIES = 250
# One thread builds the same graph each time, and a wide search makes it all but exact.
_GRAPH = {"space": "cosine", "ef_search": 200, "num_threads": 1}

Hits = list[list[tuple[float, str]]]
"""For each query, distances and keys."""


class Damaged(Exception):
    pass


class Versioned(BaseModel):
    format_version: int


class PartManifest(Versioned):
    keys: list[str]
    width: int
    checksums: dict[str, str]


class Index:
    """Finds the nearest among `keys`, whose vectors are in the store."""

    def __init__(self, folder: Path, keys: Sequence[str], vectors: Vectors, progress: Progress):
        self.folder, self.vectors, self.progress = folder, vectors, progress
        self._keys = dict.fromkeys(keys)
        self._parts: dict[Path, PartManifest] = {}

    def nearest(self, queries: NDArray[np.float32], count: int) -> Hits:
        """Each part's `count` nearest keys to each query, in no order."""
        try:
            # An embedding can be turned back into its row.
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                return self._search_or_mend(queries, count)
        except (OSError, Damaged) as error:
            raise RunError(
                f"The index in {self.folder} cannot be written or read ({first_line(error)}). "
                "Free some disk space, or set FAIRICL_CACHE_DIR. The embeddings are kept."
            ) from error

    def _search_or_mend(self, queries: NDArray[np.float32], count: int) -> Hits:
        hits: Hits = [[] for _ in queries]
        left = dict(self._keys)
        for last_try in (False, True):
            shares = self._cover(left)
            with self.progress.task("Searching the index", len(shares), "parts") as advance:
                for part, keys in shares.items():
                    self.vectors.check_widths({self._parts[part].width, queries.shape[1]})
                    try:
                        found = _query(part, self._parts[part], keys, queries, count)
                    except Damaged:
                        if last_try:
                            raise
                        self._set_aside(part)
                        continue
                    for own, more in zip(hits, found, strict=True):
                        own += more
                    for key in keys:
                        del left[key]
                    advance(1)
            if not left:
                break
        return hits

    def _cover(self, keys: dict[str, None]) -> dict[Path, list[str]]:
        """Which part to search for which keys, after building parts for those in none."""
        left, shares = dict(keys), {}
        for part in sorted(self.folder.glob("part-*")):
            if (manifest := self._check(part)) and (own := [k for k in manifest.keys if k in left]):
                shares[part] = own
                for key in own:
                    del left[key]
        if new := list(left):
            with self.progress.task("Indexing", len(new)) as advance:
                for start in range(0, len(new), PART_ROWS):
                    own = new[start : start + PART_ROWS]
                    shares[self._build(own)] = own
                    advance(len(own))
        return shares

    def _check(self, part: Path) -> PartManifest | None:
        """A damaged graph can crash Chroma or mislead it, so the files are checked first."""
        if part not in self._parts:
            try:
                text = (part / MANIFEST).read_bytes()
                if Versioned.model_validate_json(text).format_version > FORMAT_VERSION:
                    raise UsageError(
                        f"The index in {self.folder} was written by a newer fairicl. "
                        "Upgrade, or set FAIRICL_CACHE_DIR to another folder."
                    )
                manifest = PartManifest.model_validate_json(text)
                if manifest.checksums != _checksums(part):
                    raise Damaged
            except (FileNotFoundError, NotADirectoryError, ValidationError, Damaged):
                self._set_aside(part)
                return None
            self._parts[part] = manifest
        return self._parts[part]

    def _build(self, keys: list[str]) -> Path:
        for leftover in self.folder.glob("draft-*"):
            shutil.rmtree(leftover)
        # Chroma remembers a client by its path, so no path is used twice.
        name = digest(str(time.time_ns()), *keys)[:16]
        draft, matrix = self.folder / f"draft-{name}", self.vectors.load(keys)
        try:
            _fill(draft, keys, matrix)
            manifest = PartManifest(
                format_version=FORMAT_VERSION,
                keys=keys,
                width=matrix.shape[1],
                checksums=_checksums(draft),
            )
            (draft / MANIFEST).write_text(manifest.model_dump_json())
            part = draft.rename(self.folder / f"part-{name}")
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        self._parts[part] = manifest
        return part

    def _set_aside(self, part: Path) -> None:
        self._parts.pop(part, None)
        aside = part.rename(part.with_name(f"damaged-{part.name}"))
        self.progress.note(
            f"A part of the index was damaged, and is now at {aside}. "
            "It is rebuilt from stored embeddings, at no cost."
        )


def _checksums(part: Path) -> dict[str, str]:
    """Of the graph's files. Chroma writes to its database on every opening."""
    checksums = {}
    for path in sorted(part.glob("*/*")):
        with path.open("rb") as file:
            checksums[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums


@contextmanager
def _client(folder: Path) -> Iterator[Any]:
    import chromadb

    asked = "ANONYMIZED_TELEMETRY" in os.environ
    settings = chromadb.Settings() if asked else chromadb.Settings(anonymized_telemetry=False)
    try:
        with chromadb.PersistentClient(folder, settings) as client:
            yield client
    except BaseException as error:
        # A panic in Chroma's Rust core is no Exception, and has no importable class.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            raise Damaged(first_line(error)) from error
        raise


def _fill(folder: Path, keys: list[str], matrix: NDArray[np.float32]) -> None:
    from langchain.embeddings import Embeddings
    from langchain_chroma import Chroma

    class Stored(Embeddings):
        def embed_documents(self, texts: list[str]) -> Any:
            return matrix

        def embed_query(self, text: str) -> list[float]:
            raise ValueError("A part is searched by vector.")

    # Below its threshold Chroma does not save the graph, and rewrites its files on every opening.
    settings: Any = {"hnsw": _GRAPH | {"sync_threshold": len(keys)}}
    with _client(folder) as client:
        chroma = Chroma("rows", Stored(), client=client, collection_configuration=settings)
        # The index holds no row's text: only vectors, and the keys that they are stored under.
        chroma.add_texts([""] * len(keys), ids=keys)


def _query(
    part: Path, manifest: PartManifest, keys: list[str], queries: NDArray[np.float32], count: int
) -> Hits:
    among, count = None if len(keys) == len(manifest.keys) else keys, min(count, len(keys))
    hits: Hits = []
    with _client(part) as client:
        # LangChain asks one query at a time, which is many times slower.
        rows = client.get_collection("rows", embedding_function=None)
        if rows.count() != len(manifest.keys):
            raise Damaged("rows are missing")
        for start in range(0, len(queries), _QUERIES):
            found = rows.query(
                queries[start : start + _QUERIES], ids=among, n_results=count, include=["distances"]
            )
            hits += map(list, map(zip, found["distances"], found["ids"]))
    if not {key for own in hits for _, key in own} <= set(keys):
        raise Damaged("it holds unknown rows")
    return hits
