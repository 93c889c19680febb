"""Convolutions for inference alone, with a kernel of 3 and the size kept. Tensors have their channels last."""

from collections.abc import Iterable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.probe import has_onednn
from avcap.kernels.runtime import Runtime


class Convolution(Protocol):
    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        """`addend` is added before the ReLU."""


def convolution(weight: Tensor, bias: Tensor | None, runtime: Runtime, rectifies: bool = True) -> Convolution:
    """Over two dimensions, or three with an even number of frames."""
    # With the three channels of a picture, Winograd's transforms would cost more than they save.
    if weight.ndim == 5 and weight.shape[1] > 3 and runtime.is_tuned and rectifies:
        return _PairedFrames(weight, bias, runtime)
    weight, bias = (
        weight.to(runtime.device, runtime.dtype),
        None if bias is None else bias.to(runtime.device, runtime.dtype),
    )
    if runtime.precision == "int16":
        from avcap.kernels.int16 import winograd

        if winograd.suits(weight):
            return winograd.WinogradConvolution(weight, bias, rectifies)
    return (_OneDnn if runtime.is_tuned and has_onednn(runtime.dtype) else _Plain)(weight, bias, rectifies)


class _Plain:
    def __init__(self, weight: Tensor, bias: Tensor | None, rectifies: bool) -> None:
        self._weight, self._bias, self._rectifies = weight.movedim(1, -1).contiguous().movedim(-1, 1), bias, rectifies

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        convolve = functional.conv2d if x.ndim == 4 else functional.conv3d
        y = convolve(x.movedim(-1, 1), self._weight, self._bias, padding=1).movedim(1, -1)
        y = y if addend is None else y.add_(addend)
        return y.relu_() if self._rectifies else y


class _OneDnn(_Plain):
    _packed: Tensor | None = None

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        x, ones = x.movedim(-1, 1), [1] * (x.ndim - 2)
        geometry = ones, ones, ones, 1  # padding, stride, dilation and groups
        if self._packed is None:  # without the input's size, it picks a layout that AVX2 must reorder on every call
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *geometry, list(x.shape))
        fused, convolve = "relu" if self._rectifies else "none", torch.ops.mkldnn._convolution_pointwise
        if addend is None:
            return convolve(x, self._packed, self._bias, *geometry, fused, [], "").movedim(1, -1)
        arguments = x, addend.movedim(-1, 1), self._packed, self._bias
        return convolve.binary(*arguments, *geometry, "add", None, fused, [], "").movedim(1, -1)


class _PairedFrames:
    """A 3x3x3 convolution and a ReLU. By Winograd's F(2, 3), two frames take four 3x3 convolutions, not six."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime) -> None:
        before, during, after = weight.unbind(2)
        self._shared = convolution((before + during + after) / 2, bias, runtime, rectifies=False)
        self._opposed = convolution((before - during + after) / 2, None, runtime, rectifies=False)
        self._first, self._second = convolution(before, None, runtime), convolution(after, None, runtime)

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        assert addend is None
        first, second = x[:, 0::2], x[:, 1::2]
        from_earlier, from_later = -second, -first
        from_earlier[:, 1:] += second[:, :-1]
        from_later[:, :-1] += first[:, 1:]
        shared, opposed = self._shared((first + second).flatten(0, 1)), self._opposed((second - first).flatten(0, 1))
        pair = (
            self._first(from_earlier.flatten(0, 1), shared + opposed),
            self._second(from_later.flatten(0, 1), shared.sub_(opposed)),
        )
        return torch.stack(pair, 1).view(*x.shape[:-1], -1)


def halved(x: Tensor, dimensions: Iterable[int]) -> Tensor:
    """A max pool of 2 along these even dimensions, for values that are not negative."""
    # Such floats are ordered as their bits are, and a CPU compares integers without widening them first.
    bits = x.view(torch.int16 if x.element_size() == 2 else torch.int32)
    for dimension in dimensions:
        bits = torch.maximum(*bits.unflatten(dimension, (-1, 2)).unbind(dimension + 1))
    return bits.view(x.dtype)
