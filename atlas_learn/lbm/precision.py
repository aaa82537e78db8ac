"""The LBM trains in bfloat16 on a device that supports it natively."""

from functools import cache
from pathlib import Path

import torch


@cache
def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def autocast(device: torch.device) -> torch.autocast:
    """Without a cache of the weights' casts, which a CUDA graph cannot have."""
    return torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cache_enabled=False)
