"""Whatever path a model takes, it writes what transformers' own greedy search writes."""

import json

import pytest

from fairicl.errors import RunError, UsageError
from fairicl.messages import Message, Reply, Request
from fairicl.models.local.encoding import Encoder
from fairicl.progress import SILENT
from fairicl.readers import JsonFieldReader
from tests.models.local import tiny
from tests.models.local.test_encoding import THOUGHT, starting

LIMIT = 12
ROWS = {str(row): tiny.request(f"row {row}, " * (1 + row % 3), labels=()) for row in range(7)}


def begun(start, text="row"):
    return Request((Message("user", text), Message("assistant", start)), ())


def plain(folder, requests):
    """Each request's prompt and new tokens."""
    import torch
    import transformers

    words, model = tiny.tokenizer(), transformers.AutoModelForCausalLM.from_pretrained(folder)
    for key, request in requests.items():
        going = request.messages[-1].role == "assistant"
        prompt = words.apply_chat_template(
            [message._asdict() for message in request.messages],
            add_generation_prompt=not going,
            continue_final_message=going,
            return_dict=False,
        )
        tokens = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=LIMIT)
        yield key, prompt, tokens[0, len(prompt) :].tolist()


def check(folder, requests, ends=(tiny.VOCABULARY - 1,), settings=None):
    expected = list(plain(folder, requests))
    if settings:
        (folder / "generation_config.json").write_text(json.dumps(settings))
    replies = tiny.answer(tiny.local(folder, max_tokens=LIMIT), [requests])
    assert replies.keys() == requests.keys()
    for key, prompt, new in expected:
        reply, last, stopped = replies[key], requests[key].messages[-1], new[-1] in ends
        start = last.content if last.role == "assistant" else ""
        assert reply.text == start + tiny.tokenizer().decode(new[: -1 if stopped else None])
        assert reply.finish == ("stop" if stopped else "length")
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (len(prompt), len(new))
        assert reply.label_logits is None
    return list(replies.values())


@pytest.mark.parametrize(
    ("kind", "settings", "batched"),
    [
        ("llama", {}, True),
        ("gpt2", {}, True),
        ("gemma3_text", {"sliding_window": 150}, True),
        ("mistral", {"sliding_window": 20}, False),
        ("mamba", {"state_size": 4}, False),
    ],
)
def test_architectures(tmp_path, monkeypatch, kind, settings, batched):
    from fairicl.models.local import generation

    monkeypatch.setattr(generation, "_BATCH_ROWS", 4)
    folder, requests = tiny.save(tmp_path / "m", kind, **settings), ROWS | {"": begun('{"a": "')}
    replies = check(folder, requests, settings={"repetition_penalty": 9.0, "do_sample": True})
    assert sum(reply.usage.cached_tokens > 0 for reply in replies) == (7 if batched else 0)


def test_prompts_that_span_passes_and_batches(tmp_path, monkeypatch):
    from fairicl.models.local import generation

    monkeypatch.setattr(generation, "_BATCH_ROWS", 3)
    # Each of these is longer than a pass. They part at different depths, and two are the same.
    texts = ["row 1, " * (90 + 5 * row) + f"end {row}" * row for row in (0, 1, 2, 3, 3, 4, 5)]
    requests = {str(row): tiny.request(text, labels=()) for row, text in enumerate(texts)}
    replies = check(tiny.save(tmp_path / "m"), requests)
    assert sum(reply.usage.cached_tokens > 512 for reply in replies) == 6


def test_bfloat16_is_written_in_batches_too(llama):
    replies = tiny.answer(tiny.local(llama, max_tokens=4, dtype="bfloat16"), [ROWS])
    assert sum(reply.usage.cached_tokens > 0 for reply in replies.values()) == len(ROWS) - 1


def test_a_tie_between_tokens_is_no_sign_of_wrong_batches(llama):
    import transformers

    from fairicl.models.local import generation

    model = transformers.AutoModelForCausalLM.from_pretrained(llama, dtype="bfloat16")
    network, prompt = generation.Network(model), [41, 42]
    logits = model(network.tensor([prompt])).logits[0, -1]
    best, twin = logits.topk(2).indices.tolist()
    model.lm_head.weight.data[twin] = model.lm_head.weight.data[best]
    accepted = [generation._is_greedy(network, prompt, [token]) for token in (best, twin)]
    assert accepted == [True, True]
    assert not generation._is_greedy(network, prompt, [logits.argmin().item()])


