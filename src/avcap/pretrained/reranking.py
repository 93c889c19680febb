"""Choosing among a clip's candidate captions by how well SigLIP 2 matches them with its frames."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from avcap.encoders.siglip2 import Siglip2
from avcap.encoders.text_encoders import clip_embedding, siglip_tower
from avcap.kernels.runtime import Runtime
from avcap.pretrained.answers import Answer
from avcap.pretrained.prompts import SHORT_CAPTION
from avcap.pretrained.short_caption import Candidate
from avcap.pretrained.weights import reranker_folder


class Reranker:
    def __init__(self, weights: str, runtime: Runtime) -> None:
        self._embed_texts = siglip_tower(reranker_folder(weights), runtime)
        self._vision, self._runtime = Siglip2(model="siglip2", weights=weights).load(runtime), runtime

    def choose(self, clips: Sequence[Sequence[Image.Image]], candidates: Sequence[Sequence[Candidate]]) -> list[Answer]:
        """Similarity alone prefers long captions with invented details. The log-probability holds those back."""
        finished = [[x for x in own if not x.answer.is_cut_off] or own[:1] for own in candidates]
        texts = list(dict.fromkeys(x.answer.text.strip() for own in finished for x in own))
        vectors = dict(zip(texts, self._embed_texts(texts), strict=True))
        answers = []
        for clip, own in zip(self._runtime.map(self._embed_clip, clips), finished, strict=True):
            scores = [vectors[x.answer.text.strip()] @ clip + SHORT_CAPTION.logprob_weight * x.logprob for x in own]
            answers.append(own[int(np.argmax(scores))].answer)
        return answers

    @torch.inference_mode()
    def _embed_clip(self, frames: Sequence[Image.Image]) -> np.ndarray:
        pixels = [self._vision.resize(torch.from_numpy(np.array(frame)).permute(2, 0, 1)) for frame in frames]
        vectors = self._vision.embed(torch.stack(pixels)[:, None].to(self._runtime.device)).float()
        return clip_embedding(vectors.cpu().numpy())
