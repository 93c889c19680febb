"""The attention captioner, with a user's own module in place of the attention over modalities."""

from typing import NamedTuple

import torch
from torch import Tensor

from avcap.kernels.lstm import State
from avcap.models.attention import AttentionCaptioner
from avcap.models.captioner import AttentionWeights, Sources
from avcap.models.lstm_captioner import Flatten
from avcap.models.modality import Encoded
from avcap.models.user_parts import as_shares, build_part, check_same, check_shape


class AttendedStates(NamedTuple):
    is_padding: Tensor
    V_A_h: Tensor
    h: Tensor


class UserFusionCaptioner(AttentionCaptioner):
    def add_fusion(self) -> None:
        self.fusion = build_part("fusion", self.widths, self.settings)

    def project(self, k: int, x: Encoded) -> AttendedStates:  # type: ignore[override]
        return AttendedStates(x.is_padding, self.V_A[k](x.states), x.states)

    def attend(self, s: Tensor, sources: Sources, flatten: Flatten) -> Tensor:
        c = [flatten(alpha @ x.h) for alpha, x in zip(self.alpha(s, sources), sources, strict=True)]
        s = flatten(s)
        return self.hidden_layer(s, self._run(s, c)[0])

    def explain(self, y: Tensor, sources: Sources, state: State) -> AttentionWeights:
        s, _ = self.lstm.run(self.embed(y), state)
        alpha = self.alpha(s, sources)
        _, weights = self._run(s.flatten(0, 1), [(alpha[k] @ x.h).flatten(0, 1) for k, x in enumerate(sources)])
        return alpha, None if weights is None else as_shares(weights.unflatten(0, y.shape))

    def _run(self, s: Tensor, contexts: list[Tensor]) -> tuple[Tensor, Tensor | None]:
        result = self.fusion(s.float(), [c.float() for c in contexts])
        d, weights = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        name = self.settings.fusion
        check_shape(d, f"The fusion {name} must return", words=len(s), cells=self.settings.cells)
        if weights is not None:
            check_shape(weights, f"The weights from {name} must be", words=len(s), modalities=len(contexts))
        return d, weights

    def check(self) -> None:
        device = self.output.weight.device
        s, *contexts = (torch.randn(5, width, device=device) for width in (self.settings.cells, *self.widths))
        check_same(
            self._run(s[3:], [c[3:] for c in contexts])[0],
            self._run(s, contexts)[0][3:],
            f"The fusion {self.settings.fusion} gives a word a different result in a different batch. "
            "Check the `dim` of any softmax, sum or mean, and that dropout is off in eval mode.",
        )
