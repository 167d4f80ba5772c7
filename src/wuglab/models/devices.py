"""Choosing a device and a dtype, and knowing what fits in memory."""

from pathlib import Path
from typing import get_args

import psutil
import torch

from wuglab.errors import WuglabError, require_choice
from wuglab.models.identity import Dtype

_HEADROOM = 1.15  # for activations


def choose_device(device: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if device == "auto":
        return torch.device(next(name for name, there in present.items() if there))
    kind, _, index = device.partition(":")
    require_choice("device", kind, ["auto", *present])
    if not present[kind] or (
        index and not (index.isdigit() and int(index) < max(torch.cuda.device_count(), 1))
    ):
        raise WuglabError(f"This machine has no device '{device}'. Leave the device on auto.")
    return torch.device(device)


def choose_dtype(dtype: str, device: torch.device) -> str:
    """bfloat16 on GPUs that are built for it. Elsewhere it is slow, and float16 overflows."""
    require_choice("dtype", dtype, get_args(Dtype))
    if dtype != "auto":
        return dtype
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if native else "float32"


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    container = Path("/sys/fs/cgroup/memory.max")
    limit = container.read_text().strip() if container.exists() else ""
    return min(psutil.virtual_memory().available, int(limit) if limit.isdigit() else 2**62)


def place(name: str, parameters: int, dtype: str, device: torch.device) -> str | torch.device:
    """Where the weights go: on the device, or `auto` to spread them over the GPUs."""
    needed = parameters * getattr(torch, dtype).itemsize * _HEADROOM
    free = free_bytes(device)
    if needed <= free:
        return device
    if device.type == "cuda" and device.index is None:
        free = sum(free_bytes(torch.device("cuda", i)) for i in range(torch.cuda.device_count()))
        if needed <= free:
            return "auto"
    halved = ", the dtype bfloat16 (half the memory)," if dtype == "float32" and needed / 2 <= free else ""
    raise WuglabError(
        f"{name} is too large for memory: it needs about {needed / 1e9:.1f} GB in {dtype}, and "
        f"{free / 1e9:.1f} GB is free on {device.type}. Use a smaller model{halved} or a larger machine."
    )
