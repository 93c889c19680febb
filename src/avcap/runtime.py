"""Where and in what precision networks run."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch

from avcap.errors import UserError


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def start(cls, device: str, precision: str, threads: int) -> "Runtime":
        torch.set_num_threads(threads)
        _keep_freed_memory()
        # oneDNN keeps a kernel for each of the last 1,024 shapes. Captions make many, at over 0.5 MB each.
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "512")
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        chosen = torch.device(device)
        if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
            raise UserError(f"The device is {device!r}, but torch finds {torch.cuda.device_count()} GPUs here.")
        # cuDNN rounds float32 to TF32 unless told not to.
        torch.backends.cudnn.allow_tf32 = precision != "float32"
        return cls(chosen, torch.bfloat16 if precision == "auto" and _has_bfloat16(chosen) else torch.float32)

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def use_one_core() -> None:
    """For the calling thread alone. Torch gives a thread the last count that was set, when it first asks."""
    torch.get_num_threads()
    torch.set_num_threads(1)


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting its pages in again takes a fifth of the time."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(m_trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(m_mmap_max, 0)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
