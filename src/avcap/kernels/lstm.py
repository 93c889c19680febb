"""An LSTM for CPUs, where torch's own wastes work on padding and has a slow backward pass."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.kernels.linear import COARSE, FINE, linear, pad_rows, prepared, products_for
from avcap.kernels.probe import is_tuned

State = tuple[Tensor, Tensor]  # the output and the cell, each (1, rows, cells)
aten = torch.ops.aten


class LSTM(nn.LSTM):
    def __init__(self, width: int, cells: int) -> None:
        super().__init__(width, cells, batch_first=True)

    def run(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The outputs for (rows, time, width), and the last state."""
        if not is_tuned(inputs):
            return self(inputs, state)
        rows, time, _ = inputs.shape
        outputs, cell = self._run_packed(inputs.transpose(0, 1).flatten(0, 1), [rows] * time, state)
        return outputs.view(time, rows, -1).transpose(0, 1), (outputs[None, -rows:], cell[None])

    def run_padded(self, inputs: Tensor, lengths: Tensor, state: State | None = None) -> Tensor:
        """Only the outputs, for rows of unequal `lengths`. Outputs at padded positions are finite but meaningless."""
        if not is_tuned(inputs):
            return self(inputs, state)[0]
        rows, time, _ = inputs.shape
        order = lengths.argsort(descending=True, stable=True)
        # As in a PackedSequence, rows are sorted longest first, so each step computes a prefix of the previous step's
        # rows. That prefix is rounded up to a multiple of FINE.
        is_computed = torch.arange(time)[:, None] < lengths[order][torch.arange(rows) // FINE * FINE]
        step, rank = is_computed.nonzero(as_tuple=True)
        places, sizes = order[rank] * time + step, [size for size in is_computed.sum(1).tolist() if size]
        state = state and (state[0].index_select(1, order), state[1].index_select(1, order))
        outputs, _ = self._run_packed(inputs.flatten(0, 1).index_select(0, pad_rows(places, COARSE)), sizes, state)
        return outputs.new_zeros(rows * time, self.hidden_size).index_copy_(0, places, outputs).view(rows, time, -1)

    def beam_step(self, table: Tensor, words: Tensor, state: State, parents: Tensor) -> State:
        """One step of beam search: row i continues from state `parents[i]` with the embedding `table[words[i]]`."""
        cell = state[1].index_select(1, parents)
        if not is_tuned(table):
            return self(table[words, None], (state[0].index_select(1, parents), cell))[1]
        W_x, W_h, b_x, b_h = self.parameters()
        gates = _linear_of_rows(table, words, W_x, b_x + b_h).add_(_linear_of_rows(state[0][0], parents, W_h))
        output, cell, _ = _step(gates, cell[0].float())
        return output[None], cell[None]

    def _run_packed(self, inputs: Tensor, sizes: list[int], state: State | None) -> tuple[Tensor, Tensor]:
        W_x, W_h, b_x, b_h = self.parameters()
        gates_x = linear(inputs, W_x, b_x + b_h)
        h, c = state or gates_x.new_zeros(2, 1, sizes[0], self.hidden_size)
        return _Recurrence.apply(gates_x, sizes, h[0].to(gates_x.dtype), c[0].float(), W_h, torch.is_grad_enabled())


def _linear_of_rows(table: Tensor, rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """linear(table[rows]), computed once for each distinct row, because a beam repeats most words and parents."""
    distinct, places = rows.unique(return_inverse=True)
    return linear(table.index_select(0, pad_rows(distinct, COARSE)), weight, bias).index_select(0, places)


def _step(sums: Tensor, c_previous: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
    """Returns the output, the cell state and what backward needs. The cell state is float32 in any precision."""
    gates = sums.float()
    i, f, g, o = gates.chunk(4, 1)
    g = _tanh(g)
    gates.sigmoid_()
    cell = (f * c_previous).addcmul_(i, g)
    tanh_c = _tanh(cell)
    return (o * tanh_c).to(sums.dtype), cell, (c_previous, i, f, g, o, tanh_c)


def _tanh(x: Tensor) -> Tensor:
    """Several times faster than torch.tanh."""
    return (2 * x).sigmoid_().mul_(2).sub_(1)


class _Recurrence(torch.autograd.Function):
    """`gates_x` is W_x x + b in packed order: `sizes[t]` rows for each step t, followed by padding rows."""

    @staticmethod
    def forward(
        ctx: Any, gates_x: Tensor, sizes: list[int], h: Tensor, c: Tensor, weight: Tensor, needs_grad: bool
    ) -> tuple[Tensor, Tensor]:
        products = ctx.products = products_for(gates_x)
        W_h, outputs, ctx.steps = prepared(products, weight, gates_x.dtype), [], []
        for step_gates in gates_x[: sum(sizes)].split(sizes):
            h_previous = h[: len(step_gates)]
            h, c, saved = _step(products.linear(h_previous, W_h).add_(step_gates), c[: len(step_gates)])
            if needs_grad:
                ctx.steps.append((h_previous, *saved))
            outputs.append(h)
        ctx.weight, ctx.sizes, ctx.padding = weight, sizes, len(gates_x) - sum(sizes)
        return torch.cat(outputs), c

    @staticmethod
    def backward(ctx: Any, grad_outputs: Tensor, grad_last_cell: Tensor) -> tuple[Tensor | None, ...]:
        sizes, padding, (used, cells) = ctx.sizes, ctx.padding, grad_outputs.shape
        products, grad_gates_x = ctx.products, grad_outputs.new_empty(used + padding, 4 * cells)
        W_h = products.prepare(ctx.weight.T.to(grad_outputs.dtype))
        grad_gates_x[used:] = 0
        grad_h, grad_c = torch.zeros(2, sizes[0], cells)
        grad_c[: sizes[-1]] = grad_last_cell
        steps = zip(ctx.steps, grad_outputs.split(sizes), grad_gates_x[:used].split(sizes), strict=True)
        for (_, c, i, f, g, o, tanh_c), grad_output, grad_gates in reversed(list(steps)):
            dh, dc = grad_h[: len(c)].add_(grad_output), grad_c[: len(c)]
            dc += aten.tanh_backward(dh * o, tanh_c)
            di, df, dg, do = grad_gates.chunk(4, 1)
            di.copy_(aten.sigmoid_backward(dc * g, i))
            df.copy_(aten.sigmoid_backward(dc * c, f))
            dg.copy_(aten.tanh_backward(dc * i, g))
            do.copy_(aten.sigmoid_backward(dh * tanh_c, o))
            dh.copy_(products.linear(grad_gates, W_h))
            dc *= f
        h_previous = torch.cat([*(h for h, *_ in ctx.steps), grad_outputs.new_zeros(padding, cells)])
        return grad_gates_x, None, grad_h, grad_c, products.weight_gradient(grad_gates_x, h_previous), None
