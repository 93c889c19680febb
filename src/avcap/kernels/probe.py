"""Which tuned paths this processor runs. Each is tried once on a small product, and must give the right answer."""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from avcap.kernels.limits import allows, tunes_cpu, wants_plain
from avcap.kernels.products import ONEDNN, PLAIN, Int16Products, Products
from avcap.kernels.threads import openmp

log = logging.getLogger(__name__)


def is_tuned(x: Tensor) -> bool:
    """Whether the steps that are written for x86 processors should work on `x`."""
    return x.is_cpu and tunes_cpu()


def is_plain(x: Tensor) -> bool:
    """Whether even the steps that suit both x86 and a GPU are off."""
    return not tunes_cpu() if x.is_cpu else wants_plain()


def has_onednn(dtype: torch.dtype) -> bool:
    return tunes_cpu() and bool(torch.backends.mkldnn.enabled) and allows("AVX2") and _onednn_works(dtype)


def float_products(dtype: torch.dtype = torch.float32) -> Products:
    """The quickest way to multiply in `dtype` on the CPU. Plain torch is as quick or quicker on older processors."""
    return ONEDNN if _is_recent() and allows("AVX512_CORE") and has_onednn(dtype) else PLAIN


def has_bfloat16() -> bool:
    """In hardware. oneDNN also emulates it, which is slower than float32."""
    is_native = tunes_cpu() and allows("AVX512_CORE_BF16") and _is_recent()
    return is_native and has_onednn(torch.bfloat16)


def integer_products() -> Products | None:
    return _integer_products() if tunes_cpu() and allows("AVX2") else None


@cache
def _is_recent() -> bool:
    """Whether it has AVX-512 with bfloat16."""
    return torch.cpu._is_avx512_bf16_supported()


@cache
def _onednn_works(dtype: torch.dtype) -> bool:
    return _tried(lambda: ONEDNN, dtype) is not None


@cache
def _integer_products() -> Products | None:
    def make() -> Products | None:
        from avcap.kernels.int16.instructions import best_instructions

        return Int16Products() if best_instructions() and openmp() else None

    return _tried(make, torch.float32)


def _tried(make: Callable[[], Products | None], dtype: torch.dtype) -> Products | None:
    with torch.inference_mode(), torch.autocast("cpu", enabled=False):
        x, weight = torch.arange(48 * 70, dtype=torch.float32, device="cpu").sin().view(48, 70).split([7, 41])
        expected = x @ weight.T
        try:
            if (products := make()) is None:
                return None
            found = products.linear(x.to(dtype), products.prepare(weight.to(dtype)))
        except Exception as error:  # a missing operator, instruction or compiler fails in its own way
            log.info("A tuned product in %s is not used here: %s", dtype, error)
            return None
        return products if (found - expected).norm() < 0.02 * expected.norm() else None
