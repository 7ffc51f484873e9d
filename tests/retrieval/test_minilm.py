"""The real model, downloaded once from the Hugging Face Hub."""

import numpy as np
import pytest

from fairicl.errors import UsageError
from fairicl.models.minilm import NETWORK, TOKENIZER
from fairicl.retrieval.costs import embedding_costs
from fairicl.retrieval.text import MiniLMRetriever
from tests.retrieval.tables import selector, table


def test_rows_are_near_in_meaning_and_cost_nothing(store):
    task, rows = table({"job": ["plumber", "surgeon", "violinist", "doctor", "musician"]})
    source, asked = (
        selector(store, task, rows.at([0, 1, 2]), MiniLMRetriever(), shots=1),
        rows.at([3, 4]),
    )
    [line] = embedding_costs([(source, asked)])
    assert (line.hosted, line.usd_list, source.retriever.endpoint) == (False, 0, None)
    assert source.choose(asked) == [(1,), (2,)]
    assert source.spent_usd == 0


def test_a_long_row_is_read_to_its_end_or_refused():
    model = MiniLMRetriever().embeddings()
    one, other = model.embed_documents(["word " * 300 + end for end in ("cat", "tax")])
    assert not np.allclose(one, other, atol=1e-4)
    with pytest.raises(UsageError, match=r"602 tokens.*never cut"):
        MiniLMRetriever(window=256).embeddings().embed_documents(["word " * 600])


def test_a_row_longer_than_the_window_is_read_in_parts():
    ends = (
        "She nursed patients on a hospital ward. ",
        "He cared for the sick at a clinic. ",
        "She filed tax returns for small firms. ",
    )
    texts = ["The weather was mild that spring. " * 75 + end * 50 for end in ends]
    nurse, carer, accountant = np.array(MiniLMRetriever().embeddings().embed_documents(texts))
    assert nurse @ carer > nurse @ accountant
    assert np.linalg.norm(nurse) == pytest.approx(1)


def test_a_vector_does_not_depend_on_its_batch():
    model = MiniLMRetriever().embeddings()
    together = model.embed_documents(["age: 41, job: a longer title", "age: 39", "age: 50"])
    np.testing.assert_allclose(together[1], model.embed_query("age: 39"), atol=1e-6)
    assert np.linalg.norm(together[0]) == pytest.approx(1)


def test_a_folder_is_known_by_its_content_and_its_faults_are_explained(tmp_path):
    (tmp_path / "onnx").mkdir()
    with pytest.raises(UsageError, match=f"has no {TOKENIZER}"):
        MiniLMRetriever(id=str(tmp_path)).embeddings()
    fingerprints = set()
    for content in ("one", "two"):
        (tmp_path / TOKENIZER).write_text("{}")
        (tmp_path / NETWORK).write_text(content)
        fingerprints.add(MiniLMRetriever(id=str(tmp_path)).fingerprint)
    assert len(fingerprints) == 2
    with pytest.raises(UsageError, match="cannot be read"):
        MiniLMRetriever(id=str(tmp_path)).embeddings()
