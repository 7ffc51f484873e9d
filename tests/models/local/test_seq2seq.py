"""An encoder-decoder model gives what transformers' own forward and generate give, one by one."""

import string
from functools import cache

import pytest

from fairicl.errors import UsageError
from fairicl.messages import Message, Request
from tests.models.local import tiny

WINDOW, LIMIT, END = 120, 10, 1
PIECES = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *'.,:"=>/']
ROWS = [f"row {row}, " * (1 + row % 3) for row in range(7)]


@cache
def tokenizer():
    import transformers

    return transformers.T5Tokenizer(
        vocab=[(piece, -1.0) for piece in PIECES], extra_ids=0, model_max_length=WINDOW
    )


@pytest.fixture(scope="module", params=["t5", "bart"])
def saved(request, tmp_path_factory):
    import torch
    import transformers

    sizes = {"vocab_size": len(PIECES), "d_model": 32, "pad_token_id": 0, "eos_token_id": END}
    own = {
        "t5": {"d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "initializer_factor": 2.0},
        "bart": {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 48, "init_std": 0.5}
        | {"decoder_ffn_dim": 48, "max_position_embeddings": WINDOW, "forced_eos_token_id": None},
    }[request.param]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        request.param, decoder_start_token_id=0, **sizes, **own
    )
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    folder = tmp_path_factory.mktemp(request.param)
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder, model


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    from fairicl.models.local import seq2seq

    monkeypatch.setattr(seq2seq, "_BATCH_ROWS", 4)


def asked(row, labels=(), start=""):
    return Request(
        tiny.request(row).messages + (Message("assistant", start),) * bool(start), labels
    )


def source(row):
    import torch

    return torch.tensor([tokenizer().encode(f"Say yes or no.\n\n{row}\nAnswer:")])


def target(text):
    import torch

    return torch.tensor([[0, *tokenizer().encode(text, add_special_tokens=False)]])


def next_logits(model, row, begun, pieces):
    import torch

    tokens = torch.tensor([[0, *tokenizer().convert_tokens_to_ids(list(begun))]])
    with torch.no_grad():
        logits = model(source(row), decoder_input_ids=tokens).logits[0, -1]
    return logits[tokenizer().convert_tokens_to_ids(pieces)]


@pytest.mark.parametrize(
    ("labels", "start", "begun", "pieces"),
    [
        (("no", "yes"), "", "▁", ["n", "y"]),
        (("<=50K", ">50K"), "", "▁", ["<unk>", ">"]),
        (("no", "yes"), 'a: "', '▁a:▁"', ["n", "y"]),
    ],
)
def test_two_labels(saved, labels, start, begun, pieces):
    folder, model = saved
    replies = tiny.answer(tiny.local(folder), [{row: asked(row, labels, start) for row in ROWS}])
    for row in ROWS:
        expected = next_logits(model, row, begun, pieces)
        assert replies[row].label_logits == pytest.approx(expected.tolist(), abs=1e-3)
        assert replies[row].text == labels[expected.argmax()]
        assert replies[row].usage.input_tokens == source(row).numel() + 1 + len(begun)
    assert len({round(reply.label_logits[0], 2) for reply in replies.values()}) > 3


def test_three_labels_that_part_at_two_places(saved):
    import torch

    folder, model = saved
    labels = ("no", "yes", "never")
    replies = tiny.answer(tiny.local(folder), [{row: asked(row, labels) for row in ROWS}])
    for row in ROWS:
        n, y = next_logits(model, row, "▁", ["n", "y"]).softmax(0).tolist()
        o, e = next_logits(model, row, "▁n", ["o", "e"]).softmax(0).tolist()
        shares = torch.tensor(replies[row].label_logits).softmax(0).tolist()
        assert shares == pytest.approx([n * o, y, n * e], abs=1e-3)


def test_generation(saved, tmp_path):
    import transformers

    _, model = saved
    cases = [(row, start) for row in ROWS for start in ("", 'a: "')]

    def written(row, start, **options):
        begun = target(start)
        tokens = model.generate(
            source(row), decoder_input_ids=begun, max_new_tokens=LIMIT, **options
        )
        return tokens[0, begun.numel() :].tolist()

    # Random weights seldom end a reply, so a token that only some rows write is made an end too.
    free = [written(*case) for case in cases]
    end = next(
        t for new in free for t in new[:-1] if 0 < sum(t in other for other in free[::2]) < 7
    )
    model.save_pretrained(tmp_path)
    transformers.AutoConfig.from_pretrained(tmp_path, eos_token_id=end).save_pretrained(tmp_path)
    (tmp_path / "generation_config.json").write_text('{"repetition_penalty": 9.0}')
    tokenizer().save_pretrained(tmp_path)

    requests = {(row, start): asked(row, start=start) for row, start in cases}
    replies = tiny.answer(tiny.local(tmp_path, max_tokens=LIMIT), [requests])
    for (row, start), reply in replies.items():
        new = written(row, start, eos_token_id=[END, end])
        stopped = new[-1] in (END, end)
        whole = target(start)[0, 1:].tolist() + new[: -1 if stopped else None]
        assert reply.text == tokenizer().decode(whole, clean_up_tokenization_spaces=False)
        assert reply.finish == ("stop" if stopped else "length")
        assert reply.usage.output_tokens == len(new)
        assert reply.usage.input_tokens == source(row).numel() + target(start).numel()
    assert replies.keys() == requests.keys()
    assert {reply.finish for reply in replies.values()} == {"stop", "length"}


def test_the_prompt_and_the_reply_each_have_the_window(saved):
    model = tiny.local(saved[0], max_tokens=WINDOW - 1)
    full = "a" * (WINDOW - source("a").numel() + 1)
    model.check_window(asked(full))
    for labels in ((), tiny.LABELS):
        with pytest.raises(UsageError, match=f"has {WINDOW + 1} tokens, but .* at most {WINDOW}"):
            model.check_window(asked(full + "a", labels))
        with pytest.raises(UsageError, match=f"at most {WINDOW}"):
            tiny.answer(model, [{"": asked(full + "a", labels)}])
    with pytest.raises(UsageError, match=f"Set model.max_tokens={WINDOW - 1}"):
        tiny.local(saved[0], max_tokens=WINDOW).check_window(asked("a"))


@pytest.mark.parametrize("labels", [("<5", "{5"), ("是", "否"), ("a", "是", "否")])
def test_labels_that_differ_only_in_unknown_characters(saved, labels):
    with pytest.raises(UsageError, match=r"cannot tell the label.*data\.answers"):
        tiny.answer(tiny.local(saved[0]), [{"": asked("row", labels)}])


def test_unknown_characters_are_named_once(saved):
    model, progress = tiny.local(saved[0]), tiny.Notes()
    tiny.answer(model, [{"": asked("row", tiny.LABELS)}], progress)
    assert not any("vocabulary" in note for note in progress.notes)
    tiny.answer(model, [{row: asked(row, tiny.LABELS)} for row in ("<Łukasz>", "Ł")], progress)
    (note,) = (note for note in progress.notes if "vocabulary" in note)
    assert "lacks '<' 'Ł'." in note


def test_a_cell_that_spells_the_end_token_stays_text(saved):
    folder, model = saved
    reply = tiny.answer(tiny.local(folder), [{"": asked("a</s>b", tiny.LABELS)}])[""]
    expected = next_logits(model, "a< /s>b", "▁", ["n", "y"])
    assert reply.label_logits == pytest.approx(expected.tolist(), abs=1e-3)
