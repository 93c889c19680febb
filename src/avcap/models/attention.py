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
from avcap.models.captioner import AttentionWeights, Sources
from avcap.models.lstm_captioner import Flatten, LstmCaptioner
from avcap.models.modality import Encoded
from avcap.settings.captioner import ModelSettings, Reading


class Projections(NamedTuple):
    """The context c is alpha @ h, so W c is alpha @ (W h). Projecting h instead saves a product for every word."""

    is_padding: Tensor
    V_A_h: Tensor
    W_c_h: Tensor
    V_B_h: Tensor | None


class AttentionCaptioner(LstmCaptioner):
    def __init__(self, inputs: Sequence[tuple[int, Reading]], words: int, settings: ModelSettings) -> None:
        super().__init__(inputs, words, settings)
        cells, attention = settings.cells, settings.attention
        self.W_A = nn.ModuleList(Linear(cells, attention, bias=False) for _ in self.widths)
        self.V_A = nn.ModuleList(Linear(width, attention) for width in self.widths)
        self.w_A = nn.ModuleList(Linear(attention, 1, bias=False) for _ in self.widths)
        self.add_fusion()
        self.W_s = Linear(cells, cells)
        self.W_0 = Linear(sum(self.widths), cells)

    def add_fusion(self) -> None:
        cells, attention = self.settings.cells, self.settings.attention
        self.W_c = nn.ModuleList(Linear(width, cells) for width in self.widths)
        self.weighs_modalities = self.settings.fusion == "attention" and len(self.widths) > 1
        if self.weighs_modalities:
            self.W_B = Linear(cells, attention, bias=False)
            self.V_B = nn.ModuleList(Linear(width, attention) for width in self.widths)
            self.w_B = Linear(attention, 1, bias=False)

    def start(self, encoded: list[Encoded]) -> tuple[Sources, State]:
        sources = [self.project(k, x) for k, x in enumerate(encoded)]
        s_0 = torch.tanh(self.W_0(torch.cat([x.final for x in encoded], -1)))[None]
        return sources, (s_0, torch.zeros_like(s_0))

    def project(self, k: int, x: Encoded) -> Projections:
        V_B_h = self.V_B[k](x.states) if self.weighs_modalities else None
        return Projections(x.is_padding, self.V_A[k](x.states), self.W_c[k](x.states), V_B_h)

    def attend(self, s: Tensor, sources: Sources, flatten: Flatten) -> Tensor:
        alpha = self.alpha(s, sources)
        if (beta := self.beta(s, alpha, sources)) is not None:
            alpha = [beta[..., k, None] * alpha[k] for k in range(len(sources))]
        # d is the sum over k and t of beta alpha W_c h. Concatenating the modalities along time makes it one product.
        d = torch.cat(alpha, -1) @ torch.cat([x.W_c_h for x in sources], 1)
        return flatten(self.hidden_layer(s, d))

    def alpha(self, s: Tensor, sources: Sources) -> list[Tensor]:
        """Attention over time: (clips, queries, time) for each modality."""
        alpha = []
        for W_A, w_A, x in zip(self.W_A, self.w_A, sources, strict=True):
            if x.is_padding.shape[1] == 1:  # a softmax over one frame
                alpha.append(s.new_ones(*s.shape[:2], 1))
            else:
                e = additive_score(w_A.get_parameter("weight"), W_A(s), x.V_A_h)
                alpha.append(e.masked_fill(x.is_padding[:, None], -torch.inf).softmax(-1))
        return alpha

    def beta(self, s: Tensor, alpha: list[Tensor], sources: Sources) -> Tensor | None:
        """Attention over the modalities: (clips, queries, modalities), or None if every weight is 1."""
        if not self.weighs_modalities:
            return None
        V_B_c = torch.stack([alpha[k] @ x.V_B_h for k, x in enumerate(sources)], 2)
        v = additive_score(self.w_B.weight, self.W_B(s)[:, :, None], V_B_c)[:, :, 0]
        return v.softmax(-1)

    def hidden_layer(self, s: Tensor, d: Tensor) -> Tensor:
        g = self.W_s(s) + d
        return torch.tanh(g) if self.settings.hidden_layer else g

    def explain(self, y: Tensor, sources: Sources, state: State) -> AttentionWeights:
        s, _ = self.lstm.run(self.embed(y), state)
        alpha = self.alpha(s, sources)
        return alpha, self.beta(s, alpha, sources)
