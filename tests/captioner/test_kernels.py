"""Each quick step against the plain torch that it stands for, in value and in gradient."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy

from avcap.models import loss
from avcap.models.additive import additive_score
from avcap.models.linear import Linear, fixed_weights
from avcap.models.lstm import LSTM
from avcap.training.trainer import _rmsprop

pytestmark = pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
quick = settings(max_examples=15)
sizes, lowered = st.integers(1, 20), st.booleans()


def leaves(device, *shapes):
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    return [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]


def assert_alike(ours, plain, inputs, in_bfloat16):
    with torch.autocast(inputs[0].device.type, torch.bfloat16, enabled=in_bfloat16):
        found = ours()
    expected = plain()
    direction = torch.randn_like(expected)
    sides = [(x, *torch.autograd.grad((x * direction).sum(), inputs)) for x in (found.float(), expected)]
    for own, wanted in zip(*sides, strict=True):
        assert own.shape == wanted.shape
        assert (own - wanted).norm() <= (0.03 if in_bfloat16 else 1e-5) * (1 + wanted.norm())


@quick
@given(sizes, sizes, sizes, lowered)
def test_linear(device, rows, width, out, in_bfloat16):
    (x,), layer = leaves(device, (rows, 2, width)), Linear(width, out).to(device)
    turned = x.transpose(0, 1)
    assert_alike(lambda: layer(turned), lambda: nn.Linear.forward(layer, turned), [x, *layer.parameters()], in_bfloat16)


def test_weights_are_fixed_only_for_a_while(device):
    (x,), layer = leaves(device, (3, 4)), Linear(4, 5).to(device)
    for _ in range(2):
        with fixed_weights({}):
            torch.testing.assert_close(layer(x), nn.Linear.forward(layer, x))
        nn.init.normal_(layer.weight)


@quick
@given(st.integers(1, 100), st.sampled_from([0, 0.1]), lowered)
def test_word_loss(device, rows, smoothing, in_bfloat16):
    (x,), layer = leaves(device, (rows, 6)), Linear(6, 11).to(device)
    words = torch.randint(11, (rows,), device=device)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(loss.WORDS_AT_ONCE, device, 32)
        assert_alike(
            lambda: loss.word_loss(x, layer, words, smoothing),
            lambda: cross_entropy(layer(x), words, reduction="sum", label_smoothing=smoothing),
            [x, *layer.parameters()],
            in_bfloat16,
        )


def test_the_loss_of_a_word_whose_probability_underflows_is_still_right(device):
    layer = Linear(1, 2).to(device)
    layer.load_state_dict({"weight": torch.zeros(2, 1), "bias": torch.tensor([0.0, -500])})
    assert loss.word_loss(torch.ones(1, 1, device=device), layer, torch.tensor([1], device=device)) == 500


@quick
@given(sizes, sizes, lowered)
def test_additive_score(device, queries, keys, in_bfloat16):
    w, query, key = inputs = leaves(device, (1, 5), (2, queries, 5), (2, keys, 5))
    dtype = torch.bfloat16 if in_bfloat16 else torch.float32
    assert_alike(
        lambda: additive_score(w, query.to(dtype), key.to(dtype)),
        lambda: (query[:, :, None] + key[:, None]).tanh() @ w[0],
        inputs,
        in_bfloat16,
    )


def test_additive_score_of_large_values(device):
    queries, keys = (torch.tensor(x, device=device)[None, :, None] for x in ([-30, 0, 30.0], [-1e4, -29.5, 30.5, 1e4]))
    found = additive_score(torch.ones(1, 1, device=device), queries, keys)
    torch.testing.assert_close(found, (queries + keys.mT).tanh(), atol=2e-5, rtol=0)


@quick
@given(st.lists(st.integers(1, 6), min_size=1, max_size=20), lowered)
def test_lstm(device, lengths, in_bfloat16):
    rows, lengths = len(lengths), torch.tensor(lengths)
    (x, *state), lstm = leaves(device, (rows, 6, 3), (1, rows, 4), (1, rows, 4)), LSTM(3, 4).to(device)
    inputs, state, counts = [x, *state, *lstm.parameters()], tuple(state), torch.arange(6) < lengths[:, None]
    assert_alike(
        lambda: lstm.read_until(lengths, x, state)[counts], lambda: lstm(x, state)[0][counts], inputs, in_bfloat16
    )

    def joined(outputs, last):
        return torch.cat([outputs.transpose(0, 1), *last])

    assert_alike(lambda: joined(*lstm.read(x)), lambda: joined(*lstm(x)), [x, *lstm.parameters()], in_bfloat16)


def test_rmsprop_and_clipping(device):
    ours = leaves(device, (40,))
    plain = copy.deepcopy(ours)
    fused, usual = _rmsprop(ours, 0.1), torch.optim.RMSprop(plain, 1e-3, weight_decay=0.1)
    for _ in range(5):
        ours[0].grad = torch.randn_like(ours[0])
        fused.grad_scale, plain[0].grad = ours[0].new_tensor(3), ours[0].grad / 3
        fused.step()
        usual.step()
    torch.testing.assert_close(ours, plain)
