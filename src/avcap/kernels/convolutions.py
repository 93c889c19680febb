"""Convolutions for inference, with kernel size 3 and "same" padding. Tensors are channels-last."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional

from avcap.kernels.probe import has_onednn
from avcap.kernels.runtime import Runtime

Convolution = Callable[..., Tensor]  # takes x, and optionally an `addend`, which is added before the ReLU


def convolution(weight: Tensor, bias: Tensor | None, runtime: Runtime, relu: bool = True) -> Convolution:
    """A 2D or 3D convolution, by default followed by a ReLU. A 3D input must have an even number of frames."""
    # With only three input channels, Winograd's transforms would cost more than they save.
    if weight.ndim == 5 and weight.shape[1] > 3 and runtime.is_tuned and relu:
        return _PairedFrames(weight, bias, runtime)
    weight = weight.to(runtime.device, runtime.dtype)
    bias = None if bias is None else bias.to(runtime.device, runtime.dtype)
    if runtime.precision == "int16":
        from avcap.kernels.int16 import winograd

        if winograd.suits(weight):
            return winograd.WinogradConvolution(weight, bias, relu)
    return (_OneDnn if runtime.is_tuned and has_onednn(runtime.dtype) else _Plain)(weight, bias, relu)


class _Plain:
    def __init__(self, weight: Tensor, bias: Tensor | None, relu: bool) -> None:
        self._weight, self._bias, self._relu = weight.movedim(1, -1).contiguous().movedim(-1, 1), bias, relu

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        convolve = functional.conv2d if x.ndim == 4 else functional.conv3d
        y = convolve(x.movedim(-1, 1), self._weight, self._bias, padding=1).movedim(1, -1)
        y = y if addend is None else y.add_(addend)
        return y.relu_() if self._relu else y


class _OneDnn(_Plain):
    _packed: Tensor | None = None

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        x, ones = x.movedim(-1, 1), [1] * (x.ndim - 2)
        geometry = ones, ones, ones, 1  # padding, stride, dilation and groups
        if self._packed is None:  # given no input size, oneDNN picks a layout that AVX2 reorders on every call
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *geometry, list(x.shape))
        fused, convolve = "relu" if self._relu else "none", torch.ops.mkldnn._convolution_pointwise
        if addend is None:
            return convolve(x, self._packed, self._bias, *geometry, fused, [], "").movedim(1, -1)
        arguments = x, addend.movedim(-1, 1), self._packed, self._bias
        return convolve.binary(*arguments, *geometry, "add", None, fused, [], "").movedim(1, -1)


class _PairedFrames:
    """A 3x3x3 convolution and a ReLU. By Winograd's F(2, 3), two frames take four 2D convolutions, not six."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime) -> None:
        before, during, after = weight.unbind(2)
        self._sum = convolution((before + during + after) / 2, bias, runtime, relu=False)
        self._difference = convolution((before - during + after) / 2, None, runtime, relu=False)
        self._first, self._second = convolution(before, None, runtime), convolution(after, None, runtime)

    def __call__(self, x: Tensor, addend: Tensor | None = None) -> Tensor:
        assert addend is None
        first, second = x[:, 0::2], x[:, 1::2]
        from_earlier, from_later = -second, -first
        from_earlier[:, 1:] += second[:, :-1]
        from_later[:, :-1] += first[:, 1:]
        of_sum = self._sum((first + second).flatten(0, 1))
        of_difference = self._difference((second - first).flatten(0, 1))
        pair = (
            self._first(from_earlier.flatten(0, 1), of_sum + of_difference),
            self._second(from_later.flatten(0, 1), of_sum.sub_(of_difference)),
        )
        return torch.stack(pair, 1).view(*x.shape[:-1], -1)


def max_pool(x: Tensor, dimensions: Iterable[int]) -> Tensor:
    """Max pooling by 2 along `dimensions`, which must have even sizes. No value may be negative."""
    # Non-negative floats sort like their bit patterns, and a CPU compares those without converting to float32.
    bits = x.view(torch.int16 if x.element_size() == 2 else torch.int32)
    for dimension in dimensions:
        bits = torch.maximum(*bits.unflatten(dimension, (-1, 2)).unbind(dimension + 1))
    return bits.view(x.dtype)