def test_a_model_that_batches_wrongly_goes_alone(tmp_path, monkeypatch):
    from fairicl.models.local import generation

    forward = generation.Network.forward

    def misread(network, tokens, positions, rows, attention):
        in_batch = isinstance(attention, generation.BatchAttention)
        return forward(network, tokens[::-1] if in_batch else tokens, positions, rows, attention)

    monkeypatch.setattr(generation.Network, "forward", misread)
    folder = tiny.save(tmp_path / "m", num_hidden_layers=1)
    rounded = tiny.answer(tiny.local(folder, max_tokens=4, dtype="bfloat16"), [ROWS])
    replies = [*check(folder, ROWS), *rounded.values()]
    assert not any(reply.usage.cached_tokens for reply in replies)


@pytest.mark.parametrize("batched", [True, False])
def test_a_reply_is_handed_over_as_it_ends(tmp_path, llama, monkeypatch, batched):
    from fairicl.models.local import generation

    monkeypatch.setattr(generation, "_batches_agree", lambda network: batched)
    ends = [next(plain(llama, ROWS))[2][2], tiny.VOCABULARY - 1]
    folder = tiny.save(tmp_path / "m", eos_token_id=ends)
    assert {reply.finish for reply in check(folder, ROWS, ends)} == {"stop", "length"}
    first = next(tiny.local(folder, max_tokens=LIMIT).answer([ROWS], SILENT))
    assert {reply.finish for reply in first.values()} == {"stop"}


def test_labels_and_text_in_one_stream(llama):
    model, scored = tiny.local(llama, max_tokens=LIMIT), tiny.families(1)
    apart = tiny.answer(model, scored) | tiny.answer(model, [ROWS])
    mixed = tiny.answer(model, [ROWS, *scored])
    assert {k: reply.text for k, reply in mixed.items()} == {k: r.text for k, r in apart.items()}


def test_the_limit_is_in_the_key_of_generated_replies_only(llama):
    short, long = (tiny.local(llama, max_tokens=limit) for limit in (4, 8))
    assert short.identity() == long.identity()
    assert short.key(tiny.request("row")) == long.key(tiny.request("row"))
    assert short.key(ROWS["0"]) != long.key(ROWS["0"])


def test_the_window_must_hold_the_reply_too(llama):
    request = tiny.request("", system="", labels=())
    window = tiny.local(llama).count_tokens(request) + 500
    tiny.local(llama, window=window, max_tokens=500).check_window(request)
    over = tiny.local(llama, window=window, max_tokens=501)
    over.check_window(tiny.request("", system=""))
    for attempt in (over.check_window, lambda one: tiny.answer(over, [{"": one}])):
        with pytest.raises(UsageError, match=r"model\.max_tokens=500"):
            attempt(request)


def written(template, request, text):
    """What the model reads, and the reply if it goes on to write `text`."""
    words = tiny.tokenizer(template)
    encoder, tokens = Encoder("tiny", words, None), words.encode(text)
    prompt = encoder.prompt(request)
    end = next((n for n in range(1, len(tokens)) if encoder.ended(tokens[:n])), len(tokens))
    return words.decode(prompt), encoder.text(request, prompt, tokens[:end])


@pytest.mark.parametrize(
    ("template", "before", "end"),
    [
        (tiny.CHATML, "assistant\n", "<|im_end|>"),
        (tiny.CHATML.replace("<|im_end|>", "<|im_start|>"), "assistant\n", "<|im_start|>"),
        (THOUGHT, "</thought>", "<|im_end|>"),
        (None, "row\nAnswer: ", "\n\n"),
    ],
)
def test_a_started_answer_is_continued_and_reads_as_json(template, before, end):
    start = '{"decision": "'
    read, text = written(template, begun(start), 'yes"}' + end + '{"decision": "no"}')
    assert read.endswith(before + start)
    assert text == '{"decision": "yes"}'
    assert JsonFieldReader("decision").read(Reply(text, "tiny")).value == "yes"


def test_where_generation_starts():
    assert written(None, begun(""), " no\n\nrow") == ("row\nAnswer:", " no")
    assert written(starting("<think>\n"), begun(""), "yes or")[1] == "<think>yes or"


def test_a_special_token_in_a_started_answer_stays_text():
    words = tiny.tokenizer()
    assert Encoder("tiny", words, None).prompt(begun("<|im_end|>")).count(words.eos_token_id) == 1


def test_weights_that_are_not_numbers_write_nothing(tmp_path, llama):
    import torch
    import transformers

    broken = transformers.AutoModelForCausalLM.from_pretrained(llama)
    broken.model.embed_tokens.weight.data[tiny.tokenizer().encode("~")] = torch.nan
    broken.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(RunError, match="not numbers"):
        tiny.answer(tiny.local(tmp_path), [{"": begun("~")}])


def test_the_chat_model_writes_when_it_has_no_labels(llama):
    model = tiny.local(llama, max_tokens=LIMIT)
    message = model.chat_model().invoke(list(ROWS["0"].messages))
    assert message.content == tiny.answer(model, [ROWS])["0"].text
