"""Loads each model once in a process, and finds the fastest way to run it that is still exact."""

import math
import threading
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from fairicl.errors import UsageError
from fairicl.models.local import allocator, kernels
from fairicl.models.local.attention import TreeAttention
from fairicl.models.local.encoding import Encoder, read_config
from fairicl.models.local.generation import CausalRunner
from fairicl.models.local.network import Logits, Network
from fairicl.models.local.quiet import first_line, quiet
from fairicl.models.local.seq2seq import Seq2SeqEncoder, Seq2SeqRunner
from fairicl.models.local.sources import Source
from fairicl.models.local.tree import LogitQuery, Walk
from fairicl.progress import Progress

Runner = CausalRunner | Seq2SeqRunner

_WINDOW_KEYS = ("max_position_embeddings", "max_seq_len", "n_ctx")
_UNSTATED_LENGTH = 10**20  # A tokenizer that states no length is given a huge one.
_ATTENTION_LAYER_TYPES = {"full_attention", "sliding_attention", "chunked_attention"}
# These branch at several depths, and the last shares nothing with the one before it.
_PROBE_QUERIES = [
    LogitQuery(tokens, (5, 9))
    for tokens in (
        [11, 12, 13, 14, 15, 16, 17, 18],
        [11, 12, 13, 24, 25, 26],
        [11, 12, 13, 24, 35],
        [41, 42, 43],
    )
]

# A larger model is unloaded when another loads, since a sweep could not hold them all.
_MAX_BYTES_KEPT = 2 << 30

_loaded: dict[tuple[Source, str, torch.device], Network] = {}
_lock = threading.Lock()


def _end_tokens(config: Any) -> list[int]:
    """Return the tokens that end a reply, according to a model's config."""
    ends = getattr(config.get_text_config(), "eos_token_id", None)
    return [ends] if isinstance(ends, int) else list(ends or ())


@cache
def load_encoder(source: Source) -> Encoder:
    """Load a model's tokenizer and chat template. Its weights are not downloaded."""
    folder = source.without_weights()
    with quiet("transformers"):
        from transformers import AutoTokenizer

        config = read_config(source.name, folder)
        try:
            tokenizer = AutoTokenizer.from_pretrained(
                folder, config=config, local_files_only=True, trust_remote_code=False
            )
            if not tokenizer.encode("a b", add_special_tokens=False):
                raise ValueError("its files are missing")
        except Exception as error:
            raise UsageError(
                f"Cannot load the tokenizer of {source.name}: {first_line(error)}. "
                "A model's folder needs the files that tokenizer.save_pretrained writes."
            ) from error
        sizes = [getattr(config.get_text_config(), key, None) for key in _WINDOW_KEYS]
        if config.is_encoder_decoder and tokenizer.model_max_length < _UNSTATED_LENGTH:
            sizes.append(tokenizer.model_max_length)  # T5's positions are relative.
        window = next((size for size in sizes if isinstance(size, int) and size > 0), None)
        encoder_class = Seq2SeqEncoder if config.is_encoder_decoder else Encoder
        return encoder_class(source.name, tokenizer, window, folder, _end_tokens(config))


def load_network(source: Source, dtype: str, device: str, progress: Progress) -> Network:
    """Return the model on a device, and download, load and tune it if that is not yet done."""
    target = pick_device(device)
    with _lock:
        if (source, dtype, target) not in _loaded:
            folder = source.with_weights(progress)
            large = [key for key, loaded in _loaded.items() if loaded.bytes > _MAX_BYTES_KEPT]
            for key in large:
                del _loaded[key]
            with quiet("transformers"):
                network = _load_and_tune(source.name, folder, dtype, target)
            allocator.release_freed_memory()
            allocator.keep_freed_memory()
            if not network.tree_limit:
                progress.note(
                    f"The architecture of {source.name} cannot share prefixes between prompts, "
                    "so each is read in full."
                )
            _loaded[source, dtype, target] = network
        return _loaded[source, dtype, target]


def runner_for(network: Network) -> Runner:
    """Return the runner for a network's architecture: encoder-decoder or causal."""
    if network.model.config.is_encoder_decoder:
        return Seq2SeqRunner(network)
    return CausalRunner(network)


def pick_device(name: str) -> torch.device:
    """Return the device that `model.device` names. "auto" picks an accelerator if there is one.

    Raises:
        UsageError: If torch cannot use the device.
    """
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UsageError(
            f"torch cannot use model.device={name} here. Set model.device to auto or cpu, "
            "or to a GPU that this build of torch can see, such as cuda:0 or mps."
        ) from error
    return torch.device(name)


