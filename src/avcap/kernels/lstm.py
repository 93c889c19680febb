"""An LSTM that skips padding on a CPU, where torch's own computes it all and is slow to take gradients."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.linear import COARSE, FINE, linear, prepared, products_for, rounded
from avcap.kernels.probe import is_tuned

State = tuple[Tensor, Tensor]  # the output and the cell, each (1, rows, cells)
aten = torch.ops.aten


class LSTM(nn.LSTM):
    def __init__(self, width: int, cells: int) -> None:
        super().__init__(width, cells, batch_first=True)

    def read(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The outputs for (rows, time, width), and the last state."""
        if not is_tuned(inputs):
            return self(inputs, state)
        rows, time, _ = inputs.shape
        outputs, cell = self._run(inputs.transpose(0, 1).flatten(0, 1), [rows] * time, state)
        return outputs.view(time, rows, -1).transpose(0, 1), (outputs[None, -rows:], cell[None])

    def read_until(self, lengths: Tensor, inputs: Tensor, state: State | None = None) -> Tensor:
        """The outputs alone. Those past a row's length are finite, but mean nothing."""
        if not is_tuned(inputs):
            return self(inputs, state)[0]
        rows, time, _ = inputs.shape
        order = lengths.argsort(descending=True, stable=True)
        # Longest first, so that each step works on the first rows of the step before.
        is_read = torch.arange(time)[:, None] < lengths[order][torch.arange(rows) // FINE * FINE]
        step, rank = is_read.nonzero(as_tuple=True)
        places, sizes = order[rank] * time + step, [size for size in is_read.sum(1).tolist() if size]
        state = state and (state[0].index_select(1, order), state[1].index_select(1, order))
        outputs, _ = self._run(inputs.flatten(0, 1).index_select(0, rounded(places, COARSE)), sizes, state)
        return outputs.new_zeros(rows * time, self.hidden_size).index_copy_(0, places, outputs).view(rows, time, -1)

    def branch(self, table: Tensor, words: Tensor, state: State, parents: Tensor) -> State:
        """One step of a search: each row goes on from its parent's state, and reads its word's row of `table`."""
        cell = state[1].index_select(1, parents)
        if not is_tuned(table):
            return self(table[words, None], (state[0].index_select(1, parents), cell))[1]
        W_x, W_h, b_x, b_h = self.parameters()
        gates = _once_each(table, words, W_x, b_x + b_h).add_(_once_each(state[0][0], parents, W_h))
        output, cell, _ = _step(gates, cell[0].float())
        return output[None], cell[None]

    def _run(self, inputs: Tensor, sizes: list[int], state: State | None) -> tuple[Tensor, Tensor]:
        W_x, W_h, b_x, b_h = self.parameters()
        drive = linear(inputs, W_x, b_x + b_h)
        output, cell = state or drive.new_zeros(2, 1, sizes[0], self.hidden_size)
        return _Recurrence.apply(drive, sizes, output[0].to(drive.dtype), cell[0].float(), W_h, torch.is_grad_enabled())


def _once_each(table: Tensor, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """linear(table[rows]). A beam repeats most of its words and parents."""
    distinct, places = rows.unique(return_inverse=True)
    return linear(table.index_select(0, rounded(distinct, COARSE)), weight, bias).index_select(0, places)


def _step(sums: Tensor, before: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    """The output, the cell, and what their gradients need. Cells are float32 whatever the type of the products."""
    gates = sums.float()
    i, f, g, o = gates.chunk(4, 1)
    g = _tanh(g)
    gates.sigmoid_()
    cell = (f * before).addcmul_(i, g)
    squashed = _tanh(cell)
    return (o * squashed).to(sums.dtype), cell, (before, i, f, g, o, squashed)


def _tanh(x: Tensor) -> Tensor:
    """Several times as quick as torch's."""
    return (2 * x).sigmoid_().mul_(2).sub_(1)


class _Recurrence(torch.autograd.Function):
    """`drive` is the inputs' share of the gates, step after step, with `sizes` rows for each, and then padding."""

    @staticmethod
    def forward(
        context: Any, drive: Tensor, sizes: list[int], h: Tensor, c: Tensor, weight: Tensor, learns: bool
    ) -> tuple[Tensor, Tensor]:
        products = context.products = products_for(drive)
        W_h, outputs, context.steps = prepared(products, weight, drive.dtype), [], []
        for own in drive[: sum(sizes)].split(sizes):
            before = h[: len(own)]
            h, c, needed = _step(products.linear(before, W_h).add_(own), c[: len(own)])
            if learns:
                context.steps.append((before, *needed))
            outputs.append(h)
        context.weight, context.sizes, context.padding = weight, sizes, len(drive) - sum(sizes)
        return torch.cat(outputs), c

    @staticmethod
    def backward(context: Any, by_outputs: Tensor, by_last_cell: Tensor) -> tuple[Tensor | None, ...]:
        sizes, padding, (used, cells) = context.sizes, context.padding, by_outputs.shape
        products, by_drive = context.products, by_outputs.new_empty(used + padding, 4 * cells)
        W_h = products.prepare(context.weight.T.to(by_outputs.dtype))
        by_drive[used:] = 0
        by_h, by_c = torch.zeros(2, sizes[0], cells)
        by_c[: sizes[-1]] = by_last_cell
        steps = zip(context.steps, by_outputs.split(sizes), by_drive[:used].split(sizes), strict=True)
        for (_, c, i, f, g, o, squashed), by_output, by_gates in reversed(list(steps)):
            dh, dc = by_h[: len(c)].add_(by_output), by_c[: len(c)]
            dc += aten.tanh_backward(dh * o, squashed)
            di, df, dg, do = by_gates.chunk(4, 1)
            di.copy_(aten.sigmoid_backward(dc * g, i))
            df.copy_(aten.sigmoid_backward(dc * c, f))
            dg.copy_(aten.tanh_backward(dc * i, g))
            do.copy_(aten.sigmoid_backward(dh * squashed, o))
            dh.copy_(products.linear(by_gates, W_h))
            dc *= f
        before = torch.cat([*(h for h, *_ in context.steps), by_outputs.new_zeros(padding, cells)])
        return by_drive, None, by_h, by_c, products.weight_gradient(by_drive, before), None
