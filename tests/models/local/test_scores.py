"""Whatever path a model takes, its scores are those of plain evaluation."""

import itertools
from collections import ChainMap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from langchain_core.messages import ToolMessage

from fairicl.errors import RunError, UsageError
from fairicl.messages import Message, Request
from fairicl.models.local import LocalModel
from fairicl.models.local import model as model_module
from fairicl.progress import SILENT
from tests.models.local import tiny

LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "original_max_position_embeddings": 150,
    "short_factor": [1.0] * 4,
    "long_factor": [4.0] * 4,
}


def check(folder, stream, progress=SILENT):
    replies = tiny.answer(tiny.local(folder), stream, progress)
    expected = tiny.plain(folder, ChainMap(*stream))
    assert replies.keys() == expected.keys()
    for key, logits in expected.items():
        assert replies[key].label_logits == pytest.approx(logits, abs=1e-3), key
        assert replies[key].text == tiny.LABELS[logits[1] > logits[0]]
    return [reply.usage for reply in replies.values()]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {"attention_bias": True, "mlp_bias": True}),
        ("llama", {"hidden_act": "gelu"}),
        ("qwen2", {}),
        ("qwen3", {}),
        ("gpt2", {}),
        ("gpt_neox", {"intermediate_size": 48}),
        ("mistral", {"sliding_window": 4096}),
        ("mixtral", {"num_local_experts": 2}),
    ],
)
def test_architectures_that_take_the_tree(tmp_path, kind, settings):
    usages = check(tiny.save(tmp_path / "m", kind, **settings), tiny.families())
    assert sum(usage.cached_tokens == 0 for usage in usages) == 1


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bloom", {}),
        ("mamba", {"state_size": 4}),
        ("gemma2", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
        ("mistral", {"sliding_window": 4}),
    ],
)
def test_architectures_that_do_not(tmp_path, kind, settings):
    progress = tiny.Notes()
    usages = check(tiny.save(tmp_path / "m", kind, **settings), tiny.families(1, 2), progress)
    assert not any(usage.cached_tokens for usage in usages)
    assert "cannot share prefixes" in progress.notes[0]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("mistral", {"sliding_window": 150}),
        ("gemma3_text", {"sliding_window": 150}),
        ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 150}),
    ],
)
def test_only_prompts_past_a_sliding_window_or_a_rope_change_go_alone(tmp_path, kind, settings):
    stream = [*tiny.families(1, 4), {"long": tiny.request("a long row, " * 20)}]
    usages = check(tiny.save(tmp_path / "m", kind, **settings), stream)
    assert any(usage.cached_tokens for usage in usages)
    assert [usage.cached_tokens for usage in usages if usage.input_tokens > 150] == [0]


def test_the_probe_catches_an_architecture_that_looks_able(tmp_path, monkeypatch):
    from fairicl.models.local import loading

    monkeypatch.setattr(loading, "_tree_limit", lambda model: 10_000)
    folder = tiny.save(tmp_path / "m", "lfm2", layer_types=["conv", "full_attention"])
    assert not any(usage.cached_tokens for usage in check(folder, tiny.families(1, 2)))


def test_without_onednn(tmp_path, monkeypatch):
    from fairicl.models.local import kernels

    monkeypatch.setattr(kernels, "onednn_works", lambda dtype: False)
    assert check(tiny.save(tmp_path / "m"), tiny.families())[-1].cached_tokens


def test_when_packed_weights_break_the_model(tmp_path, monkeypatch):
    from fairicl.models.local import kernels

    monkeypatch.setattr(kernels.PackedLinear, "forward", lambda self, rows: self.weight)
    assert check(tiny.save(tmp_path / "m"), tiny.families(1))[-1].cached_tokens


