"""Matrix products through oneDNN, which ships in torch. The arithmetic keeps the model's type.

torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fairicl.models.local import allocator


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`rows @ weight.T + bias`, and then an activation."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, then, [], "")
    return result


def onednn_works(dtype: torch.dtype) -> bool:
    """These operators are private to torch, so they are tried before they are trusted."""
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
    """A linear layer whose weight is kept only in oneDNN's own layout."""

    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)
        self.bias = bias

    def forward(self, rows: Tensor) -> Tensor:
        return product(rows, self.packed, self.bias)


class GatedLayer(nn.Module):
    """`down(silu(gate(x)) * up(x))`, with no tensor made for the elementwise steps."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.gate, self.up, self.down = layer.gate_proj, layer.up_proj, layer.down_proj
        self.only: Tensor | None = None
        """In the last layer, the tokens whose logits are read: no other's output is used."""

    def forward(self, rows: Tensor) -> Tensor:
        if self.only is None:
            return self._apply_to(rows)
        return torch.zeros_like(rows).index_copy_(1, self.only, self._apply_to(rows[:, self.only]))

    def _apply_to(self, rows: Tensor) -> Tensor:
        gate = product(rows, self.gate.packed, self.gate.bias, "swish")
        gate *= product(rows, self.up.packed, self.up.bias)
        return product(gate, self.down.packed, self.down.bias)


class _RootMeanSquare(nn.Module):
    """RMS normalisation with one new tensor in place of three."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = layer.weight, layer.variance_epsilon

    def forward(self, rows: Tensor) -> Tensor:
        wide = rows.float()
        norm: Tensor = torch.linalg.vector_norm(wide, dim=-1, keepdim=True)
        scale = norm.square_().div_(rows.shape[-1]).add_(self.epsilon).rsqrt_()
        return (wide * scale).to(rows.dtype).mul_(self.weight)


# Other architectures have layers with the same parts and other arithmetic, so these go by name.
_FUSED = {
    f"{family}{part}": fused
    for family in ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")
    for part, fused in (("MLP", GatedLayer), ("RMSNorm", _RootMeanSquare))
}


def pack(module: nn.Module, rows: int, keep: nn.Module) -> None:
    """Swap the layers one at a time, so that the weights are never held twice."""
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        kind = type(child).__name__
        if child is keep:
            continue
        if type(child) is nn.Linear:
            setattr(module, name, PackedLinear(child.weight, child.bias, rows))
        elif kind == "Conv1D":  # GPT-2's linear layer, stored transposed.
            setattr(module, name, PackedLinear(child.weight.T, child.bias, rows))
        else:
            pack(child, rows, keep)
            allocator.release_freed_memory()
            activation = getattr(getattr(child, "config", None), "hidden_act", "silu")
            if kind in _FUSED and activation == "silu":
                setattr(module, name, _FUSED[kind](child))
