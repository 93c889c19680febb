"""The device and precision in which networks run."""

from collections.abc import Callable, Iterable, Iterator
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
        chosen, may_lower = choose_device(device, card_locks), precision == "auto" and not wants_plain()
        if chosen.type == "cuda":
            cudnn = torch.backends.cudnn  # by default, cuDNN rounds float32 to TF32
            change(partial(setattr, cudnn, "allow_tf32"), cudnn.allow_tf32, may_lower)
            with torch.cuda.device(chosen):
                may_lower = may_lower and torch.cuda.is_bf16_supported(including_emulation=False)
            return cls(chosen, torch.bfloat16 if may_lower else torch.float32)
        if may_lower and has_bfloat16():
            return cls(chosen, torch.bfloat16, ONEDNN)
        return cls(chosen, torch.float32, (may_lower and integer_products()) or float_products())

    @property
    def precision(self) -> str:
        """The number format of the matrix products."""
        return "int16" if isinstance(self.products, Int16Products) else str(self.dtype).removeprefix("torch.")

    @property
    def is_tuned(self) -> bool:
        return self.device.type == "cpu" and tunes_cpu()

    def without_bfloat16(self) -> "Runtime":
        """For layers that lose too much accuracy in bfloat16."""
        return Runtime(self.device, torch.float32, self.products)

    def batch_size(self, cpu: int, gpu: int) -> int:
        return batch_size(self.device, cpu, gpu)

    def map(self, function: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
        """Like the built-in `map`. A CPU runs a batch on each core, and a GPU one batch at a time."""
        return on_each_core(function, batches) if self.device.type == "cpu" else map(function, batches)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Run a captioner, whose weights are float32, in this runtime's precision."""
        is_bfloat16 = self.dtype == torch.bfloat16
        with torch.autocast(self.device.type, torch.bfloat16, enabled=is_bfloat16), multiplying_with(self.products):
            yield
