"""The captioner of Hori et al.: attention over time within each modality, and then over the modalities.

Weights have their names in the paper's equations, which docs/method.md repeats.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from avcap.kernels.additive import additive_score
from avcap.kernels.linear import Linear
from avcap.kernels.lstm import State
from avcap.models.captioner import Captioner, Context
from avcap.models.modality import Encoded
from avcap.settings.captioner import ModelSettings, Reading


class AttentionCaptioner(Captioner):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__(inputs, words, settings)
        cells, attention = settings.cells, settings.attention
        self.W_A = nn.ModuleList(Linear(cells, attention, bias=False) for _ in self.widths)
        self.V_A = nn.ModuleList(Linear(width, attention) for width in self.widths)
        self.w_A = nn.ModuleList(Linear(attention, 1, bias=False) for _ in self.widths)
        self.W_c = nn.ModuleList(Linear(width, cells) for width in self.widths)
        self.weighs_modalities = settings.fusion == "attention" and len(inputs) > 1
        if self.weighs_modalities:
            self.W_B = Linear(cells, attention, bias=False)
            self.V_B = nn.ModuleList(Linear(width, attention) for width in self.widths)
            self.w_B = Linear(attention, 1, bias=False)
        self.W_s = Linear(cells, cells)
        self.W_0 = Linear(sum(self.widths), cells)

    def remember(self, encoded: list[Encoded]) -> tuple[Context, State]:
        memory: Context = []
        for k, (h, is_padding, _) in enumerate(encoded):
            # W_c and V_B are linear in the context, an average of h. So they apply once a frame, not once a word.
            keys_B = (self.V_B[k](h),) if self.weighs_modalities else ()
            memory.append((is_padding, self.V_A[k](h), self.W_c[k](h), *keys_B))
        output = torch.tanh(self.W_0(torch.cat([x.final for x in encoded], -1)))[None]
        return memory, (output, torch.zeros_like(output))

    def attend(self, s: Tensor, memory: Context) -> tuple[list[Tensor], Tensor]:
        """alpha, (clips, queries, time) for each modality, and beta, (clips, queries, modalities)."""
        alpha = []
        for W_A, w_A, (is_padding, keys_A, *_) in zip(self.W_A, self.w_A, memory, strict=True):
            if is_padding.shape[1] == 1:
                alpha.append(s.new_ones(*s.shape[:2], 1))
                continue
            e = additive_score(w_A.get_parameter("weight"), W_A(s), keys_A)
            alpha.append(e.masked_fill(is_padding[:, None], -torch.inf).softmax(-1))
        if not self.weighs_modalities:
            return alpha, s.new_ones(*s.shape[:2], len(memory))
        keys = torch.stack([a @ keys_B for a, (*_, keys_B) in zip(alpha, memory, strict=True)], 2)
        v = additive_score(self.w_B.weight, self.W_B(s).flatten(0, 1)[:, None], keys.flatten(0, 1))
        return alpha, v.view(keys.shape[:3]).softmax(-1)

    def consult(self, states: Tensor, memory: Context) -> Tensor:
        alpha, beta = self.attend(states, memory)
        shares = torch.cat([beta[..., k, None] * own for k, own in enumerate(alpha)], -1)
        g = torch.baddbmm(self.W_s(states), shares, torch.cat([d for _, _, d, *_ in memory], 1))
        return torch.tanh(g) if self.settings.hidden_layer else g
