"""Small models with random weights, and the plain evaluation that they are checked against.

Here and in the tests, torch and transformers are imported where they are used, so that collecting
the tests does not load them.
"""

from functools import cache

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from fairicl.messages import Message, Request
from fairicl.models.local import LocalModel
from fairicl.progress import SILENT, Progress

CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
LABELS = ("no", "yes")
MERGES = [("Ġ", "y"), ("Ġ", "n"), ("l", "o"), ("lo", "w")]
VOCABULARY = 256 + len(MERGES) + 2


@cache
def tokenizer(template=CHATML):
    """A token for each byte, with a few merges that make a label's context matter."""
    import transformers

    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
    inner = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, MERGES))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<|im_end|>", chat_template=template
    )


def save(folder, kind="llama", template=CHATML, **settings):
    import torch
    import transformers

    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "initializer_range": 0.3,  # Large, so that every token moves the logits.
        "pad_token_id": None,
        "bos_token_id": None,
        "eos_token_id": VOCABULARY - 1,
    }
    if kind not in ("gpt2", "bloom", "mamba", "gpt_neox"):
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 48, "head_dim": 8}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **sizes | settings)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer(template).save_pretrained(folder)
    return folder


def local(folder, **settings):
    return LocalModel(name="hf", id=str(folder), **{"device": "cpu", **settings})


def request(text, system="Say yes or no.", labels=LABELS):
    return Request((Message("system", system), Message("user", text)), labels)


def families(rows=3, repeat=8):
    rules = ("", " Be fair.", " Be fair to every group.", " Be kind.", " Ignore age.")
    return [
        {f"{row}/{rule}": request(f"row {row}, " * (repeat + row) + rule) for rule in rules}
        for row in range(rows)
    ]


def answer(model, stream, progress=SILENT):
    return {key: reply for part in model.answer(stream, progress) for key, reply in part.items()}


def plain(folder, requests, **options):
    """Each request's logits for its labels' first tokens, from transformers alone."""
    import torch
    import transformers

    words = transformers.AutoTokenizer.from_pretrained(folder, **options)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, **options
    )
    found = {}
    for key, item in requests.items():
        turns = [message._asdict() for message in item.messages]
        tokens = words.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
        with torch.no_grad():
            logits = model(torch.tensor([tokens]), use_cache=False).logits[0, -1]
        found[key] = tuple(
            logits[words.encode(label, add_special_tokens=False)[0]].item() for label in item.labels
        )
    return found


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)
