"""The captioner of Hori et al.: attention over time within each modality, and then over the modalities.

Weights and variables are named as in the paper's equations, which docs/method.md repeats.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from avcap.kernels.additive import additive_score
from avcap.kernels.linear import Linear
from avcap.kernels.lstm import State
from avcap.models.captioner import Captioner, Sources
from avcap.models.modality import Encoded
from avcap.settings.captioner import ModelSettings, Reading


class Projections(NamedTuple):
    """The context c is alpha @ h, so W c is alpha @ (W h). Projecting h instead saves a product for every word."""

    is_padding: Tensor
    V_A_h: Tensor
    W_c_h: Tensor
    V_B_h: Tensor | None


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

    def start(self, encoded: list[Encoded]) -> tuple[Sources, State]:
        sources = []
        for k, (h, is_padding, _) in enumerate(encoded):
            V_B_h = self.V_B[k](h) if self.weighs_modalities else None
            sources.append(Projections(is_padding, self.V_A[k](h), self.W_c[k](h), V_B_h))
        s_0 = torch.tanh(self.W_0(torch.cat([x.final for x in encoded], -1)))[None]
        return sources, (s_0, torch.zeros_like(s_0))

    def attend(self, s: Tensor, sources: Sources) -> Tensor:
        alpha, beta = self.attention_weights(s, sources)
        # Concatenating the modalities along time turns the sums over k and t into one product.
        beta_alpha = torch.cat([beta[..., k, None] * alpha[k] for k in range(len(sources))], -1)
        g = self.W_s(s) + beta_alpha @ torch.cat([x.W_c_h for x in sources], 1)
        return torch.tanh(g) if self.settings.hidden_layer else g

    def attention_weights(self, s: Tensor, sources: Sources) -> tuple[list[Tensor], Tensor]:
        """alpha, (clips, queries, time) for each modality, and beta, (clips, queries, modalities)."""
        alpha = [self._alpha(k, s, x) for k, x in enumerate(sources)]
        if not self.weighs_modalities:
            return alpha, s.new_ones(*s.shape[:2], len(sources))
        V_B_c = torch.stack([alpha[k] @ x.V_B_h for k, x in enumerate(sources)], 2)
        v = additive_score(self.w_B.weight, self.W_B(s)[:, :, None], V_B_c)[:, :, 0]
        return alpha, v.softmax(-1)

    def _alpha(self, k: int, s: Tensor, x: Projections) -> Tensor:
        if x.is_padding.shape[1] == 1:  # a softmax over one frame
            return s.new_ones(*s.shape[:2], 1)
        e = additive_score(self.w_A[k].get_parameter("weight"), self.W_A[k](s), x.V_A_h)
        return e.masked_fill(x.is_padding[:, None], -torch.inf).softmax(-1)
