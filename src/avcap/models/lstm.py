"""An LSTM that skips padding on a CPU, where torch's own computes it all and is slow to take gradients."""

from typing import Any

import torch
from torch import Tensor, nn

from avcap.models.linear import ROW_STEP, laid_out, linear, product, weight_gradient

State = tuple[Tensor, Tensor]  # the output and the cell, each (1, rows, cells)
aten = torch.ops.aten


class LSTM(nn.LSTM):
    def __init__(self, width: int, cells: int) -> None:
        super().__init__(width, cells, batch_first=True)

    def read(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """The outputs for (rows, time, width), and the last state."""
        if not inputs.is_cpu:
            return self(inputs, state)
        rows, time, _ = inputs.shape
        outputs, cell = self._run(inputs.transpose(0, 1).flatten(0, 1), [rows] * time, state)
        return outputs.view(time, rows, -1).transpose(0, 1), (outputs[None, -rows:], cell[None])

    def read_until(self, lengths: Tensor, inputs: Tensor, state: State | None = None) -> Tensor:
        """The outputs alone. Those past a row's length are finite, but mean nothing."""
        if not inputs.is_cpu:
            return self(inputs, state)[0]
        rows, time, _ = inputs.shape
        order = lengths.argsort(descending=True, stable=True)
        # Longest first, so that each step works on the first rows of the step before.
        is_read = torch.arange(time)[:, None] < lengths[order][torch.arange(rows) // ROW_STEP * ROW_STEP]
        step, rank = is_read.nonzero(as_tuple=True)
        places, sizes = order[rank] * time + step, [size for size in is_read.sum(1).tolist() if size]
        state = state and (state[0].index_select(1, order), state[1].index_select(1, order))
        outputs, _ = self._run(inputs.flatten(0, 1).index_select(0, places), sizes, state)
        return outputs.new_zeros(rows * time, self.hidden_size).index_copy_(0, places, outputs).view(rows, time, -1)

    def _run(self, inputs: Tensor, sizes: list[int], state: State | None) -> tuple[Tensor, Tensor]:
        W_x, W_h, b_x, b_h = self.parameters()
        drive = linear(inputs, W_x, b_x + b_h)
        output, cell = state or drive.new_zeros(2, 1, sizes[0], self.hidden_size)
        return _Recurrence.apply(drive, sizes, output[0].to(drive.dtype), cell[0].float(), W_h, torch.is_grad_enabled())


def _tanh(x: Tensor) -> Tensor:
    """Several times as quick as torch's."""
    return (2 * x).sigmoid_().mul_(2).sub_(1)


class _Recurrence(torch.autograd.Function):
    """`drive` is the inputs' share of the gates, step after step, with `sizes` rows for each. Cells are float32."""

    @staticmethod
    def forward(
        context: Any, drive: Tensor, sizes: list[int], h: Tensor, c: Tensor, weight: Tensor, learns: bool
    ) -> tuple[Tensor, Tensor]:
        W_h, outputs, context.steps = laid_out(weight, drive.dtype), [], []
        for own in drive.split(sizes):
            h, c = h[: len(own)], c[: len(own)]
            gates = product(h, W_h).add_(own).float()
            i, f, g, o = gates.chunk(4, 1)
            g = _tanh(g)
            gates.sigmoid_()
            cell = (f * c).addcmul_(i, g)
            squashed = _tanh(cell)
            if learns:
                context.steps.append((h, c, i, f, g, o, squashed))
            h, c = (o * squashed).to(drive.dtype), cell
            outputs.append(h)
        context.weight, context.sizes = weight, sizes
        return torch.cat(outputs), c

    @staticmethod
    def backward(context: Any, by_outputs: Tensor, by_last_cell: Tensor) -> tuple[Tensor | None, ...]:
        sizes, cells = context.sizes, by_outputs.shape[1]
        W_h, by_drive = laid_out(context.weight.T, by_outputs.dtype), by_outputs.new_empty(sum(sizes), 4 * cells)
        by_h, by_c = torch.zeros(2, sizes[0], cells)
        by_c[: sizes[-1]] = by_last_cell
        steps = zip(context.steps, by_outputs.split(sizes), by_drive.split(sizes), strict=True)
        for (_, c, i, f, g, o, squashed), by_output, by_gates in reversed(list(steps)):
            dh, dc = by_h[: len(c)].add_(by_output), by_c[: len(c)]
            dc += aten.tanh_backward(dh * o, squashed)
            di, df, dg, do = by_gates.chunk(4, 1)
            di.copy_(aten.sigmoid_backward(dc * g, i))
            df.copy_(aten.sigmoid_backward(dc * c, f))
            dg.copy_(aten.tanh_backward(dc * i, g))
            do.copy_(aten.sigmoid_backward(dh * squashed, o))
            dh.copy_(product(by_gates, W_h))
            dc *= f
        by_weight = weight_gradient(by_drive, torch.cat([h for h, *_ in context.steps]))
        return by_drive, None, by_h, by_c, by_weight, None
