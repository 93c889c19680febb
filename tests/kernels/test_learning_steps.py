"""Each quick step against the plain torch that it stands for, in value and in gradient."""

import copy
from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy

from avcap.kernels import loss
from avcap.kernels.additive import additive_score
from avcap.kernels.linear import Linear, fixed_weights
from avcap.kernels.lstm import LSTM
from avcap.kernels.optimisers import Optimiser
from avcap.kernels.runtime import Runtime

pytestmark = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
quick = settings(max_examples=15)
sizes, lowered = st.integers(1, 20), st.sampled_from(["float32", "auto", "bfloat16"])
ERRORS = {"float32": 1e-5, "int16": 2e-3, "bfloat16": 0.03}


def leaves(device, *shapes):
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def assert_alike(ours, plain, inputs, precision):
    runtime = Runtime.start(inputs[0].device.type, "float32" if precision == "float32" else "auto", 2)
    if precision == "bfloat16" and runtime.dtype != torch.bfloat16:  # as torch emulates it
        runtime = Runtime(runtime.device, torch.bfloat16)
    with runtime.autocast():
        found = ours()
    expected = plain()
    direction = torch.randn_like(expected)
    sides = [(x, *torch.autograd.grad((x * direction).sum(), inputs)) for x in (found.float(), expected)]
    for own, wanted in zip(*sides, strict=True):
        assert own.shape == wanted.shape
        assert (own - wanted).norm() <= ERRORS[runtime.precision] * (1 + wanted.norm())


@quick
@given(sizes, sizes, sizes, lowered)
def test_linear(device, rows, width, out, precision):
    (x,), layer = leaves(device, (rows, 2, width)), Linear(width, out).to(device)
    turned = x.transpose(0, 1)
    assert_alike(lambda: layer(turned), lambda: nn.Linear.forward(layer, turned), [x, *layer.parameters()], precision)


def test_weights_are_fixed_only_for_a_while(device):
    (x,), layer = leaves(device, (3, 4)), Linear(4, 5).to(device)
    for _ in range(2):
        with fixed_weights({}):
            torch.testing.assert_close(layer(x), nn.Linear.forward(layer, x))
        nn.init.normal_(layer.weight)


@quick
@given(st.integers(1, 100), st.sampled_from([0, 0.1]), lowered)
def test_word_loss(device, rows, smoothing, precision):
    (x,), layer = leaves(device, (rows, 6)), Linear(6, 11).to(device)
    words = torch.randint(11, (rows,), device=device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(loss.WORDS_AT_ONCE, device, 32)
        assert_alike(
            lambda: loss.word_loss(x, layer, words, smoothing),
            lambda: cross_entropy(layer(x), words, reduction="sum", label_smoothing=smoothing),
            [x, *layer.parameters()],
            precision,
        )


def test_the_loss_of_a_word_whose_probability_underflows_is_still_right(device):
    layer = Linear(1, 2).to(device)
    layer.load_state_dict({"weight": torch.zeros(2, 1), "bias": torch.tensor([0.0, -500])})
    assert loss.word_loss(torch.ones(1, 1, device=device), layer, torch.tensor([1], device=device)) == 500


@quick
@given(sizes, sizes, lowered)
def test_additive_score(device, queries, keys, precision):
    w, query, key = inputs = leaves(device, (1, 5), (2, queries, 5), (2, keys, 5))
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    assert_alike(
        lambda: additive_score(w, query.to(dtype), key.to(dtype)),
        lambda: (query[:, :, None] + key[:, None]).tanh() @ w[0],
        inputs,
        precision,
    )


def test_additive_score_of_large_values(device):
    queries, keys = (torch.tensor(x, device=device)[None, :, None] for x in ([-30, 0, 30.0], [-1e4, -29.5, 30.5, 1e4]))
    found = additive_score(torch.ones(1, 1, device=device), queries, keys)
    torch.testing.assert_close(found, (queries + keys.mT).tanh(), atol=2e-5, rtol=0)


@quick
@given(st.lists(st.integers(1, 6), min_size=1, max_size=20), lowered)
def test_lstm(device, lengths, precision):
    rows, lengths = len(lengths), torch.tensor(lengths)
    (x, *state), lstm = leaves(device, (rows, 6, 3), (1, rows, 4), (1, rows, 4)), LSTM(3, 4).to(device)
    inputs, state, counts = [x, *state, *lstm.parameters()], tuple(state), torch.arange(6) < lengths[:, None]
    assert_alike(
        lambda: lstm.run_padded(x, lengths, state)[counts], lambda: lstm(x, state)[0][counts], inputs, precision
    )

    def joined(outputs, last):
        return torch.cat([outputs.transpose(0, 1), *last])

    assert_alike(lambda: joined(*lstm.run(x)), lambda: joined(*lstm(x)), [x, *lstm.parameters()], precision)


@pytest.mark.parametrize(
    ("kind", "usual"), [("rmsprop", torch.optim.RMSprop), ("adamw", partial(torch.optim.AdamW, betas=(0.9, 0.99)))]
)
def test_optimisers_and_clipping(device, kind, usual):
    ours = leaves(device, (40,), (3,))
    plain = copy.deepcopy(ours)
    fused, usual = Optimiser(kind, ours, 0.1), usual(plain, 1e-2, weight_decay=0.1)
    for size in (1, 0.1, 3, 0.2, 1):
        ours[0].grad = size * torch.randn_like(ours[0])
        plain[0].grad = ours[0].grad.clone()
        nn.utils.clip_grad_norm_(plain, 2)
        fused.step(1e-2, max_norm=2)
        usual.step()
    torch.testing.assert_close(ours, plain)
