"""Matrix products through oneDNN, which ships in torch. The arithmetic stays float32.

torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors.
"""

import torch
from torch import Tensor, nn


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none") -> Tensor:
    """`rows @ weight.T + bias`, and then an activation."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, then, [], "")
    return result


def onednn_works() -> bool:
    """These operators are private to torch, so they are tried before they are trusted."""
    if not (torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled):  # type: ignore[no-untyped-call]
        return False
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    rows = torch.linspace(-1, 1, 64).view(4, 16)
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(rows, 4)
        return torch.allclose(product(rows, packed), rows @ rows.T, atol=1e-5)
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


def pack(module: nn.Module, rows: int, keep: nn.Module) -> None:
    """Swap the linear layers one at a time, so that the weights are never held twice."""
    for name in [name for name, _ in module.named_children()]:
        child = getattr(module, name)
        if child is keep:
            continue
        if type(child) is nn.Linear:
            setattr(module, name, PackedLinear(child.weight, child.bias, rows))
        elif type(child).__name__ == "Conv1D":  # GPT-2's linear layer, stored transposed.
            setattr(module, name, PackedLinear(child.weight.T, child.bias, rows))
        else:
            pack(child, rows, keep)
