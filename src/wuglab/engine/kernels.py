"""Faster kernels for the same float32 arithmetic.

torch sends float32 matrix multiplications on x86 to MKL, which is tuned for Intel's processors. On AMD's it
leaves AVX-512 idle, so that oneDNN, which torch also ships, is twice as fast. Without AVX-512, MKL is the
faster, but shares a multiplication of few rows badly between threads.
"""

import ctypes
import math
import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import FastGELUActivation, GELUTanh, NewGELUActivation
from transformers.pytorch_utils import Conv1D

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_FEW_ROWS, _LEAST_PART = 640, 128
_ROUND_ROWS = 32
_SLOPE = torch.tensor(math.sqrt(8 / math.pi))


def by_onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def by_columns(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """With few rows, each thread takes its own part of the weights."""
    threads, rows = torch.get_num_threads(), x.flatten(0, -2)
    if threads == 1 or len(rows) > _FEW_ROWS or len(weight) % threads or len(weight) < threads * _LEAST_PART:
        return functional.linear(x, weight, bias)
    left, right = rows.expand(threads, -1, -1), weight.unflatten(0, (threads, -1)).mT
    parts = left.bmm(right) if bias is None else bias.reshape(threads, 1, -1).baddbmm(left, right)
    return parts.transpose(0, 1).reshape(*x.shape[:-1], -1)


def _fastest_matmul() -> Callable[[Tensor, Tensor, Tensor | None], Tensor]:
    """Chosen by the processor and never by timing, so that a machine always gives the same numbers."""
    if "AMD" not in torch.cpu.get_capabilities().get("cpu_name", ""):
        return functional.linear
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return by_onednn if wide and hasattr(torch.ops.mkldnn, "_linear_pointwise") else by_columns


matmul = _fastest_matmul()


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.weight = weight
        return matmul(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return matmul(gradient, ctx.weight.T, None), None, None


def _suits(weight: Tensor) -> bool:
    return weight.is_cpu and weight.dtype == torch.float32


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`functional.linear` for a frozen weight."""
    if not (_suits(weight) and x.numel()):
        return functional.linear(x, weight, bias)
    if not torch.is_grad_enabled():
        return matmul(x, weight, bias)
    weight, bias = weight.detach(), bias if bias is None else bias.detach()
    return _FrozenLinear.apply(x, weight, bias) if x.requires_grad else matmul(x, weight, bias)


def rounded_up(index: Tensor) -> Tensor:
    """A long index of rows, with its last repeated to a round length. oneDNN keeps a kernel for each shape
    that it meets, and the hundreds of a long text would fragment the heap."""
    more = -len(index) % _ROUND_ROWS if len(index) > 16 * _ROUND_ROWS else 0
    return torch.cat([index, index[-1:].expand(more)]) if more else index


def _gelu(x: Tensor) -> Tensor:
    """The tanh form of GELU, as x * sigmoid(2u): on a CPU, sigmoid is several times faster than tanh."""
    if x.requires_grad or not _suits(x) or x.numel() < 2**16:
        return functional.gelu(x, approximate="tanh")
    return torch.addcmul(_SLOPE, x, x, value=0.044715 * float(_SLOPE)).mul_(x).sigmoid_().mul_(x)


def keep_freed_memory() -> None:
    """glibc hands freed activations back to the system, and every layer then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, 2**27)


def fast_forwards(network: nn.Module) -> dict[nn.Module, Callable[..., Tensor]]:
    """Replacements for the modules that have a faster equivalent."""
    faster: dict[nn.Module, Callable[..., Tensor]] = {}
    for module in network.modules():
        if "forward" in vars(module):  # already wrapped, as accelerate does to move inputs between GPUs
            continue
        if type(module) is nn.Linear and _suits(module.weight):
            faster[module] = lambda x, m=module: linear(x, m.weight, m.bias)
        elif type(module) is Conv1D and _suits(module.get_parameter("weight")):
            faster[module] = lambda x, m=module: linear(x, m.weight.T, m.bias)
        elif type(module) in (NewGELUActivation, FastGELUActivation, GELUTanh):
            faster[module] = _gelu
    return faster
