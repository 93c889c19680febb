"""A captioner whose decoder is a user's own module. avcap supplies the encoders, the embedding and the output layer."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from avcap.core.errors import UserError
from avcap.kernels.packing import WordPacking
from avcap.models.captioner import AttentionWeights, Captioner, Sources, select_clips
from avcap.models.modality import Encoded
from avcap.models.user_parts import as_shares, build_part, check_same, check_shape


class UserDecoderCaptioner(Captioner):
    def add_decoder(self) -> None:
        self.decoder = build_part("decoder", self.widths, self.settings)

    def start(self, encoded: list[Encoded]) -> tuple[Sources, None]:
        return [Encoded(x.states.float(), x.is_padding, x.final.float()) for x in encoded], None

    def decode(self, y: Tensor, clips: Tensor, packing: WordPacking, sources: Sources, state: None) -> Tensor:
        return packing.words(self._run(self.drop(self.embed(y)), select_clips(sources, clips), None)[0])

    def step(self, y: Tensor, parents: Tensor, sources: Sources, state: Any) -> tuple[Tensor, Any]:
        """A decoder that returns no state is given the whole prefix at each step."""
        clips = torch.arange(len(y), device=y.device).repeat_interleave(y.shape[1])
        words = self.embed(y.flatten(0, 1) if state is None else y.flatten(0, 1)[:, -1:])
        g, state = self._run(words, select_clips(sources, clips), _select_rows(state, parents))
        return g[:, -1], state

    def explain(self, y: Tensor, sources: Sources, state: None) -> AttentionWeights:
        if not callable(report := getattr(self.decoder, "attention_weights", None)):
            return None, None
        alpha, beta = report(self.embed(y), sources)
        message, sizes = f"The attention_weights of {self.settings.decoder}", {"rows": len(y), "positions": y.shape[1]}
        for k, x in enumerate(sources if alpha is not None else ()):
            check_shape(alpha[k], f"{message}: alpha[{k}] must be", **sizes, time=x.states.shape[1])
        if beta is not None:
            check_shape(beta, f"{message}: beta must be", **sizes, modalities=len(sources))
        return alpha, None if beta is None else as_shares(beta)

    def _run(self, words: Tensor, modalities: Sources, state: Any) -> tuple[Tensor, Any]:
        result = self.decoder(words, modalities, state)
        g, state = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        sizes = {"rows": len(words), "positions": words.shape[1], "cells": self.settings.cells}
        check_shape(g, f"The decoder {self.settings.decoder} must return", **sizes)
        return g, state

    def check(self) -> None:
        """These mistakes raise no error in torch. They would train for hours, and then give nonsense."""
        device, name = self.output.weight.device, f"The decoder {self.settings.decoder}"
        rows, positions, time = 5, 4, 7  # all different, so that swapped axes show
        is_padding = (torch.arange(time, device=device) >= time - 3).expand(rows, -1)
        sources = []
        for width in self.widths:
            h = torch.randn(rows, time, width, device=device)
            sources.append(Encoded(h, is_padding, h[:, 0]))
        words = torch.randn(rows, positions, self.settings.embedding, device=device)

        expected, _ = self._run(words, sources, None)
        check_same(
            self._run(words, sources, None)[0], expected, f"{name} is random in eval mode. Turn its dropout off."
        )
        prefix, state = self._run(words[:, :-1], sources, None)
        check_same(prefix, expected[:, :-1], f"{name} sees later words. Give it a causal mask.")
        unpadded = [Encoded(x.states[:, :-3], x.is_padding[:, :-3], x.final) for x in sources]
        check_same(self._run(words, unpadded, None)[0], expected, f"{name} reads padding. Mask it with `is_padding`.")
        some = torch.tensor([3, 1], device=device)
        message = f"{name} mixes the rows of a batch. Do its layers need batch_first=True?"
        check_same(self._run(words[some], select_clips(sources, some), None)[0], expected[some], message)
        if state is not None:
            message = f"{name} must return a state that is a tensor, or a tuple, list or dict of them, with rows first"
            last, _ = self._run(words[some, -1:], select_clips(sources, some), _select_rows(state, some, rows, message))
            check_same(last, expected[some, -1:], f"{name} gives other outputs when it continues from its state.")
        self.explain(torch.zeros(rows, positions, dtype=torch.long, device=device), sources, None)


def _select_rows(state: Any, rows: Tensor, count: int | None = None, message: str = "") -> Any:
    """The state of these `rows`. With `count`, it is also checked to have that many rows."""
    if isinstance(state, Tensor):
        if count is not None and state.shape[:1] != (count,):
            raise UserError(f"{message}. For {count} rows, it has the shape {tuple(state.shape)}.")
        return state.index_select(0, rows)
    if isinstance(state, Mapping):
        return {key: _select_rows(part, rows, count, message) for key, part in state.items()}
    if isinstance(state, tuple | list):
        return getattr(state, "_make", type(state))(_select_rows(part, rows, count, message) for part in state)
    return state  # the same for all rows, such as the position