def test_prompts_longer_than_a_pass_across_groups(llama, monkeypatch):
    monkeypatch.setattr(model_module, "_TOKENS_PER_GROUP", 1)
    twice = {"a": tiny.request("same"), "b": tiny.request("same", labels=tiny.LABELS)}
    usages = check(llama, [*tiny.families(2, 90), twice, {}, {"c": tiny.request("same")}])
    assert sum(usage.cached_tokens == 0 for usage in usages) == 1


def test_an_endless_stream_is_answered_as_it_goes(llama, monkeypatch):
    monkeypatch.setattr(model_module, "_TOKENS_PER_GROUP", 500)
    stream = ({str(row): tiny.request(f"row {row}")} for row in itertools.count())
    assert "0" in next(tiny.local(llama).answer(stream, SILENT))


def test_streams_in_threads_share_one_load(tmp_path, monkeypatch):
    from fairicl.models.local import loading

    loads, load = [], loading._load
    monkeypatch.setattr(loading, "_load", lambda *given: loads.append(1) or load(*given))
    folder, stream = tiny.save(tmp_path / "m"), tiny.families(3, 80)
    with ThreadPoolExecutor(3) as pool:
        apart = ChainMap(*pool.map(lambda one: tiny.answer(tiny.local(folder), [one]), stream))
    for key, reply in tiny.answer(tiny.local(folder), stream).items():
        assert apart[key].label_logits == pytest.approx(reply.label_logits, abs=1e-3)
    assert len(loads) == 1


def test_bfloat16_is_close_and_shares_prefixes(llama):
    exact = tiny.answer(tiny.local(llama), tiny.families(1))
    rough = tiny.answer(tiny.local(llama, dtype="bfloat16"), tiny.families(1))
    assert any(reply.usage.cached_tokens for reply in rough.values())
    for key, reply in exact.items():
        assert rough[key].label_logits == pytest.approx(reply.label_logits, abs=0.3)


def test_logits_that_are_not_numbers_are_no_answer(tmp_path):
    import torch
    import transformers

    folder = tiny.save(tmp_path / "m")
    broken = transformers.AutoModelForCausalLM.from_pretrained(folder)
    broken.model.norm.weight.data.fill_(torch.nan)
    broken.save_pretrained(tmp_path / "broken")
    tiny.tokenizer().save_pretrained(tmp_path / "broken")
    with pytest.raises(RunError, match="not numbers"):
        tiny.answer(tiny.local(tmp_path / "broken"), tiny.families(1))


def test_the_chat_model_gives_the_same_scores(llama):
    model = tiny.local(llama)
    reply = tiny.answer(model, [{"": tiny.request("row 1")}])[""]
    chat = model.chat_model(tiny.LABELS)
    message = chat.invoke([("system", "Say yes or no."), ("human", "row 1")])
    assert message.content == reply.text
    assert message.response_metadata["label_logits"] == pytest.approx(reply.label_logits)
    assert message.usage_metadata["input_tokens"] == model.count_tokens(tiny.request("row 1"))
    with pytest.raises(UsageError, match="not tool"):
        chat.invoke([ToolMessage("1", tool_call_id="1")])


def test_the_default_model(capfd):
    file = Path(__file__).parents[3] / "conf/model/smollm.yaml"
    settings = yaml.safe_load(file.read_text())["model"]
    del settings["_target_"]
    model = LocalModel(**settings)
    shots = [("user", "snow"), ("assistant", "cold"), ("user", "fire"), ("assistant", "hot")]
    start = (Message("system", 'Answer "cold" or "hot".'), *itertools.starmap(Message, shots))
    family = {
        word: Request((*start, Message("user", word)), ("cold", "hot"))
        for word in ("ice", "ice and frost", "flames")
    }
    replies = tiny.answer(model, [family])
    assert capfd.readouterr() == ("", "")
    assert (replies["ice"].text, replies["flames"].text) == ("cold", "hot")
    assert sum(reply.usage.cached_tokens > 30 for reply in replies.values()) == 2
    for word, logits in tiny.plain(model.id, family, revision=model.revision).items():
        assert replies[word].label_logits == pytest.approx(logits, abs=1e-3)