def _load_and_tune(name: str, folder: Path, dtype: str, device: torch.device) -> Network:
    """Load a model, and turn on each optimisation that gives the same logits as the plain model.

    The optimisations are sharing prefixes between prompts, and oneDNN's kernels on a CPU.
    """
    network = Network(_load(name, folder, dtype, device))
    if network.model.config.is_encoder_decoder:
        return network
    try:
        expected = [network.run_alone(query) for query in _PROBE_QUERIES]
    except (RuntimeError, ValueError, IndexError) as error:
        raise UsageError(
            f"{name} does not run in {dtype} on {device}: {first_line(error)}. "
            "Try model.dtype=float32 model.device=cpu."
        ) from error
    limit = _tree_limit(network.model)
    if limit < max(len(query.tokens) for query in _PROBE_QUERIES) or not _tree_agrees(
        network, expected
    ):
        return network
    if device.type == "cpu" and kernels.onednn_works(network.model.dtype):
        network.onednn = True
        kernels.pack(network.model, network.pass_size, network.model.get_output_embeddings())
        gated = [part for part in network.model.modules() if isinstance(part, kernels.GatedLayer)]
        network.last_layer = gated[-1] if gated else None
        if not _tree_agrees(network, expected):
            # The model reaches into its layers' weights, which packing has taken away.
            del network, gated
            network = Network(_load(name, folder, dtype, device))
    network.tree_limit = limit
    return network


def _load(name: str, folder: Path, dtype: str, device: torch.device) -> Any:
    """Load a model's weights with transformers, and raise `UsageError` if any are missing."""
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

    config = read_config(name, folder)
    model_class = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    try:
        model, report = model_class.from_pretrained(
            folder,
            dtype=getattr(torch, dtype),
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        model = model.to(device).eval().requires_grad_(False)
    except (MemoryError, torch.OutOfMemoryError) as error:
        raise UsageError(
            f"{name} does not fit in the memory of {device}. "
            "Try model.dtype=bfloat16, or a smaller model."
        ) from error
    except Exception as error:
        raise UsageError(_why_not_loaded(name, folder, config, error)) from error
    if missing := sorted(report["missing_keys"]):
        # transformers would fill the missing weights with random numbers.
        raise UsageError(
            f"{name} lacks weights that a language model needs, such as {missing[0]}. "
            "Set model.id to a model that generates text."
        )
    return model


def _why_not_loaded(name: str, folder: Path, config: Any, error: Exception) -> str:
    """Return the error message for weights that transformers failed to load."""
    quantised = getattr(config, "quantization_config", None)
    subject = f"{name} is quantised, and" if quantised else name
    if isinstance(error, ImportError):
        # The whole message is given, since it ends with the command that installs the package.
        advice = " ".join(str(error).split())[:400].rstrip(".")
        return f"{subject} needs a package that is not installed. {advice}."
    if quantised and not isinstance(error, OSError | SafetensorError):
        return (
            f"{subject} cannot be loaded here: {first_line(error)}. Use its unquantised weights, "
            "or serve it and use model=openai_compatible."
        )
    return (
        f"Cannot load the weights in {folder}: {first_line(error)}. "
        "If they are damaged, delete them and fetch them again."
    )


def _tree_limit(model: Any) -> float:
    """Return the longest prompt that can share a prefix with others, or 0 if none can.

    Sharing is exact only while each token attends to all the tokens before it, and while the
    encoding of a position does not depend on the prompt's length.
    """
    config = model.config.get_text_config()
    if (
        not model.is_backend_compatible()
        or not _ATTENTION_LAYER_TYPES.issuperset(getattr(config, "layer_types", None) or ())
        or any(isinstance(module, torch.nn.Conv1d) for module in model.modules())
    ):
        return 0
    spans = ("sliding_window", "attention_chunk_size", "window_size", "index_topk")
    limits = [getattr(config, key, None) for key in spans]
    rope = getattr(config, "rope_parameters", None) or {}
    for part in (rope, *rope.values()):
        # These types change every position's encoding once a prompt passes the trained length.
        if isinstance(part, dict) and part.get("rope_type") in ("dynamic", "longrope"):
            limits += [part.get("original_max_position_embeddings"), config.max_position_embeddings]
    return min(
        (limit for limit in limits if isinstance(limit, int) and limit > 0), default=math.inf
    )


def _tree_agrees(network: Network, expected: list[Logits]) -> bool:
    """Return whether the probe's prompts get the `expected` logits when they share prefixes.

    No list of architectures stays complete, so each model is tried against its plain self.
    """
    tree = TreeAttention(onednn=network.onednn, block_size=6)
    try:
        actual = [
            scored.logits
            for step in Walk(10).passes(enumerate(_PROBE_QUERIES))
            for scored in network.run_pass(step, tree)
        ]
        layers = network.model.config.get_text_config().num_hidden_layers
    except Exception:
        return False
    exact = network.model.dtype == torch.float32
    rtol, atol = (1e-5, 3e-4) if exact else (0.05, 0.25)
    return tree.layers_seen == layers and torch.allclose(
        torch.tensor(actual), torch.tensor(expected), rtol=rtol, atol=atol
    )
