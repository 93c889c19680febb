"""Multi-head attention for inference."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from avcap.kernels.products import ONEDNN
from avcap.kernels.runtime import Runtime

SCORES_AT_ONCE = 1 << 19  # keeps the scores in one core's cache


def attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int, runtime: Runtime) -> Tensor:
    """Attention without a mask. All tensors are (batch, tokens, width), and the queries are already scaled."""
    if runtime.precision == "int16":
        from avcap.kernels.int16 import attention

        return attention.attend(queries, keys, values, heads)
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (queries, keys, values))
    if not _prefers_two_products(runtime):
        return functional.scaled_dot_product_attention(q, k, v, scale=1.0).transpose(1, 2).flatten(2)
    attended = queries.new_empty(queries.shape)
    step = max(1, SCORES_AT_ONCE // (heads * q.shape[2] * k.shape[2]))
    outputs = attended.unflatten(2, (heads, -1)).transpose(1, 2)
    for some_q, some_k, some_v, output in zip(*(x.split(step) for x in (q, k, v, outputs)), strict=True):
        output.copy_((some_q @ some_k.mT).softmax(-1) @ some_v)
    return attended


def attention_implementation(runtime: Runtime) -> str:
    """The `attn_implementation` for a transformers model. The model's batches must have no padding."""
    if not _prefers_two_products(runtime):
        return "sdpa"
    from transformers import AttentionInterface

    AttentionInterface.register("avcap_two_products", two_products)
    return "avcap_two_products"


def _prefers_two_products(runtime: Runtime) -> bool:
    """In bfloat16 on a CPU, two plain matrix products take half the time of torch's fused attention kernel."""
    return runtime.products is ONEDNN and runtime.dtype == torch.bfloat16


def two_products(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Attention for transformers' interface. The inputs are (batch, heads, positions, size), and `mask` is additive."""
    batch, heads, queries, size = query.shape
    key_heads, keys = key.shape[1:3]
    # In grouped-query attention, heads that share keys are folded into the query axis, so no key is copied.
    scores = (query * scaling).reshape(batch, key_heads, -1, size) @ key.mT
    if mask is not None:
        scores.view(batch, heads, queries, keys).add_(mask)
    elif module.is_causal and queries > 1:
        future = scores.new_full((queries, keys), -torch.inf).triu(keys - queries + 1)
        scores.view(batch, heads, queries, keys).add_(future)
    return (scores.softmax(-1) @ value).view(batch, heads, queries, size).transpose(1, 2), None
