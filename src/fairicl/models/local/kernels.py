"""Replaces a model's layers with ones that multiply through oneDNN, which ships in torch.

torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors. The arithmetic
keeps the model's data type.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fairicl.models.local import allocator


def product(
    rows: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str = "none"
) -> Tensor:
    """Return `rows @ weight.T + bias`, followed by the activation of this name in oneDNN."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, activation, [], "")
    return result


def onednn_works(dtype: torch.dtype) -> bool:
    """Return whether oneDNN's operators exist here, and multiply correctly in this data type.

    The operators are private to torch, which has no public way to choose oneDNN for a product. So
    they are tried before they are trusted.
    """
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):  # type: ignore[no-untyped-call]
        return False
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    rows = torch.linspace(-1, 1, 64).view(4, 16).to(dtype)
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(rows, 4)
        return torch.allclose(
            product(rows, packed), rows @ rows.T, atol=100 * torch.finfo(dtype).eps
        )
    except (AttributeError, RuntimeError):
        return False


class PackedLinear(nn.Module):
    """Acts as a linear layer whose weight is kept only in oneDNN's own layout.

    `rows` is the usual number of input rows, for which the layout is chosen.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)
        self.bias = bias

    def forward(self, rows: Tensor) -> Tensor:
        """Multiply the rows by the packed weight, and add the bias."""
        return product(rows, self.packed, self.bias)


class UnpackedLinear(nn.Module):
    """Acts as a linear layer that multiplies through oneDNN, and shares the layer's own weight.

    An output layer is not packed, because its weight is often the embedding table as well.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    def forward(self, rows: Tensor) -> Tensor:
        """Multiply the rows by the weight, and add the bias."""
        return product(rows, self.weight, self.bias)


class GatedLayer(nn.Module):
    """Computes `down(silu(gate(x)) * up(x))`, with no new tensor for the elementwise steps."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = layer.gate_proj, layer.up_proj, layer.down_proj
        self.needed_tokens: Tensor | None = None
        """If set, only these tokens are computed. The last layer needs only the ones read."""

    def forward(self, rows: Tensor) -> Tensor:
        """Apply the layer. If `needed_tokens` is set, every other token's output is zero."""
        needed = self.needed_tokens
        if needed is None:
            return self._apply_to(rows)
        return torch.zeros_like(rows).index_copy_(1, needed, self._apply_to(rows[:, needed]))

    def _apply_to(self, rows: Tensor) -> Tensor:
        gate = product(rows, self.gate.packed, self.gate.bias, "swish")
        gate *= product(rows, self.up.packed, self.up.bias)
        return product(gate, self.down.packed, self.down.bias)


class _RMSNorm(nn.Module):
    """Computes RMS normalisation with one new tensor in place of three."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = layer.weight, layer.variance_epsilon

    def forward(self, rows: Tensor) -> Tensor:
        """Scale each row to a root mean square of 1, and multiply it by the weight."""
        wide = rows.float()
        norm: Tensor = torch.linalg.vector_norm(wide, dim=-1, keepdim=True)
        scale = norm.square_().div_(rows.shape[-1]).add_(self.epsilon).rsqrt_()
        return (wide * scale).to(rows.dtype).mul_(self.weight)


# Other architectures have layers with the same parts and other arithmetic, so names are matched.
_FUSED_LAYERS = {
    f"{family}{part}": fused
    for family in ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")
    for part, fused in (("MLP", GatedLayer), ("RMSNorm", _RMSNorm))
}


def pack(module: nn.Module, rows: int, keep: nn.Module) -> None:
    """Replace a module's linear layers with oneDNN's, and fuse the layers of known architectures.

    The layers are replaced one at a time, so that the weights are never held twice.

    Args:
        module: The model, or a part of it. It is changed in place.
        rows: The usual number of tokens in a pass.
        keep: A layer to leave as it is.
    """
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        class_name = type(child).__name__
        if child is keep:
            continue
        if type(child) is nn.Linear:
            setattr(module, name, PackedLinear(child.weight, child.bias, rows))
        elif class_name == "Conv1D":  # This is GPT-2's linear layer, stored transposed.
            setattr(module, name, PackedLinear(child.weight.T, child.bias, rows))
        else:
            pack(child, rows, keep)
            allocator.release_freed_memory()
            activation = getattr(getattr(child, "config", None), "hidden_act", "silu")
            if class_name in _FUSED_LAYERS and activation == "silu":
                setattr(module, name, _FUSED_LAYERS[class_name](child))
