"""Whether a device is quick in bfloat16."""

from functools import cache
from pathlib import Path

import torch


@cache
def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported()
    return "avx512_bf16" in Path("/proc/cpuinfo").read_text()
