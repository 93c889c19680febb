"""Which tuned code this processor can run. Each kind of product is first checked on a small example."""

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
    """Whether `x` should go through the code that is tuned for x86 processors."""
    return x.is_cpu and tunes_cpu()


def is_plain(x: Tensor) -> bool:
    """Whether `x` should avoid even the tuned code that suits both x86 processors and GPUs."""
    return not tunes_cpu() if x.is_cpu else wants_plain()


def has_onednn(dtype: torch.dtype) -> bool:
    return tunes_cpu() and bool(torch.backends.mkldnn.enabled) and allows("AVX2") and _onednn_works(dtype)


def float_products(dtype: torch.dtype = torch.float32) -> Products:
    """The fastest CPU products in `dtype`. Before AVX-512 with bfloat16, plain torch is at least as fast as oneDNN."""
    return ONEDNN if _has_avx512_bf16() and allows("AVX512_CORE") and has_onednn(dtype) else PLAIN


def has_bfloat16() -> bool:
    """Whether the CPU has native bfloat16. oneDNN can also emulate it, but more slowly than float32."""
    is_native = tunes_cpu() and allows("AVX512_CORE_BF16") and _has_avx512_bf16()
    return is_native and has_onednn(torch.bfloat16)


def integer_products() -> Products | None:
    return _integer_products() if tunes_cpu() and allows("AVX2") else None


@cache
def _has_avx512_bf16() -> bool:
    return torch.cpu._is_avx512_bf16_supported()


@cache
def _onednn_works(dtype: torch.dtype) -> bool:
    return _if_correct(lambda: ONEDNN, dtype) is not None


@cache
def _integer_products() -> Products | None:
    def make() -> Products | None:
        from avcap.kernels.int16.instructions import best_instructions

        return Int16Products() if best_instructions() and openmp() else None

    return _if_correct(make, torch.float32)


def _if_correct(make: Callable[[], Products | None], dtype: torch.dtype) -> Products | None:
    with torch.inference_mode(), torch.autocast("cpu", enabled=False):
        x, weight = torch.arange(48 * 70, dtype=torch.float32, device="cpu").sin().view(48, 70).split([7, 41])
        expected = x @ weight.T
        try:
            if (products := make()) is None:
                return None
            found = products.linear(x.to(dtype), products.prepare(weight.to(dtype)))
        except Exception as error:  # a missing operator, instruction or compiler can raise anything
            log.info("A tuned product in %s is not used here: %s", dtype, error)
            return None
        return products if (found - expected).norm() < 0.02 * expected.norm() else None
