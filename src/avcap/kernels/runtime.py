"""Where and in what precision networks run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch

from avcap.kernels.cards import choose_device
from avcap.kernels.host import change
from avcap.kernels.limits import tunes_cpu, wants_plain
from avcap.kernels.linear import multiplying_with
from avcap.kernels.memory import batch_size
from avcap.kernels.probe import float_products, has_bfloat16, integer_products
from avcap.kernels.products import ONEDNN, PLAIN, Int16Products, Products
from avcap.kernels.threads import on_each_core

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype  # of the tensors between layers
    products: Products = PLAIN

    @classmethod
    def start(cls, device: str, precision: str, threads: int, card_locks: Path | None = None) -> "Runtime":
        change(torch.set_num_threads, torch.get_num_threads(), threads)
        chosen, is_lowered = choose_device(device, card_locks), precision == "auto" and not wants_plain()
        if chosen.type == "cuda":
            cudnn = torch.backends.cudnn  # it rounds float32 to TF32 unless told not to
            change(partial(setattr, cudnn, "allow_tf32"), cudnn.allow_tf32, is_lowered)
            with torch.cuda.device(chosen):
                is_lowered = is_lowered and torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(chosen, torch.bfloat16 if is_lowered else torch.float32)
        if is_lowered and has_bfloat16():
            return cls(chosen, torch.bfloat16, ONEDNN)
        return cls(chosen, torch.float32, (is_lowered and integer_products()) or float_products())

    @property
    def precision(self) -> str:
        """That of the matrix products."""
        return "int16" if isinstance(self.products, Int16Products) else str(self.dtype).removeprefix("torch.")

    @property
    def is_tuned(self) -> bool:
        return self.device.type == "cpu" and tunes_cpu()

    def without_bfloat16(self) -> "Runtime":
        """For layers that its rounding would harm."""
        return Runtime(self.device, torch.float32, self.products)

    def batch_size(self, cpu: int, gpu: int) -> int:
        return batch_size(self.device, cpu, gpu)

    def workers(self, threads: int) -> int:
        """How many threads should each run a network on batches of their own. A GPU takes one batch at a time."""
        return threads if self.device.type == "cpu" else 1

    def map(self, function: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        """In order. A GPU takes one batch at a time."""
        return on_each_core(function, batches) if self.device.type == "cpu" else map(function, batches)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """A float32 captioner runs in this precision inside the block."""
        is_bfloat16 = self.dtype == torch.bfloat16
        with torch.autocast(self.device.type, torch.bfloat16, enabled=is_bfloat16), multiplying_with(self.products):
            yield
