import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fairicl.errors import UsageError
from fairicl.models.base import ModelUnavailable, TransientError
from fairicl.models.embedders import GeminiEmbedder, OpenAIEmbedder
from tests.stubs import Faults, embed

ROWS = [f"age: {age}, workclass: Private, hours per week: 40" for age in range(17, 23)]


@pytest.fixture(params=[OpenAIEmbedder, GeminiEmbedder])
def make(request, stub):
    url = stub.openai_url if request.param is OpenAIEmbedder else stub.gemini_url
    return lambda **fields: request.param(**{"base_url": url, **fields})


def test_vectors_come_back_in_order_and_queries_match_documents(make, stub):
    client = make().embeddings()
    expected = np.array([embed(row, 64) for row in ROWS])
    assert np.allclose(client.embed_documents(ROWS), expected)
    assert np.allclose(client.embed_query(ROWS[2]), expected[2])
    assert client.embed_documents([]) == []
    assert len(stub.calls) == 2


def test_threads_can_share_a_client(make):
    with ThreadPoolExecutor(4) as threads:
        vectors = list(threads.map(make().embeddings().embed_query, ROWS))
    assert np.allclose(vectors, [embed(row, 64) for row in ROWS])


def test_each_batch_is_one_request_within_the_providers_limits(make, stub):
    embedder = make(batch_size=5000)
    long = [f"{n}, " + ROWS[0] * 60 for n in range(8 * embedder.max_request_tokens // 6000)]
    texts = [*[f"row {n}" for n in range(embedder.max_texts + 1)], "", *long]
    assert len(embedder.embeddings().embed_documents(texts)) == len(texts)
    assert len(stub.calls) == len(list(embedder.batches(texts))) > 2


def test_a_second_try_buys_only_what_is_missing(make, stub):
    client = make(batch_size=2).embeddings()
    stub.faults = Faults([None, "500"])
    with pytest.raises(TransientError):
        client.embed_documents(ROWS)
    assert len(client.embed_documents(ROWS)) == stub.bill.embedded_texts == len(ROWS)


def test_faults_are_sorted_tried_once_and_free_of_keys(make, stub):
    kinds = dict.fromkeys(["429", "503", "reset", "hang", "cut", "html", "empty"], TransientError)
    kinds |= dict.fromkeys(["key", "quota"], ModelUnavailable)
    patient, hasty = make().embeddings(), make(timeout=1).embeddings()
    stub.faults = Faults(list(kinds), retry_after=7)
    for count, (fault, kind) in enumerate(kinds.items(), 1):
        with pytest.raises(kind) as caught:
            (hasty if fault == "hang" else patient).embed_documents(ROWS)
        assert len(stub.calls) == count
        assert stub.key not in "".join(traceback.format_exception(caught.value))
        assert fault != "429" or (caught.value.throttled, caught.value.wait) == (True, 7)


def test_a_retired_model_names_the_retrievers_keys(make, stub):
    stub.retired.add(make().id)
    with pytest.raises(ModelUnavailable, match=r"retriever\.id=NAME"):
        make().embeddings().embed_query("a")


def test_a_row_is_never_cut_to_fit(make, stub):
    with pytest.raises(ModelUnavailable, match="retriever=features"):
        make().embeddings().embed_documents([ROWS[0] * 1000])
    assert stub.calls == []


def test_the_fingerprint_and_the_price_follow_the_id(make):
    assert make().fingerprint == make(batch_size=3, api_key_env="OTHER").fingerprint
    assert make().fingerprint != make(base_url="http://localhost:1/v1").fingerprint
    assert make().fingerprint != make(id="other").fingerprint
    assert make().price.input > 0
    assert make(id="other").price is None


def test_a_missing_key_is_known_without_a_call(make):
    with pytest.raises(UsageError, match=r"OTHER is not set.*retriever\.api_key_env"):
        make(api_key_env="OTHER").check_ready()


def test_the_stubs_vectors_keep_like_rows_close():
    row, near, far = (embed(f"age: {age}, job: clerk", 64) for age in (30, 31, 70))
    assert row @ near > row @ far > row @ embed("age: 70, job: pilot", 64)
